package members

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/backup"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/routing"
)

const (
	// boundless leaves the engine room for its arithmetic.
	boundless = 1 << 50
	// A batch is committed before the next is read, which bounds memory.
	batchMessages, batchBytes = 4096, 4 << 20
)

// courier is a backup.Courier with the gateway's own engine.
type courier struct {
	ctx     context.Context
	capture *capture
}

func (c courier) Scratch(member int) (*journal.Log, error) { return c.capture.scratch(member, nil) }

func (c courier) Deliver(member int, log *journal.Log, next func() (*backup.Arrival, error)) error {
	return Deliver(c.ctx, c.capture.Config, c.capture.cluster.Members(), member, log, next)
}

// Deliver is that of a backup.Courier, for a cluster of so many members.
func Deliver(ctx context.Context, written *configs.Config, members, member int, log *journal.Log, next func() (*backup.Arrival, error)) (err error) {
	config, now := *written, time.Now()
	config.Cluster.Members = members
	engine, err := routing.Open(routing.Options{
		Config: &config, Journal: log, Member: member, MaxStoreBytes: boundless, MaxMemoryBytes: boundless,
		Now: func() time.Time { return now }, Log: zerolog.Nop(),
	})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- engine.Run(running) }()
	defer func() {
		stop()
		err = errors.Join(err, <-ended)
	}()
	return publishAll(ctx, engine, next)
}

// way brings one member's outbox to the engine.
type way struct {
	*door.Port
	last door.Tag
}

func publishAll(ctx context.Context, engine door.Engine, next func() (*backup.Arrival, error)) error {
	ways := map[int]*way{}
	arrival, err := next()
	for arrival != nil && err == nil {
		from := arrival.From
		if ways[from] == nil {
			port, err := door.Open(engine, door.Hello{Peer: &door.Peer{Member: from}})
			if err != nil {
				return err
			}
			ways[from] = &way{Port: port}
		}
		w := ways[from]
		for bytes := 0; arrival != nil && arrival.From == from && len(w.Queue) < batchMessages && bytes < batchBytes; arrival, err = next() {
			w.last++
			bytes += arrival.Message.Size()
			w.Add(door.Request{Op: door.OpPublish, Tag: w.last, Message: arrival.Message})
		}
		if err := w.commit(ctx); err != nil {
			return err
		}
	}
	return err
}

// commit returns when the engine has stored all that is queued.
func (w *way) commit(ctx context.Context) error {
	w.Queue[len(w.Queue)-1].Reply = true
	var outcome *door.Outcome
	for outcome == nil && w.End == nil {
		w.Submit()
		select {
		case <-w.Pause:
			w.Pause = nil
		case <-w.Ready():
			w.Take(func(event *door.Event) {
				if event.Op == door.OpPublish {
					outcome = event.Outcome
				}
			})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if outcome == nil {
		return w.End
	}
	return outcome.Err
}
