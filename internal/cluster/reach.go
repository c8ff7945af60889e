package cluster

import (
	"context"
	"fmt"
	"net"
	"time"

	"pontoon/internal/cluster/legs"
	"pontoon/internal/cluster/pipe"
	"pontoon/internal/door"
)

const (
	// attachPatience is how long a client waits for a member that is moving. It covers a hand-over, and is
	// short of the time after which clients give up and come again.
	attachPatience = 3 * time.Second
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

func (n *Node) dialAdmin(ctx context.Context, member int) (net.Conn, error) {
	return pipe.Dial(ctx, n.conn, n.subject(member, serviceAdmin), n.silence)
}
