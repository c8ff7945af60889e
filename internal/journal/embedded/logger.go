package embedded

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// natsLogger passes the server's lines on. The server reports a failed start only through Fatalf.
type natsLogger struct {
	log   zerolog.Logger
	conn  atomic.Pointer[nats.Conn]
	mu    sync.Mutex
	fatal error
}

func (l *natsLogger) write(level zerolog.Level, format string, args []any) {
	if event := l.log.WithLevel(level); event.Enabled() {
		event.Str("detail", fmt.Sprintf(format, args...)).Msg("the embedded NATS server reports")
	}
}

func (l *natsLogger) Tracef(format string, args ...any)  { l.write(zerolog.TraceLevel, format, args) }
func (l *natsLogger) Debugf(format string, args ...any)  { l.write(zerolog.TraceLevel, format, args) }
func (l *natsLogger) Noticef(format string, args ...any) { l.write(zerolog.DebugLevel, format, args) }

// Errorf also fails the commit that is waiting, if the server has given up on the stream. It would
// never answer.
func (l *natsLogger) Errorf(format string, args ...any) {
	l.write(zerolog.ErrorLevel, format, args)
	if conn := l.conn.Load(); conn != nil && strings.Contains(format, "critical write error") {
		go conn.Close() // not under the server's locks; Store.Close waits for it by closing too
	}
}

// Warnf logs at debug level: the server warns of every restart after a crash, and the journal
// makes its own checks of what is lost.
func (l *natsLogger) Warnf(format string, args ...any) { l.write(zerolog.DebugLevel, format, args) }

func (l *natsLogger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, args...)
}

func (l *natsLogger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal
}
