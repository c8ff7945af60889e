package survey

import (
	"context"
	"sync"
	"time"

	"pontoon/internal/manage"
)

// retracePause is the wait before a member that has stopped telling is looked for again.
const retracePause = 250 * time.Millisecond

// Trace implements manage.Engine. It begins when each member has answered or failed to, and follows members that move.
func (s *Survey) Trace(ctx context.Context, query manage.TraceQuery, tell func([]manage.TraceEvent) error) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.closed, func() { end(errStopping) })()
	members := s.everyone()
	batches, begun := make(chan []manage.TraceEvent), make(chan struct{}, len(members))
	for _, member := range members {
		following.Go(func() { end(s.follow(ctx, member, query, batches, sync.OnceFunc(func() { begun <- struct{}{} }))) })
	}
	for range members {
		select {
		case <-begun:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	err := tell(nil)
	for err == nil {
		select {
		case events := <-batches:
			err = tell(events)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// follow returns when ctx ends, or the member refuses the request.
func (s *Survey) follow(ctx context.Context, member int, query manage.TraceQuery, batches chan<- []manage.TraceEvent, begin func()) error {
	isLost := false
	pass := func(events []manage.TraceEvent) error {
		if begin(); len(events) == 0 {
			isLost = false
			return nil
		}
		for i := range events {
			events[i].Member = &member
		}
		select {
		case batches <- events:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for ctx.Err() == nil {
		o := s.ask(ctx, member, request{Op: opTrace, Trace: query, tell: pass})
		if isCallers(o.err) {
			return o.err
		} else if !isLost && o.err != nil {
			isLost = true
			_ = pass([]manage.TraceEvent{{Time: time.Now(), Gap: &manage.TraceGap{Reason: o.err.Error()}}}) // it fails only if ctx has ended
		}
		select {
		case <-time.After(retracePause):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
