// Package auth decides who a client is: by its certificate, a password, a directory or a token.
package auth

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"pontoon/configs"
	"pontoon/internal/auth/directory"
	"pontoon/internal/auth/ltpa"
	"pontoon/internal/auth/oauth"
	"pontoon/internal/auth/source"
	"pontoon/internal/door"
)

// Attempt is what a client has shown.
type Attempt struct {
	User, Password string
	// Certificate is the verified leaf, or nil.
	Certificate *x509.Certificate
	Address     netip.Addr
	Listener    *configs.Listener
	// Loopback says that the listener is bound to loopback.
	Loopback bool
}

// Login is who a client is. The zero Login is anonymous.
type Login struct {
	User string
	// Groups has only those that the source gave. It is shared, and must not be changed.
	Groups     []string
	Certified  bool
	CommonName string
	// Expires is zero for never.
	Expires time.Time

	method method
	hash   string // what the password was checked against, for byPassword
}

type method uint8

const (
	anonymously method = iota
	byCertificate
	byPassword
	byLDAP
	byOAuth
	byLTPA
	methods
)

func (m method) String() string {
	return [methods]string{"none", "certificate", "password", "LDAP", "OAuth", "LTPA"}[m]
}

// Logins checks logins against one configuration. It is safe for concurrent use.
type Logins struct {
	*lasting
	anonymous string
	timeout   time.Duration
	log       zerolog.Logger

	// Each source is nil unless it is configured.
	accounts  *accounts
	directory *directory.Directory
	oauth     *oauth.Provider
	ltpa      *ltpa.Keys

	flights singleflight.Group
	outages [methods]rate.Sometimes
}

// lasting is what outlives a reload, so that a reload neither lifts a bound nor forgives a failure.
type lasting struct {
	key   [32]byte
	brake *brake
	// Each kind of work has its own slots, so that a slow source holds up no other.
	hashing, signatures, ldapCalls, oauthCalls source.Slots
}

const (
	maxCallsPerSource = 16
	outageLogInterval = 10 * time.Second
)

func newLasting() *lasting {
	l := &lasting{
		brake: newBrake(), hashing: source.CoreSlots(), signatures: source.CoreSlots(),
		ldapCalls: make(source.Slots, maxCallsPerSource), oauthCalls: make(source.Slots, maxCallsPerSource),
	}
	_, _ = rand.Read(l.key[:]) // never fails
	return l
}

type digest [sha256.Size]byte

// digestOf stands for texts that must not be kept, under a key that never leaves the process.
func (l *lasting) digestOf(texts ...string) digest {
	mac := hmac.New(sha256.New, l.key[:])
	for _, text := range texts {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	}
	return digest(mac.Sum(nil))
}

// Open reads the files that config.Auth names, and uses no network. previous, which may be nil,
// hands on its slots, failure counts and caches, and goes on working.
func Open(config *configs.Config, previous *Logins, log zerolog.Logger) (*Logins, error) {
	if previous == nil {
		previous = &Logins{lasting: newLasting()}
	}
	settings := &config.Auth
	l := &Logins{lasting: previous.lasting, anonymous: settings.Anonymous, timeout: settings.Timeout, log: log}
	for i := range l.outages {
		l.outages[i].Interval = outageLogInterval
	}
	var problems [4]error
	l.accounts, problems[0] = loadAccounts(config, previous.accounts)
	if settings.LDAP.URL != "" {
		l.directory, problems[1] = directory.Open(config, l.ldapCalls, l.accounts.has)
	}
	if o := settings.OAuth; o.Issuer != "" || o.JWKSFile != "" || o.IntrospectionURL != "" {
		l.oauth, problems[2] = oauth.Open(config, previous.oauth, l.signatures, l.oauthCalls)
	}
	if settings.LTPA.KeysFile != "" {
		l.ltpa, problems[3] = ltpa.Open(config, l.signatures)
	}
	if err := errors.Join(problems[:]...); err != nil {
		return nil, err
	}
	return l, nil
}

// Close lets go of idle connections. Logins under way may finish.
func (l *Logins) Close() {
	if l.oauth != nil {
		l.oauth.Close()
	}
}

func (l *Logins) hasSource() bool {
	return l.accounts != nil || l.directory != nil || l.oauth != nil || l.ltpa != nil
}

func (l *Logins) admitsAnonymous(listener *configs.Listener, loopback bool) bool {
	rule := cmp.Or(listener.Anonymous, l.anonymous)
	return rule == "true" || rule == "loopback" && loopback && !l.hasSource()
}

var errNeedsCertificate = door.Refuse(door.NotAuthorized, "this listener needs a client certificate")

// Review says, with no I/O, whether a login that an earlier configuration gave still holds.
// Whether a certificate is still trusted is for the listener's TLS to say.
func (l *Logins) Review(login Login, listener *configs.Listener, loopback bool) error {
	certifies := listener.TLS.ClientCA != ""
	switch by := login.method; {
	case certifies && by != byCertificate:
		return errNeedsCertificate
	case by == anonymously && !l.admitsAnonymous(listener, loopback):
		return door.Refuse(door.NotAuthorized, "this listener no longer admits clients without a login")
	case by == byPassword && !l.accounts.holds(login.User, login.hash), by == byLDAP && l.accounts.has(login.User):
		return door.Refuse(door.NotAuthorized, "the user has been removed, or has another password")
	case by == byCertificate && !certifies, by == byLDAP && l.directory == nil,
		by == byOAuth && l.oauth == nil, by == byLTPA && l.ltpa == nil:
		return door.Refuse(door.NotAuthorized, "%s logins are no longer accepted", by)
	}
	return nil
}
