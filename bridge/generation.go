package bridge

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/auth"
	"pontoon/internal/journal/external"
	"pontoon/internal/link"
	"pontoon/internal/socket"
	"pontoon/internal/transport"
)

// generation is a configuration with what has been read from the files that it names. It never changes.
type generation struct {
	config *configs.Config
	// tls has an element for each listener, which like adminTLS is nil for a plain port.
	tls      []*transport.TLS
	adminTLS *transport.TLS
	logins   *auth.Logins
	links    *link.Plan
	// restart lists the keys for which config has other values than were written.
	restart []string
}

// Check reads the certificates, users and keys that a configuration names, as a start would. It binds
// no port and asks no server. Its error lists every problem, as that of [configs.Load] does.
func Check(config *configs.Config) error {
	opened, err := open(config, nil, zerolog.Nop())
	opened.close()
	return err
}

func open(config *configs.Config, previous *auth.Logins, log zerolog.Logger) (*generation, error) {
	n := &generation{config: config, tls: make([]*transport.TLS, len(config.Listeners))}
	problems := make([]error, len(config.Listeners))
	for i, l := range config.Listeners {
		n.tls[i], problems[i] = transport.LoadTLS(config, fmt.Sprintf("listeners[%d].tls", i), l.TLS)
	}
	var adminErr, loginsErr, linksErr error
	n.adminTLS, adminErr = transport.LoadTLS(config, "admin.tls", config.Admin.TLS)
	n.logins, loginsErr = auth.Open(config, previous, log)
	n.links, linksErr = link.Prepare(config)
	if err := errors.Join(append(problems, adminErr, loginsErr, linksErr, external.Check(config))...); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

// succeed returns the generation that follows n when config is loaded, and leaves n as it is.
func (n *generation) succeed(config *configs.Config, messageBytes configs.Size, log zerolog.Logger) (*generation, error) {
	kept, restart, err := config.Succeed(n.config, messageBytes)
	if err != nil {
		return nil, err
	}
	// All that is written is read, so a file that reloads is also one that the next start takes.
	written, err := open(config, n.logins, log)
	if err != nil {
		return nil, err
	}
	next := &generation{config: kept, logins: written.logins, links: written.links, restart: restart}
	for i, l := range kept.Listeners {
		j := slices.IndexFunc(config.Listeners, func(other configs.Listener) bool { return other.Name == l.Name })
		if j >= 0 && sameFiles(l.TLS, config.Listeners[j].TLS) {
			next.tls = append(next.tls, written.tls[j])
		} else {
			next.tls = append(next.tls, reread(kept, l.TLS, n.tls[i]))
		}
	}
	if next.adminTLS = written.adminTLS; !sameFiles(kept.Admin.TLS, config.Admin.TLS) {
		next.adminTLS = reread(kept, kept.Admin.TLS, n.adminTLS)
	}
	return next, nil
}

func sameFiles(a, b configs.TLS) bool {
	return a.Cert == b.Cert && a.Key == b.Key && a.ClientCA == b.ClientCA && a.CRL == b.CRL
}

// reread is for files that are in use until a restart, but are no longer named and so may be gone.
func reread(config *configs.Config, settings configs.TLS, loaded *transport.TLS) *transport.TLS {
	if fresh, err := transport.LoadTLS(config, "tls", settings); err == nil {
		return fresh
	}
	return loaded
}

func (n *generation) settings(listener int) socket.Settings {
	return socket.Settings{Listener: &n.config.Listeners[listener], Limits: &n.config.Limits, TLS: n.tls[listener], Logins: n.logins}
}

// warnOfAdminFiles does for the admin port what each listener does for its own files.
func (n *generation) warnOfAdminFiles(log zerolog.Logger) {
	for _, warning := range n.adminTLS.Warnings(time.Now()) {
		log.Warn().Str("protocol", "admin").Str("problem", warning).Msg("a TLS file is out of date")
	}
}

// close does nothing to nil.
func (n *generation) close() {
	if n != nil && n.logins != nil {
		n.logins.Close()
	}
}
