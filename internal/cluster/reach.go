package cluster

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"pontoon/internal/cluster/legs"
	"pontoon/internal/cluster/pipe"
	"pontoon/internal/cluster/remote"
	"pontoon/internal/door"
)

const (
	// attachPatience is how long a client waits for a member that is moving. It covers a hand-over, and is
	// short of the time after which clients give up and come again.
	attachPatience = 3 * time.Second
	dialPatience   = time.Second
	retryInterval  = 25 * time.Millisecond
)

// The services that a member's holder offers.
const (
	serviceDoor  = "door"
	serviceAdmin = "admin"
)

func errMoving(member int) error {
	return door.Refuse(door.Unavailable, "member %d of the cluster is not being served at present; try again shortly", member)
}

func (n *Node) subject(member int, service string) string {
	return fmt.Sprintf("%s.member.%d.%s", n.name, member, service)
}

// Attach implements door.Engine.
func (n *Node) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	if n.stopping.Err() != nil {
		return nil, door.Welcome{}, door.Refuse(door.ShuttingDown, "%v", errStopping)
	} else if len(n.held) == 1 {
		return n.AttachTo(0, hello, watcher)
	}
	return legs.Attach(n, hello, watcher)
}

// AttachTo implements legs.Members.
func (n *Node) AttachTo(member int, hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	ctx, cancel := context.WithTimeout(n.stopping, attachPatience)
	defer cancel()
	for pause := retryInterval; ; pause += retryInterval {
		attachment, welcome, err := n.attachOnce(ctx, member, hello, watcher)
		if cause := door.CauseOf(err); cause != door.Unavailable && cause != door.ShuttingDown {
			return attachment, welcome, err
		} else if m := n.held[member].Load(); hello.Link != "" && hello.Guest == nil && (m == nil || !m.isOpen.Load()) {
			return nil, welcome, err // its member is leaving, and waits for it to stop
		}
		select {
		case <-ctx.Done():
			return nil, welcome, errMoving(member)
		case <-time.After(pause):
		}
	}
}

func (n *Node) attachOnce(ctx context.Context, member int, hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	if m := n.held[member].Load(); m != nil {
		return m.Attach(hello, watcher)
	} else if hello.Link != "" && hello.Guest == nil {
		return nil, door.Welcome{}, errMoving(member)
	} else if hello.Account != nil {
		if err := door.AdmitAmong(n.budget, hello.ClientID != ""); err != nil {
			return nil, door.Welcome{}, err
		}
	}
	client, err := n.trunkTo(ctx, member)
	if err != nil {
		return nil, door.Welcome{}, err
	}
	return client.Attach(hello, watcher)
}

// trunk carries all of this node's attachments to one member on another node.
type trunk struct {
	mu     sync.Mutex
	client *remote.Client
	// dialed is closed when the dial under way has ended, and is nil while there is none.
	dialed chan struct{}
	closed bool
}

// trunkTo returns the way to whichever node holds a member. Those who ask during one dial share it.
func (n *Node) trunkTo(ctx context.Context, member int) (*remote.Client, error) {
	t := &n.trunks[member]
	client, dialed := t.get(func() (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), dialPatience)
		defer cancel()
		return pipe.Dial(ctx, n.conn, n.subject(member, serviceDoor), n.silence)
	})
	if client == nil && dialed != nil {
		select {
		case <-dialed:
			client, _ = t.get(nil)
		case <-ctx.Done():
		}
	}
	if client == nil {
		return nil, errMoving(member)
	}
	return client, nil
}

// get returns a client that works, or else what to wait for. It begins a dial if it is given one.
func (t *trunk) get(dial func() (net.Conn, error)) (*remote.Client, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client != nil && t.client.Err() == nil {
		return t.client, nil
	} else if t.dialed == nil && dial != nil && !t.closed {
		t.dialed = make(chan struct{})
		go func() { // close waits for it
			conn, err := dial()
			t.mu.Lock()
			defer t.mu.Unlock()
			if err == nil {
				t.client = remote.NewClient(conn)
			}
			close(t.dialed)
			t.dialed = nil
		}()
	}
	return nil, t.dialed
}

func (t *trunk) close() {
	t.mu.Lock()
	dialed := t.dialed
	t.closed = true
	t.mu.Unlock()
	if dialed != nil {
		<-dialed
	}
	if t.client != nil { // nobody changes it any more
		t.client.Close()
	}
}

func (n *Node) dialAdmin(ctx context.Context, member int) (net.Conn, error) {
	return pipe.Dial(ctx, n.conn, n.subject(member, serviceAdmin), n.silence)
}
