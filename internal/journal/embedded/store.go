// Package embedded runs a NATS server inside the process, on a data directory that it locks.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
)

const (
	// maxPayloadBytes is the size of the largest record.
	maxPayloadBytes = 1 << 20
	// readyTimeout bounds the start of a server with an empty store.
	readyTimeout = 20 * time.Second
	// slowestBytesPerSecond is the least that a disk is taken to read.
	slowestBytesPerSecond = 2 << 20
)

// Store is a running NATS server with the journal that it holds.
type Store struct {
	dir         *Dir
	nats        *server.Server
	conn, reads *nats.Conn
	stream      *natsstream.Stream
	Log         *journal.Log
}

// Open starts a server that listens on no port and fsyncs every write before it answers.
func (d *Dir) Open(log zerolog.Logger) (*Store, error) {
	s, err := d.serve(log)
	if err != nil {
		return nil, err
	}
	var stream journal.Stream = s.stream
	if runtime.GOOS != "windows" { // where a file that is open for reading cannot be deleted
		stream, err = readingFiles(s.stream, d.blocksFolder())
	}
	if err == nil {
		s.Log, err = journal.Open(stream, d, journal.Lone)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if s.Log.LostBytes > 0 {
		log.Warn().Uint64("bytes", s.Log.LostBytes).Msg("dropped the store's last write, which was torn")
	}
	if s.Log.Snapshot().Extent().End > 0 && !d.HasWitness() {
		log.Warn().Msg(NoWitness)
	}
	d.noteIncarnation(s.Log.Incarnation())
	return s, nil
}

func (d *Dir) blocksFolder() string {
	return filepath.Join(d.path, streamsName, server.DEFAULT_GLOBAL_ACCOUNT, "streams", natsstream.Name(journal.Lone), "msgs")
}

// serve returns a store whose journal is not yet open.
func (d *Dir) serve(log zerolog.Logger) (*Store, error) {
	if err := cmp.Or(d.checkPresent(), d.checkBeforeStart()); err != nil {
		return nil, err
	}
	d.noteStopped(false)
	ns, err := server.NewServer(&server.Options{
		ServerName:         "pontoon",
		DontListen:         true,
		NoSigs:             true,
		JetStream:          true,
		SyncAlways:         true,
		MaxPayload:         maxPayloadBytes,
		StoreDir:           d.path,
		JetStreamMaxStore:  d.hardLimitBytes(),
		JetStreamMaxMemory: 1 << 20, // no stream is kept in memory
	})
	if err != nil {
		return nil, err
	}
	logger := &natsLogger{log: log.With().Str("component", "nats").Logger()}
	ns.SetLoggerV2(logger, false, false, false)
	if err := start(ns, d.usedBytes); err != nil {
		return nil, err
	}
	s := &Store{dir: d, nats: ns}
	if err = logger.failure(); err == nil {
		err = s.connect()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	logger.conn.Store(s.conn)
	return s, nil
}

// start gives up on a server that is still reading its files long after it should have finished: a
// damaged sequence number sends it counting for ever. It cannot be stopped, so the process must end.
func start(ns *server.Server, storeBytes int64) error {
	started := make(chan struct{})
	go func() {
		defer close(started)
		ns.Start()
	}()
	limit := readyTimeout + time.Duration(storeBytes/slowestBytesPerSecond)*time.Second
	select {
	case <-started:
		return nil
	case <-time.After(limit):
		return fmt.Errorf("%w: NATS has not read it after %v", journal.ErrDamaged, limit)
	}
}

func (s *Store) connect() (err error) {
	if !s.nats.ReadyForConnections(readyTimeout) {
		return errors.New("the embedded NATS server did not become ready")
	}
	for _, conn := range []**nats.Conn{&s.conn, &s.reads} {
		if *conn, err = nats.Connect("", nats.InProcessServer(s.nats), nats.NoReconnect(), nats.SyncQueueLen(natsstream.MaxBatch+1)); err != nil {
			return err
		}
	}
	s.stream, err = natsstream.Open(s.conn, s.reads, journal.Lone)
	return err
}

// Close stops the server and waits for it.
func (s *Store) Close() {
	wasWell := s.Log != nil && s.conn.IsConnected() // a failed write closes it
	s.conn.Close()
	s.reads.Close()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	s.dir.noteStopped(wasWell)
}
