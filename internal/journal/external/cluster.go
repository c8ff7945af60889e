// Package external keeps the journals of a cluster's members in replicated streams on NATS servers.
// It touches no local disk.
package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/journal"
)

const (
	// startWait is how long a gateway waits for servers that may be starting with it, and toolWait
	// how long a command does.
	startWait, toolWait = time.Minute, 15 * time.Second
	startPause          = 250 * time.Millisecond
	// sparseInterval is the least time between two lines about the same trouble.
	sparseInterval = 5 * time.Second
	// leastPayloadBytes leaves a record room for more than its headers.
	leastPayloadBytes = 4 << 10
)

// Cluster is the store of all members. Open and Dial may be called from any goroutine.
type Cluster struct {
	config      *configs.Config
	name        string
	log, sparse zerolog.Logger
	login       []nats.Option
	isForTool   bool

	conn *nats.Conn
	// setup is on conn, and ends with the context that the cluster was made under.
	setup     api
	headers   *stream
	header    header
	maxBytes  int64
	witnesses []witness
}

// Connect reaches the servers, and checks the store or makes it. It waits a while for servers that
// are not ready. The context bounds only that.
func Connect(ctx context.Context, config *configs.Config, log zerolog.Logger) (*Cluster, error) {
	c, err := reach(ctx, config, log, startWait, func(c *Cluster) error {
		if err := c.establish(); err != nil {
			return err
		}
		return c.measure()
	})
	if err == nil {
		c.checkSyncing()
		log.Info().Str("servers", c.servers()).Str("cluster", c.name).Int("members", c.header.Members).Int("replicas", c.Replicas()).
			Int64("max_size", c.maxBytes).Msg("the store is on NATS")
	}
	return c, err
}

// reach connects and calls prepare, and repeats both while the servers may only be starting.
func reach(ctx context.Context, config *configs.Config, log zerolog.Logger, wait time.Duration, prepare func(*Cluster) error) (_ *Cluster, err error) {
	c := &Cluster{config: config, name: config.Cluster.Name, log: log, isForTool: wait == toolWait}
	c.sparse = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: sparseInterval})
	if c.login, err = loginOptions(config); err != nil {
		return nil, err
	}
	for began := time.Now(); ; pause(ctx, startPause) {
		again, err := c.try(ctx, prepare)
		if err == nil {
			c.adoptHeader()
			return c, nil
		}
		c.Close()
		switch c.conn = nil; {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !again:
			return nil, fmt.Errorf("NATS at %s: %w", c.servers(), err)
		case time.Since(began) > wait:
			return nil, fmt.Errorf("NATS at %s is not ready after %v: %w", c.servers(), wait, err)
		}
		c.sparse.Warn().Err(err).Str("servers", c.servers()).Msg("waiting for NATS")
	}
}

func (c *Cluster) try(ctx context.Context, prepare func(*Cluster) error) (again bool, err error) {
	if c.conn, err = c.Dial("store", c.noteChanges()...); err != nil {
		if advice := adviceFor(err); advice != "" {
			return false, fmt.Errorf("%w; %s", err, advice)
		}
		return true, fmt.Errorf("%w; check store.nats.urls, and that the servers run", err)
	} else if c.conn.MaxPayload() < leastPayloadBytes {
		return false, fmt.Errorf("its max_payload is %d bytes; set it to 1MB", c.conn.MaxPayload())
	} else if enabled, _ := c.conn.ConnectedServerJetStream(); !enabled && c.conn.ConnectedClusterName() == "" {
		return false, errors.New("JetStream is off; add a jetstream block to the server's configuration, or start it with -js")
	}
	c.setup = api{ctx, c.conn, 2 * answerTimeout}
	c.headers = &stream{name: c.name + "_header", subject: c.name + ".header", writes: c.setup, reads: c.setup}
	err = prepare(c)
	switch denied := c.conn.LastError(); {
	case err == nil:
		return false, nil
	case errors.Is(denied, nats.ErrPermissionViolation):
		return false, fmt.Errorf("%w; docs/storage.md lists the subjects that the login needs", denied)
	case codeOf(err) == codeNoStream && !c.isForTool: // another node is making it this moment
		return true, err
	case errors.Is(err, nats.ErrNoResponders):
		return true, fmt.Errorf("JetStream does not answer; check that it is on for this account: %w", err)
	}
	return isPassing(err) || codeOf(err) == codeNoPeers || errors.Is(err, journal.ErrConflict), err
}

// adoptHeader is called when the header has been read for good.
func (c *Cluster) adoptHeader() {
	c.setup.patience = patience
	c.headers.writes, c.headers.reads = c.setup, c.setup
	c.witnesses = make([]witness, c.header.Members)
	for i := range c.witnesses {
		c.witnesses[i].records.Store(1)
	}
}

func (c *Cluster) noteChanges() []nats.Option {
	return []nats.Option{
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { c.log.Warn().Err(err).Msg("lost the connection to NATS; reconnecting") }),
		nats.ReconnectHandler(func(conn *nats.Conn) { c.log.Info().Str("server", conn.ConnectedAddr()).Msg("reconnected to NATS") }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { c.sparse.Warn().Err(err).Msg("cannot reconnect to NATS") }),
	}
}

// Conn returns the cluster's own connection. New ones go first to the server that it is on.
func (c *Cluster) Conn() *nats.Conn { return c.conn }

// Replicas returns how many a new stream or bucket is to have.
func (c *Cluster) Replicas() int { return c.config.Store.NATS.Replicas }

// Members returns how many the store has.
func (c *Cluster) Members() int { return c.header.Members }

// Incarnation returns the one that all members' message ids have.
func (c *Cluster) Incarnation() uint32 { return c.header.Incarnation }

// Close ends the cluster's own connection. Stores, and connections from Dial, are closed by their owners.
func (c *Cluster) Close() {
	if c.conn != nil {
		c.conn.Close()
	}
}
