package auth

import (
	"context"
	"time"

	"pontoon/internal/auth/names"
	"pontoon/internal/auth/oauth"
	"pontoon/internal/auth/password"
	"pontoon/internal/auth/source"
	"pontoon/internal/door"
)

// The user names that say that the password is a token, as in Amlen.
const (
	oauthUser    = "IMA_OAUTH_ACCESS_TOKEN"
	ltpaUser     = "IMA_LTPA_TOKEN"
	ltpaAuthUser = "IMA_LTPA_AUTH"
)

// Check says who a client is. Its error is a *door.Refusal: BadLogin for wrong credentials,
// NotAuthorized if a login is needed, Unavailable if the source is down, or Busy.
func (l *Logins) Check(ctx context.Context, a Attempt) (Login, error) {
	switch {
	case a.Certificate != nil:
		return certified(a.Certificate, a.Listener.TLS.UserFrom)
	case a.Listener.TLS.ClientCA != "":
		return Login{}, errNeedsCertificate
	case l.hasSource() && (a.User != "" || a.Password != ""):
		return l.checkCredentials(ctx, a)
	case l.admitsAnonymous(a.Listener, a.Loopback):
		return Login{}, nil
	}
	return Login{}, door.Refuse(door.NotAuthorized, "this listener needs a login")
}

func (l *Logins) methodFor(a Attempt) method {
	switch {
	case l.ltpa != nil && (a.User == ltpaUser || a.User == ltpaAuthUser):
		return byLTPA
	case l.oauth != nil && (a.User == oauthUser || oauth.IsJWT(a.Password)):
		return byOAuth
	case l.directory != nil && !l.accounts.has(a.User):
		return byLDAP
	}
	return byPassword
}

func (m method) takesToken() bool { return m == byOAuth || m == byLTPA }

func (l *Logins) checkCredentials(ctx context.Context, a Attempt) (Login, error) {
	if len(a.Password) > source.MaxTokenBytes {
		return Login{}, source.Reject("the password or token is longer than %d bytes", source.MaxTokenBytes)
	}
	by := l.methodFor(a)
	if !by.takesToken() && (a.Password == "" || len(a.Password) > password.MaxBytes || names.Check(a.User) != nil) {
		return Login{}, source.ErrWrongPassword
	}
	// Identical attempts share one check. It outlasts a client that leaves, by l.timeout at most,
	// so that leaving neither fails the others nor spares a guesser the delay.
	from := networkOf(a.Address)
	key := l.digestOf(from.String(), a.User, a.Password)
	flight := l.flights.DoChan(string(key[:]), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.timeout)
		defer cancel()
		var login Login
		err := l.brake.run(ctx, l.claimOf(by, a), func() (err error) {
			login, err = l.ask(ctx, by, a)
			return err
		})
		return login, err
	})
	// A hash cannot be interrupted. The grace lets a source that has timed out be named.
	const grace = 250 * time.Millisecond
	select {
	case result := <-flight:
		return result.Val.(Login), result.Err
	case <-ctx.Done():
	case <-time.After(l.timeout + grace):
	}
	return Login{}, source.ErrBusy
}

func (l *Logins) ask(ctx context.Context, by method, a Attempt) (Login, error) {
	var id source.Identity
	var err error
	switch by {
	case byLDAP:
		id, err = l.directory.Check(ctx, a.User, a.Password)
	case byOAuth:
		id, err = l.oauth.Check(ctx, a.Password)
	case byLTPA:
		id, err = l.ltpa.Check(ctx, a.Password)
	default:
		return l.checkPassword(ctx, a.User, a.Password)
	}
	if err == nil {
		err = id.Check()
	}
	switch {
	case err == nil:
		return Login{User: id.User, Groups: id.Groups, Expires: id.Expires, method: by}, nil
	case door.CauseOf(err) != 0:
		return Login{}, err
	}
	l.outages[by].Do(func() { l.log.Warn().Stringer("source", by).Err(err).Msg("login source unavailable") })
	return Login{}, door.Refuse(door.Unavailable, "the %s login source is unavailable; try again later", by)
}
