package routing

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/label"
	"pontoon/internal/manage"
)

// A cursor of the list of clients is one of these, and then where to go on among that kind.
const (
	connectionPrefix = "connection."
	sessionCursor    = "session:"
)

var errDisconnected = door.Refuse(door.Removed, "an operator has ended the connection")

// Clients implements manage.Engine. The connections come first.
func (m manager) Clients(page manage.Page) (list manage.List[manage.Client], err error) {
	clientID, amongSessions := strings.CutPrefix(page.Cursor, sessionCursor)
	var number uint64
	if page.Cursor != "" && !amongSessions {
		if number, err = strconv.ParseUint(strings.TrimPrefix(page.Cursor, connectionPrefix), 10, 64); err != nil {
			return list, errBadCursor(page.Cursor)
		}
	}
	rows := 0
	add := func(row manage.Client, cursor string) bool {
		if rows++; len(list.Items) >= page.Limit || rows > maxRowsPerPage {
			list.Next = cursor
		} else if mentions(page.Search, row.ID, row.ClientID, row.User, row.Address) {
			list.Items = append(list.Items, row)
		}
		return list.Next == ""
	}
	err = m.locked(func() error {
		if !amongSessions {
			m.connections.Ascend(number, func(_ uint64, c *connection) bool { return !c.isOwnClient() || add(c.row(), c.id()) })
		}
		if list.Next == "" {
			m.sessions.Ascend(clientID, func(id string, b *backlog) bool {
				return b.owner() != nil || b.isGuest() || add(b.absentRow(), sessionCursor+id)
			})
		}
		return nil
	})
	return list, err
}

func (c *connection) id() string { return connectionPrefix + strconv.FormatUint(c.number, 10) }

func (c *connection) row() manage.Client {
	row := manage.Client{
		ID: c.id(), ClientID: c.clientID, Connected: true, Protocol: c.protocol, Listener: c.listener, Address: c.address,
		Since: time.UnixMilli(c.sinceMs).UTC(), Subscriptions: len(c.consumers), User: c.client.User,
	}
	if p := c.rights.ConnectionPolicy(); p != nil {
		row.Policy = p.Name
	}
	if b := c.session; b != nil {
		row.Durable, row.Subscriptions = b.ExpirySeconds > 0, len(b.subscriptions)
	}
	for k := range c.allConsumers() {
		if row.InFlight += int64(k.flights); !k.backlog.Shared {
			row.Buffered += k.backlog.messages + k.passing
		}
	}
	return row
}

func (b *backlog) absentRow() manage.Client {
	return manage.Client{
		ID: label.Session.ID(b.Name.ClientID), ClientID: b.Name.ClientID, Protocol: "MQTT", Since: time.UnixMilli(b.DetachedAtMs).UTC(),
		User: b.Owner, Durable: true, Subscriptions: len(b.subscriptions), Buffered: b.messages,
	}
}

// Disconnect implements manage.Engine.
func (m manager) Disconnect(ctx context.Context, id string, endSession bool) (ended int, err error) {
	err = m.change(ctx, func() error {
		connections, session := m.findClient(id)
		if len(connections) == 0 && session == nil {
			return fmt.Errorf("%w: there is no client %.200q", manage.ErrNotFound, id)
		}
		for _, c := range connections {
			m.end(c, door.Parting{Cause: errDisconnected}, "")
		}
		if ended = len(connections); endSession && session != nil && session.link == nil && !session.dropped {
			m.endSession(session)
		}
		return nil
	})
	return ended, err
}

func (e *Engine) findClient(id string) (connections []*connection, session *backlog) {
	for _, c := range e.connections.Values() {
		if !c.isOwnClient() {
			continue
		} else if c.clientID == id && id != "" {
			connections = append(connections, c)
		} else if strings.HasPrefix(id, connectionPrefix) && c.id() == id {
			return []*connection{c}, c.session
		}
	}
	if session, _ = e.sessions.Get(id); session == nil && strings.HasPrefix(id, string(label.Session)) {
		e.sessions.Scan(func(clientID string, b *backlog) bool {
			if b.owner() == nil && label.Session.ID(clientID) == id {
				session = b
			}
			return session == nil
		})
	}
	if session != nil && session.isGuest() {
		session = nil
	}
	return connections, session
}

// isOwnClient leaves out what operators see on another member, or as an outbox.
func (c *connection) isOwnClient() bool { return c.guest == nil && c.peer == nil }
