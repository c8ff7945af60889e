// Package legs makes a connection's attachments to several members look like one.
//
// A connection has a leg on its home member, and one on each other member where it uses a queue, a group
// or a durable subscription. Its lane is on one leg at a time, and moves only when that has answered all,
// so replies keep their order and a refusal fails all that is behind it. Acknowledgements go straight to
// the leg that delivered.
package legs

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
)

// Members is the way to a cluster's members.
type Members interface {
	// Map returns the placement in force.
	Map() *placement.Map
	// AttachTo is door.Engine's Attach for one member. It may wait a while for one that is moving.
	AttachTo(member int, hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error)
}

// connection implements door.Attachment. It never calls a leg under its lock.
type connection struct {
	members Members
	watcher atomic.Pointer[door.Watcher]
	home    *leg
	guest   door.Hello // for the other legs
	// stopped is closed when any leg is ending.
	stopped chan struct{}
	stop    sync.Once

	mu sync.Mutex
	// legs has the home first. attaching says that another is on its way.
	legs      []*leg
	attaching bool
	lane
	taking
	// session tracks a session's deliveries, and consumers those of each consumer that is not only at home.
	session   *tracker
	consumers map[door.ConsumerID]*tracker
	// former has the legs of some consumers that have stopped, for their late acknowledgements.
	former map[door.ConsumerID]*leg
	// parting is set once all legs have been told to end.
	parting *door.Parting
}

func (c *connection) wake() { (*c.watcher.Load()).Wake() }

func (c *connection) isStopped() bool {
	select {
	case <-c.stopped:
		return true
	default:
		return false
	}
}

// signal is the watcher of a connection that is not yet anybody's.
type signal chan struct{}

func (s signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) Ending() {}

// Attach admits a connection at its home, and wherever its session has parts.
func Attach(members Members, hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	c, woken := &connection{members: members, stopped: make(chan struct{})}, make(signal, 1)
	c.watcher.Store(new(door.Watcher(woken)))
	c.home = &leg{connection: c, member: members.Map().OfHello(&hello)}
	attachment, welcome, err := members.AttachTo(c.home.member, hello, c.home)
	if err != nil {
		return nil, welcome, err
	}
	c.home.Attachment, c.legs, c.current = attachment, []*leg{c.home}, c.home
	c.guest = hello
	c.guest.Guest, c.guest.Token, c.guest.Account = new(welcome.Guest), welcome.Token, nil
	if wanted := hello.Session; wanted != nil {
		c.guest.Session = &door.Session{ExpirySeconds: welcome.ExpirySeconds, Window: wanted.Window}
		c.session = &tracker{window: wanted.Window}
	}
	for _, member := range welcome.Elsewhere {
		if _, err := c.attach(member); err != nil {
			c.abandon(woken, err)
			return nil, door.Welcome{}, err
		}
	}
	c.watcher.Store(&watcher)
	if watcher.Wake(); c.isStopped() {
		watcher.Ending()
	}
	return c, welcome, nil
}

// abandon ends a connection that its client has not been told of.
func (c *connection) abandon(woken signal, cause error) {
	c.detachAll(door.Parting{Cause: cause, DiscardWill: true}, "")
	for {
		events := c.Take(nil)
		if slices.ContainsFunc(events, func(e door.Event) bool { return e.Kind == door.KindEnd }) {
			return
		} else if len(events) == 0 {
			<-woken
		}
	}
}

var errEnded = errors.New("the connection has ended")

// attach adds a leg. One goroutine at a time may call it.
func (c *connection) attach(member int) (*leg, error) {
	c.mu.Lock()
	hasParted := c.parting != nil
	c.attaching = !hasParted
	c.mu.Unlock()
	if hasParted {
		return nil, errEnded
	}
	l := &leg{connection: c, member: member}
	attachment, _, err := c.members.AttachTo(member, c.guest, l)
	c.mu.Lock()
	if c.attaching = false; err == nil {
		l.Attachment, c.legs = attachment, append(c.legs, l)
	}
	parting := c.parting
	c.mu.Unlock()
	if err == nil && parting != nil {
		l.submitAll([]door.Request{{Op: door.OpDetach, Parting: parting}})
	}
	l.Wake()
	return l, err
}

// legOn returns nil if there is none yet. It is for under the lock.
func (c *connection) legOn(member int) *leg {
	for _, l := range c.legs {
		if l.member == member {
			return l
		}
	}
	return nil
}

// detachAll ends every leg. An orderly end may wait in a lane, so a later one with a cause is passed on too.
func (c *connection) detachAll(parting door.Parting, receipt string) {
	c.mu.Lock()
	isRepeat := c.parting != nil && (c.parting.Cause != nil || parting.Cause == nil)
	if wished := c.lastWishes(); wished != nil {
		parting.DiscardWill, parting.ExpirySeconds = wished.DiscardWill, wished.ExpirySeconds
	}
	if !isRepeat {
		c.parting = &parting
	}
	legs := slices.Clone(c.legs)
	c.mu.Unlock()
	if isRepeat {
		return
	}
	for _, l := range legs {
		l.submitAll([]door.Request{{Op: door.OpDetach, Parting: new(parting), Receipt: receipt}})
	}
}
