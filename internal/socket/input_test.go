package socket

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/configs"
	"pontoon/internal/budget"
)

// claimer is a protocol whose frame never ends.
type claimer struct {
	Protocol
	bytes int
}

func (p claimer) Unfinished() int { return p.bytes }

func TestAReadBufferFollowsWhatArrivesAndIsCounted(t *testing.T) {
	for name, test := range map[string]struct{ claimed, sent, mostBytes int }{
		"a bare claim":        {16 << 20, 20, idleBufferBytes},
		"a claim and a bit":   {16 << 20, 1000, budget.SmallBytes},
		"part of a claim":     {16 << 20, 100 << 10, 400 << 10},
		"nearly all":          {1 << 20, 1<<20 - 1, 1 << 20},
		"with no stated size": {0, 1<<20 + 1, 4 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				shared := budget.New(budget.Limits{MemoryBytes: 1 << 30})
				settings := &Settings{Listener: &configs.Listener{MaxMessageSize: 16 << 20}, Limits: new(configs.Limits)}
				c := &Conn{settings: settings, socket: near, protocol: claimer{bytes: test.claimed}, deadline: time.Now().Add(time.Minute)}
				c.account = shared.Open(c)
				c.input.account = c.account
				go func() { _, _ = far.Write(make([]byte, test.sent)) }()
				for err := error(nil); err == nil; {
					_, err = c.fill()
				}
				if has := len(c.input.buffer); c.input.end != test.sent || has > test.mostBytes || has > idleBufferBytes && shared.InTransitBytes() < int64(has) {
					t.Errorf("%d bytes are in a buffer of %d, and %d are counted", c.input.end, has, shared.InTransitBytes())
				}
				if c.input.free(); shared.InTransitBytes() != 0 {
					t.Errorf("%d bytes are left", shared.InTransitBytes())
				}
			})
		})
	}
}
