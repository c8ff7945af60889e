package socket

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
)

// partingRecorder is an attachment that notes why it was ended.
type partingRecorder struct {
	door.Attachment
	cause error
}

func (r *partingRecorder) Submit(requests []door.Request) ([]door.Request, <-chan struct{}) {
	r.cause = requests[0].Parting.Cause
	return nil, nil
}

func TestAPausedClientIsGivenUpOnlyIfItDoesNotRead(t *testing.T) {
	for name, test := range map[string]struct {
		writes    int
		readEvery time.Duration
		want      door.Cause
	}{
		"nothing to read": {},
		"reads slowly":    {writes: 1000, readEvery: minPauseLimit / 3},
		"does not read":   {writes: 1, readEvery: time.Hour, want: door.TimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				attachment := new(partingRecorder)
				c := &Conn{socket: near, attachment: attachment, idleLimit: time.Second}
				c.account = budget.New(budget.Limits{}).Open(c)
				defer c.close()
				go func() {
					for out := c.newOutput(); test.writes > 0; test.writes-- {
						out.flush([]byte{0})
					}
				}()
				go func() {
					for ticks := time.Tick(test.readEvery); ; {
						select {
						case <-ticks:
							_, _ = io.CopyN(io.Discard, far, 1)
						case <-t.Context().Done():
							return
						}
					}
				}()
				pause := make(chan struct{})
				time.AfterFunc(10*time.Minute, func() { close(pause) })
				c.await(pause)
				if door.CauseOf(attachment.cause) != test.want {
					t.Errorf("the client was ended with %v", attachment.cause)
				}
			})
		})
	}
}
