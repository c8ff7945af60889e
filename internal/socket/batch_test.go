package socket

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/message"
)

// feed is an attachment whose events the test supplies.
type feed struct {
	door.Attachment
	mu     sync.Mutex
	events []door.Event
}

func (f *feed) Take(events []door.Event) []door.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	events, f.events = append(events, f.events...), nil
	return events
}

// letters is a protocol that writes a delivery as its body, a reply as R and a ping as P.
type letters struct{ Protocol }

func (letters) Ping() []byte { return []byte("P") }

func (letters) Write(out *Output, event *door.Event) {
	if event.Kind == door.KindDelivery {
		out.Body(event.Message.Body)
	} else {
		out.Bytes = append(out.Bytes, 'R')
	}
}

func TestABatchWaitsOnlyWhileAllOfItMay(t *testing.T) {
	type step struct {
		atMs           int
		body           string // R is a reply, and P a ping
		waitMs, lifeMs int
	}
	quarter := strings.Repeat("q", fullBatchBytes/4)
	for name, test := range map[string]struct {
		steps   []step
		isTight bool
		want    []string // each write's time and size
	}{
		"no wait":                      {steps: []step{{0, "a", 0, 0}, {10, "b", 0, 0}}, want: []string{"0s 1", "10ms 1"}},
		"more does not prolong it":     {steps: []step{{0, "a", 100, 0}, {60, "b", 100, 0}, {120, "c", 100, 0}}, want: []string{"100ms 2", "220ms 1"}},
		"the shortest wait counts":     {steps: []step{{0, "a", 100, 0}, {10, "b", 20, 0}}, want: []string{"30ms 2"}},
		"another delivery ends it":     {steps: []step{{0, "a", 100, 0}, {10, "b", 0, 0}}, want: []string{"10ms 2"}},
		"a reply ends it":              {steps: []step{{0, "a", 100, 0}, {10, "R", 0, 0}}, want: []string{"10ms 2"}},
		"a ping ends it":               {steps: []step{{0, "a", 100, 0}, {10, "P", 0, 0}}, want: []string{"10ms 1", "10ms 1"}},
		"a message would expire in it": {steps: []step{{0, "a", 100, 50}}, want: []string{"0s 1"}},
		"memory is short":              {steps: []step{{0, "a", 100, 0}}, isTight: true, want: []string{"0s 1"}},
		"a large body":                 {steps: []step{{0, quarter + quarter + "q", 100, 0}}, want: []string{"0s 32769"}},
		"a full batch": {
			steps: []step{{0, quarter, 100, 0}, {1, quarter, 100, 0}, {2, quarter, 100, 0}, {3, quarter, 100, 0}},
			want:  []string{"3ms 65536"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				source, start, memory := new(feed), time.Now(), budget.New(budget.Limits{MemoryBytes: 1 << 30})
				c := &Conn{socket: near, attachment: source, protocol: letters{}}
				c.account, c.writer.allowed, c.writer.welcomed = memory.Open(c), true, true
				if test.isTight {
					memory.Open(nil).Set(budget.Writes, 1<<30)
				}
				for _, s := range test.steps {
					time.AfterFunc(time.Duration(s.atMs)*time.Millisecond, func() {
						event := door.Event{Message: &message.Message{Body: []byte(s.body), BatchWaitMs: uint16(s.waitMs)}}
						switch {
						case s.body == "P":
							c.wake(func(w *writer) { w.pings++ })
							return
						case s.body == "R":
							event = door.Event{Kind: door.KindReply}
						case s.lifeMs > 0:
							event.Message.ExpiresMs = time.Now().UnixMilli() + int64(s.lifeMs)
						}
						source.mu.Lock()
						source.events = append(source.events, event)
						source.mu.Unlock()
						c.Wake()
					})
				}
				time.AfterFunc(time.Minute, c.close)
				var got []string
				for buffer := make([]byte, 1<<20); ; {
					n, err := far.Read(buffer)
					if err != nil {
						break
					}
					got = append(got, fmt.Sprint(time.Since(start), " ", n))
				}
				if held := c.account.Held(budget.Writes); !slices.Equal(got, test.want) || held != 0 {
					t.Errorf("the writes were %q, and %d bytes are still held; want %q", got, held, test.want)
				}
			})
		})
	}
}
