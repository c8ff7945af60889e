package bridge

import (
	"errors"
	"strings"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/logging"
)

// Reloaded is the outcome of a reload.
type Reloaded struct {
	// RestartRequired names the keys that have changed, but keep their old values until a restart.
	RestartRequired []string

	loginsEnded int
}

// Reload reads the files that a configuration from [configs.Load] names, and returns when all is in
// force. With an error, which lists the problems one to a line, nothing has changed. A changed
// log.level becomes zerolog's global level.
func (g *Gateway) Reload(config *configs.Config) (result Reloaded, err error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	if !g.running {
		return result, admin.ErrNotRunning
	}
	next, err := g.prepare(config)
	if err == nil {
		result = g.commit(next)
	}
	g.noteReload(g.log, "program", result, err)
	return result, err
}

// prepare does all that can fail, and changes nothing.
func (g *Gateway) prepare(config *configs.Config) (*generation, error) {
	return g.current.Load().succeed(config, g.messageBytes, g.log)
}

func (g *Gateway) commit(next *generation) Reloaded {
	result := Reloaded{RestartRequired: next.restart}
	// Logins come first: one that has been withdrawn must not gain from a wider policy.
	g.core.apply(fitted(next.config, g.availableBytes), next.links, func() {
		for i, server := range g.servers {
			result.loginsEnded += server.Reload(next.settings(i))
		}
	})
	g.admin.SetAccess(adminAccess(next, g.adminAddress))
	next.warnOfAdminFiles(g.log)
	old := g.current.Swap(next)
	if level := next.config.Log.Level; level != old.config.Log.Level {
		_ = logging.SetLevel(level) // Load has checked it
	}
	old.close()
	return result
}

func (g *Gateway) reloadForOperator(operator zerolog.Logger) (admin.Reloaded, error) {
	result, err := g.reloadFiles(operator, "api")
	return admin.Reloaded{Reloaded: err == nil, RestartRequired: result.RestartRequired}, err
}

func (g *Gateway) noteReload(log zerolog.Logger, trigger string, result Reloaded, err error) {
	line := func(level zerolog.Level) *zerolog.Event {
		return logging.Audit(log, level).Str("action", "reload").Str("trigger", trigger)
	}
	if err == nil {
		g.reloads.Succeeded(len(result.RestartRequired))
	}
	switch {
	case errors.Is(err, admin.ErrNotRunning):
	case err != nil:
		g.reloads.Failed()
		line(zerolog.ErrorLevel).Strs("problems", strings.Split(err.Error(), "\n")).
			Msg("the reload failed and changed nothing; no change to any file, certificates and users included, takes effect until this is corrected")
	case len(result.RestartRequired) > 0:
		line(zerolog.WarnLevel).Int("logins_ended", result.loginsEnded).Strs("restart_required", result.RestartRequired).
			Msg("reloaded, except for changes that need a restart")
	default:
		line(zerolog.InfoLevel).Int("logins_ended", result.loginsEnded).Msg("reloaded")
	}
}
