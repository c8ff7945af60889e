package remote

import (
	"errors"
	"net"
	"sync"
	"time"

	"pontoon/internal/door"
)

// lastWriteTime bounds how long Close waits for a conn that takes nothing.
const lastWriteTime = 500 * time.Millisecond

var (
	errUnavailable = door.Refuse(door.Unavailable, "the gateway has lost touch with the node that serves this connection; connect again")

	errUnexpected = errors.New("it was not expected")
)

// Client is the engine at the other end of a conn.
type Client struct {
	conn net.Conn
	out  *writer
	done chan struct{} // closed when the conn has ended, and every attachment has been told
	// unansweredBytes is the sum of the attachments' windows, under the writer's lock.
	unansweredBytes int64

	mu          sync.Mutex
	attachments map[uint64]*attachment // nil once the conn has ended
	lastID      uint64
	err         error

	// The reader's own.
	shared receivedMessages
	events []weighedEvent
}

// NewClient takes over a conn whose other end is served.
func NewClient(conn net.Conn) *Client {
	c := &Client{conn: conn, out: newWriter(conn), done: make(chan struct{}), attachments: map[uint64]*attachment{}}
	c.out.send(frameVersion, formatVersion)
	go c.out.run()
	go c.read()
	return c
}

// Err says why the conn has ended, and is nil until then.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close writes what has been submitted, ends the conn, and waits until every attachment has been told.
func (c *Client) Close() {
	_ = c.conn.SetWriteDeadline(time.Now().Add(lastWriteTime)) // if this fails, so does the write
	c.out.close()
	<-c.out.done
	_ = c.conn.Close() // the reader closes it too
	<-c.done
}

// Attach implements door.Engine. It waits for the answer, or for the end of the conn.
func (c *Client) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	answers := make(chan answer, 1)
	a := &attachment{client: c, watcher: watcher, account: hello.Account, answers: answers, window: newWindow(&hello, &c.unansweredBytes)}
	c.mu.Lock()
	if c.attachments == nil {
		c.mu.Unlock()
		return nil, door.Welcome{}, errUnavailable
	}
	c.lastID++
	a.id, c.attachments[c.lastID] = c.lastID, a
	c.mu.Unlock()

	c.out.mu.Lock()
	c.out.end(appendHello(c.out.begin(frameAttach, a.id), &hello))
	c.out.mu.Unlock()
	got := <-answers
	if got.err != nil {
		return nil, door.Welcome{}, got.err
	}
	if hello.Guest == nil {
		hello.Account.Admit()
	}
	return a, got.welcome, nil
}

type answer struct {
	welcome door.Welcome
	err     error
}

func (c *Client) read() {
	defer close(c.done)
	err := readFrames(c.conn, c.handle)
	c.mu.Lock()
	attachments := c.attachments
	c.attachments, c.err = nil, err
	c.mu.Unlock()
	c.out.close()
	last := []weighedEvent{{Event: door.Event{Kind: door.KindEnd, Outcome: &door.Outcome{Err: errUnavailable}}}}
	for _, a := range attachments {
		if a.answers != nil {
			a.answer(answer{err: errUnavailable})
		} else {
			a.noteEnding()
			a.receive(last)
		}
	}
	c.shared = nil
	_ = c.conn.Close() // Close may have closed it
	<-c.out.done
}

func (c *Client) handle(kind frameKind, id uint64, d *decoder) error {
	if kind == frameForget {
		c.shared = nil
		return nil
	}
	c.mu.Lock()
	a := c.attachments[id]
	c.mu.Unlock()
	if a == nil && (kind == frameCredit || kind == frameEnding) {
		return nil // the last event has passed it
	} else if a == nil || (a.answers != nil) != (kind == frameWelcome || kind == frameRefused) {
		return errUnexpected
	}
	switch kind {
	case frameWelcome:
		if welcome := d.welcome(); d.err() == nil {
			a.answer(answer{welcome: welcome})
		}
	case frameRefused:
		if _, refusal := d.error(); d.err() == nil {
			c.forget(a)
			a.answer(answer{err: refusal})
		}
	case frameEvents:
		c.handleEvents(a, d)
	case frameCredit:
		a.credit(d.weight(), d.Uint() != 0)
	case frameEnding:
		a.noteEnding()
	default:
		return errUnexpected
	}
	return d.err()
}

func (c *Client) handleEvents(a *attachment, d *decoder) {
	events, isLast := c.events[:0], false
	for d.hasMore() && !isLast {
		e := weighedEvent{weight: d.weight(), Event: d.event(&c.shared, a.keptError)}
		if e.Kind == door.KindReply && changesSubscriptions(e.Op) {
			a.noteReply()
		}
		events, isLast = append(events, e), e.Kind == door.KindEnd
	}
	if d.err() != nil {
		return
	} else if isLast {
		c.forget(a)
		a.noteEnding()
	}
	a.receive(events)
	clear(events)
	if c.events = events; cap(events) > maxKeptItems {
		c.events = nil
	}
}

func (c *Client) forget(a *attachment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.attachments, a.id)
}
