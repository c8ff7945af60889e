package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// keepAliveInterval is shorter than the time for which proxies let a reply be silent.
const keepAliveInterval = 15 * time.Second

// eventStream writes server-sent events. It begins with the first send, so an error before that can still have a status.
type eventStream struct {
	// ctx ends with the request, or when a write fails.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	allowed func() error
	beating sync.WaitGroup

	mu    sync.Mutex
	w     http.ResponseWriter
	begun bool
}

// newEventStream returns one that must be ended. It asks allowed before each write.
func newEventStream(w http.ResponseWriter, r *http.Request, allowed func() error) *eventStream {
	s := &eventStream{w: w, allowed: allowed}
	s.ctx, s.cancel = context.WithCancelCause(r.Context())
	return s
}

func (s *eventStream) send(events []any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.allowed()
	if err == nil && !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-store")
		s.w.Header().Set("X-Content-Type-Options", "nosniff")
		s.w.Header().Set("X-Accel-Buffering", "no") // for nginx
		s.beating.Go(s.beat)
	}
	if err == nil {
		err = s.write(events)
	}
	if err != nil {
		s.cancel(err)
	}
	return err
}

func (s *eventStream) beat() {
	ticker := time.NewTicker(keepAliveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			_ = s.send(nil) // a failure ends ctx
		}
	}
}

// write sends a comment in place of no events. A reader that takes nothing for transferTimeout is given up.
func (s *eventStream) write(events []any) error {
	control := http.NewResponseController(s.w)
	put := func(text []byte) error {
		_ = control.SetWriteDeadline(time.Now().Add(transferTimeout)) // if the socket is broken, its next use says so
		_, err := s.w.Write(append(text, "\n\n"...))
		return err
	}
	if len(events) == 0 {
		if err := put([]byte(": tracing")); err != nil {
			return err
		}
	}
	for _, event := range events {
		line, err := json.Marshal(event)
		if err == nil {
			err = put(append([]byte("data: "), line...))
		}
		if err != nil {
			return err
		}
	}
	return control.Flush()
}

// end sends the last event, and reports whether the stream had begun.
func (s *eventStream) end(last any) bool {
	s.cancel(nil)
	if s.beating.Wait(); s.begun {
		_ = s.write([]any{last}) // a client that has gone needs no answer
	}
	return s.begun
}
