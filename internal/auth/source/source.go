// Package source has what the sources of logins have in common: their answer, and its limits.
package source

import (
	"context"
	"runtime"
	"time"

	"pontoon/internal/auth/names"
	"pontoon/internal/door"
)

const (
	// MaxGroups bounds the groups that a source gives one user.
	MaxGroups = 1000
	// MaxTokenBytes bounds a token.
	MaxTokenBytes = 64 << 10
)

// A source's error is a *door.Refusal, which the client may read, or else says why the source is down.
var (
	// ErrWrongPassword is also the answer for a user who does not exist.
	ErrWrongPassword = Reject("the user name or password is wrong")
	// ErrExpired is for a token whose time is over.
	ErrExpired = Reject("the token has expired")
	// ErrBusy is for a login that did not get its turn.
	ErrBusy error = door.Refuse(door.Busy, "too many logins are waiting to be checked; try again later")
)

// Reject returns the refusal of credentials that prove nothing.
func Reject(format string, args ...any) error { return door.Refuse(door.BadLogin, format, args...) }

// Identity is who a source says that a client is.
type Identity struct {
	User   string
	Groups []string
	// Expires is zero for never.
	Expires time.Time
}

// EndOf returns when a login ends whose token expires at a time. The skew admits a token that is just
// past it, in case this clock is ahead, but does not prolong a login that was made in time.
func EndOf(expiry time.Time, skew time.Duration) (time.Time, error) {
	now := time.Now()
	for _, end := range []time.Time{expiry, expiry.Add(skew)} {
		if now.Before(end) {
			return end, nil
		}
	}
	return time.Time{}, ErrExpired
}

// Check refuses an identity that is past a limit. To drop a group instead could evade a policy that denies it.
func (id Identity) Check() error {
	if err := names.Check(id.User); err != nil {
		return Reject("the user's name %v", err)
	}
	if len(id.Groups) > MaxGroups {
		return Reject("the user is in more than %d groups", MaxGroups)
	}
	for _, group := range id.Groups {
		if err := names.Check(group); err != nil {
			return Reject("the name of one of the user's groups %v", err)
		}
	}
	return nil
}

// Slots bounds how many do a thing at once. Those who wait are served in order.
type Slots chan struct{}

// CoreSlots returns slots for computing, which leave half of the cores to traffic.
func CoreSlots() Slots { return make(Slots, max(1, runtime.GOMAXPROCS(0)/2)) }

// Take waits for a slot, and returns ErrBusy if ctx ends first.
func (s Slots) Take(ctx context.Context) error {
	if ctx.Err() != nil {
		return ErrBusy
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ErrBusy
	}
}

// Release gives a slot back.
func (s Slots) Release() { <-s }
