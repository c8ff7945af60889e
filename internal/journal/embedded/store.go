// Package embedded runs a NATS server inside the process, on a data directory that it locks.
package embedded

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
)

// readyTimeout bounds the wait for a server whose start has already returned.
const readyTimeout = 10 * time.Second

// Store is a running NATS server with the journal that it holds.
type Store struct {
	nats *server.Server
	conn *nats.Conn
	Log  *journal.Log
}

// Open starts a server that listens on no port and fsyncs every write before it answers.
func (d *Dir) Open(log zerolog.Logger) (*Store, error) { return d.open(d, log) }

func (d *Dir) open(witness journal.Witness, log zerolog.Logger) (*Store, error) {
	ns, err := server.NewServer(&server.Options{
		ServerName:         "pontoon",
		DontListen:         true,
		NoSigs:             true,
		JetStream:          true,
		SyncAlways:         true,
		StoreDir:           d.path,
		JetStreamMaxStore:  d.hardLimitBytes(),
		JetStreamMaxMemory: 1 << 20, // no stream is kept in memory
	})
	if err != nil {
		return nil, err
	}
	logger := &natsLogger{log: log.With().Str("component", "nats").Logger()}
	ns.SetLoggerV2(logger, false, false, false)
	s := &Store{nats: ns}
	if err = s.start(logger); err == nil {
		err = s.openLog(witness)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if s.Log.LostBytes > 0 {
		log.Warn().Uint64("bytes", s.Log.LostBytes).Msg("dropped the store's last write, which was torn")
	}
	return s, nil
}

func (s *Store) start(logger *natsLogger) error {
	s.nats.Start()
	if err := logger.failure(); err != nil {
		return err
	}
	if !s.nats.ReadyForConnections(readyTimeout) {
		return errors.New("the embedded NATS server did not become ready")
	}
	return nil
}

func (s *Store) openLog(witness journal.Witness) (err error) {
	if s.conn, err = nats.Connect("", nats.InProcessServer(s.nats), nats.NoReconnect()); err != nil {
		return err
	}
	stream, err := natsstream.Open(s.conn, journal.Lone)
	if err == nil {
		s.Log, err = journal.Open(stream, witness, journal.Lone)
	}
	return err
}

// Close stops the server and waits for it.
func (s *Store) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// natsLogger passes the server's lines on. The server reports a failed start only through Fatalf.
type natsLogger struct {
	log   zerolog.Logger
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
func (l *natsLogger) Errorf(format string, args ...any)  { l.write(zerolog.ErrorLevel, format, args) }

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
