package members

import (
	"cmp"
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
	ways := map[int]*way{}
	for arrival, err := next(); arrival != nil || err != nil; {
		if err != nil {
			return err
		}
		from := arrival.From
		if ways[from] == nil {
			ways[from] = &way{woken: make(chan struct{}, 1)}
			if ways[from].attachment, _, err = engine.Attach(door.Hello{Peer: &door.Peer{Member: from}}, ways[from]); err != nil {
				return err
			}
		}
		var batch []door.Request
		for bytes := 0; arrival != nil && arrival.From == from && len(batch) < batchMessages && bytes < batchBytes; arrival, err = next() {
			ways[from].last++
			batch, bytes = append(batch, door.Request{Op: door.OpPublish, Tag: ways[from].last, Message: arrival.Message}), bytes+arrival.Message.Size()
		}
		if err := ways[from].send(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// way brings one member's outbox to the engine.
type way struct {
	attachment door.Attachment
	last       door.Tag
	woken      chan struct{}
}

func (w *way) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *way) Ending() { w.Wake() }

// send returns when the batch is committed.
func (w *way) send(ctx context.Context, batch []door.Request) error {
	batch[len(batch)-1].Reply = true
	for rest, pause := w.attachment.Submit(batch); pause != nil; rest, pause = w.attachment.Submit(rest) {
		if err := await(ctx, pause); err != nil {
			return err
		}
	}
	for {
		events := w.attachment.Take(nil)
		for _, event := range events {
			if event.Kind == door.KindEnd {
				return cmp.Or(event.Outcome.Err, errors.New("the engine has stopped"))
			} else if event.Op == door.OpPublish {
				return event.Outcome.Err
			}
		}
		if len(events) == 0 {
			if err := await(ctx, w.woken); err != nil {
				return err
			}
		}
	}
}

func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
