package admin

import (
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"pontoon/internal/backup"
	"pontoon/internal/journal"
	"pontoon/internal/logging"
)

// exportStallTimeout ends an export whose client has stopped reading, since compaction waits for it.
const exportStallTimeout = time.Minute

// exportStore streams the journal. A failure midway breaks the connection, and a backup that is cut
// short says so itself.
func (h *handler) exportStore(w http.ResponseWriter, r *http.Request) {
	out := &streamWriter{w: w}
	c, err := h.newStreamCall(w, r)
	if err == nil {
		err = c.engine.Snapshot(c.ctx, func(snapshot *journal.Snapshot) error {
			return backup.Dump(out, snapshot, backup.Origin{TakenAtMs: time.Now().UnixMilli(), Running: true})
		})
	}
	switch {
	case err == nil:
		logging.Audit(operatorLog(h.Log, r), zerolog.InfoLevel).Str("action", "export").Int64("bytes", out.bytes).Msg("an operator exported the store")
	case out.bytes == 0:
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // if the socket is broken, its next use says so
		writeError(w, err)
	default:
		logging.Audit(operatorLog(h.Log, r), zerolog.WarnLevel).Str("action", "export").Int64("bytes", out.bytes).Err(err).Msg("an export of the store broke off")
		panic(http.ErrAbortHandler)
	}
}

// streamWriter writes a reply that may take any time, for as long as its client reads.
type streamWriter struct {
	w     http.ResponseWriter
	bytes int64
}

func (s *streamWriter) Write(data []byte) (int, error) {
	if s.bytes == 0 {
		s.w.Header().Set("Content-Type", "application/octet-stream")
		s.w.Header().Set("Cache-Control", "no-store")
	}
	s.bytes += int64(len(data))
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(exportStallTimeout)) // as above
	return s.w.Write(data)
}
