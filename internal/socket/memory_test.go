package socket

import (
	"net"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/message"
)

// pauser is an attachment that pauses its reader once.
type pauser struct {
	door.Attachment
	pause      chan struct{}
	forClients bool
}

func (p *pauser) Submit(batch []door.Request) ([]door.Request, <-chan struct{}) {
	if len(batch) == 0 {
		return nil, nil
	}
	return nil, p.pause
}

func (p *pauser) WaitsForClients(<-chan struct{}) bool { return p.forClients }

func TestAPausedReaderKeepsItsFrameOnlyWhileItWaitsForTheStore(t *testing.T) {
	const size = 1 << 20
	for _, forClients := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			shared, attachment := budget.New(budget.Limits{}), &pauser{pause: make(chan struct{}), forClients: forClients}
			c := &Conn{attachment: attachment, writer: writer{allowed: true}}
			c.account = shared.Open(c)
			c.input.account = c.account
			c.input.resize(size)
			c.input.start, c.input.end = size-4, size-4+copy(c.input.buffer[size-4:], "next")
			c.Queue(door.Request{Message: new(message.Message)})
			go c.submit()
			synctest.Wait()
			if held := shared.InTransitBytes(); (held < budget.SmallBytes) != forClients || (*c.batch)[0].Message != nil {
				t.Errorf("waiting for clients is %t, and it holds %d bytes and %+v", forClients, held, *c.batch)
			}
			if left := string(c.input.buffer[c.input.start:c.input.end]); left != "next" {
				t.Errorf("%q is left to parse", left)
			}
			close(attachment.pause)
		})
	}
}

// ender is an attachment that ends just after it has read a message back, and its protocol.
type ender struct {
	door.Attachment
	Protocol
	account   *budget.Account
	heldAtEnd int64
}

func (e *ender) Take(events []door.Event) []door.Event {
	e.account.Reserve(1<<20, nil)
	return append(events, door.Event{Kind: door.KindEnd, Outcome: new(door.Outcome)})
}

func (e *ender) Farewell(*Output, string, error) { e.heldAtEnd = e.account.Held(budget.Deliveries) }

func TestAWriterGivesItsMemoryBackBeforeTheAccountCanBeClosed(t *testing.T) {
	near, _ := net.Pipe()
	e := new(ender)
	c := &Conn{server: &Server{options: Options{Log: zerolog.Nop(), Tally: new(Tally)}}, socket: near, attachment: e, protocol: e, written: make(chan struct{})}
	c.account = budget.New(budget.Limits{}).Open(c)
	e.account = c.account
	c.writeEvents(c.newOutput())
	if c.writer.linger.Stop(); e.heldAtEnd != 0 {
		t.Errorf("it still held %d bytes", e.heldAtEnd)
	}
}
