package bench

import (
	"context"
	"errors"
	"sync"
)

// crew owns the goroutines of a run.
type crew struct {
	// alive ends with the first failure. Ctrl-C does not end it, as that still has a result.
	alive           context.Context
	fail            context.CancelCauseFunc
	readers, others sync.WaitGroup
}

func newCrew(ctx context.Context) *crew {
	c := new(crew)
	c.alive, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	return c
}

// read runs the loop that reads a connection.
func (c *crew) read(conn *connection, loop func() error) {
	c.readers.Go(func() {
		defer context.AfterFunc(c.alive, conn.close)()
		// An MQTT server answers DISCONNECT by closing.
		err := loop()
		if err != nil && (!conn.leaving.Load() || errors.Is(err, errSilent) || errors.Is(err, errForeign) || errors.Is(err, errUnasked)) {
			c.fail(err)
		}
	})
}

// leave ends every connection in good order, and returns the run's failure, if any.
func (c *crew) leave(r *run) error {
	r.eachConnection(func(conn *connection) { c.others.Go(conn.leave) })
	c.readers.Wait()
	return context.Cause(c.alive)
}

// dismiss ends all that still runs, and waits for it.
func (c *crew) dismiss(r *run) {
	c.fail(nil)
	r.eachConnection((*connection).close)
	c.readers.Wait()
	c.others.Wait()
}
