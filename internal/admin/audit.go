package admin

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"pontoon/internal/logging"
)

// auditMessage is the message of every line that audit starts.
const auditMessage = "an operator made a change"

// Whoever can reach the port can be refused at will, and must not fill the disk that way.
const (
	refusalsPerSecond = 10
	refusalBurst      = 1000
)

type credentialKey struct{}

// operatorLog returns a log whose lines say who made a request that was let in.
func operatorLog(log zerolog.Logger, r *http.Request) zerolog.Logger {
	shown, _ := r.Context().Value(credentialKey{}).(credential)
	return withSender(log, r, shown)
}

func withSender(log zerolog.Logger, r *http.Request, shown credential) zerolog.Logger {
	fields := log.With().Str("remote", r.RemoteAddr).Str("token", string(shown))
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		fields = fields.Str("common_name", r.TLS.PeerCertificates[0].Subject.CommonName)
	}
	return fields.Logger()
}

// audit starts the log line of a change that affected count things and ended with err. Long work
// that fails midway has still changed something. If nothing was changed, the line is not written.
func (c *call) audit(action string, count int, err error) *zerolog.Event {
	if err != nil && count == 0 {
		return nil
	}
	return logging.Audit(operatorLog(*c.log, c.request), zerolog.InfoLevel).Str("action", action).Int("count", count).Err(err)
}

// one is the count of a change that is made whole or not at all.
func one(err error) int {
	if err != nil {
		return 0
	}
	return 1
}

// refusalLog counts the lines that it leaves out, for the next one to tell.
type refusalLog struct {
	limiter *rate.Limiter
	skipped atomic.Int64
}

// auditRefusal leaves out the query, where a mistaken client may have put its token.
func (h *handler) auditRefusal(r *http.Request, shown credential, reason error) {
	if !h.refusals.limiter.Allow() {
		h.refusals.skipped.Add(1)
		return
	}
	line := logging.Audit(withSender(h.Log, r, shown), zerolog.WarnLevel)
	if skipped := h.refusals.skipped.Swap(0); skipped > 0 {
		line = line.Int64("not_logged", skipped)
	}
	line.Str("request", fmt.Sprintf("%.20s %.200s", r.Method, r.URL.Path)).AnErr("reason", reason).Msg("refused an admin request")
}
