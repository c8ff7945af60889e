package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"pontoon/internal/cluster/pipe"
	"pontoon/internal/cluster/remote"
)

const dialPatience = time.Second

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

// closeTrunks ends all attachments to other nodes. It may be called more than once.
func (n *Node) closeTrunks() {
	var closing sync.WaitGroup
	for i := range n.trunks {
		closing.Go(n.trunks[i].close)
	}
	closing.Wait()
}
