// Package manage is the interface through which an operator sees and changes an engine. The JSON
// form of its types is that of the admin API.
package manage

import (
	"context"
	"errors"

	"pontoon/configs"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// The errors that are the caller's to mend. Each is wrapped with what it is about. Any other error
// means that the engine cannot serve at present.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid request")
)

// Engine is safe for concurrent use. A method that changes something returns once that is
// committed. Long work is done in pieces, each of them atomic, and stops when ctx ends.
type Engine interface {
	// Subscriptions lists the subscriptions to topics, with one item for each shared group.
	// It and Queues list by id, and a cursor is the id to go on from, so several engines' lists can be merged.
	Subscriptions(Page) (List[Subscription], error)
	// Queues lists the queues, the dead-letter queue and temporary ones among them.
	Queues(Page) (List[Subscription], error)
	// Subscription returns an item of either list.
	Subscription(Ref) (Subscription, error)
	// Browse lists what a subscription or queue holds, oldest first.
	Browse(context.Context, Ref, Page) (List[Held], error)
	// Purge drops what it holds, except what is in flight, and returns how much that was.
	Purge(context.Context, Ref) (int, error)
	// Delete drops it with all that it holds, and ends the connections that consume from it. One
	// that the configuration declares is there again at once, empty.
	Delete(context.Context, Ref) error

	// Clients lists the connections, and the MQTT sessions that have none.
	Clients(Page) (List[Client], error)
	// Disconnect ends the connection with an id, or else all with that client id, and returns how
	// many it ended. With endSession it also deletes the MQTT session.
	Disconnect(ctx context.Context, id string, endSession bool) (int, error)

	// Retained lists the retained messages that a topic filter matches, or all if it is empty.
	Retained(ctx context.Context, filter string, page Page) (List[Held], error)
	// ClearRetained removes a topic's retained message. Subscribers are not told.
	ClearRetained(ctx context.Context, topic string) error

	// DeadLetters lists the selected part of the dead-letter queue, oldest first.
	DeadLetters(context.Context, Selection, Page) (List[Held], error)
	// Replay hands each selected dead letter to the subscription or queue that missed it.
	Replay(context.Context, Selection) (Replayed, error)
	// PurgeDeadLetters drops the selected dead letters that are not in flight.
	PurgeDeadLetters(context.Context, Selection) (int, error)

	// Pause stops activities of a queue, or of the topics at and below a filter, until Resume. That also
	// lifts what the configuration pauses, until the next start. Each returns what is then paused there.
	Pause(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error)
	Resume(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error)
	// Pauses lists what operators have paused and not resumed.
	Pauses() ([]Pause, error)

	// Explain decides a publish as a real one is decided, and changes nothing. Policies are applied
	// to its sender, unless that is nil.
	Explain(m *message.Message, sender *policy.Client) (Explanation, error)

	// Stats has an item for each member in scope that answers, and is an error only if the whole cluster is silent. It is
	// cheap enough to ask every second.
	Stats(context.Context, Scope) ([]Stats, error)
	// Trace tells what becomes of messages until ctx ends, tell fails or the engine does. It calls tell with no events
	// once it has begun, and never from two goroutines at once. Traffic does not wait for it: what it cannot follow is a gap.
	Trace(ctx context.Context, query TraceQuery, tell func([]TraceEvent) error) error

	// Snapshot lends read the journal as it is after a commit that follows the call. Traffic goes on,
	// but nothing is compacted until read returns, so it serves one caller at a time.
	Snapshot(ctx context.Context, read func(*journal.Snapshot) error) error
}

// Pause is an operator's. Destination is as MQTT writes it.
type Pause struct {
	Destination string
	What        configs.Pauses
}

// Page asks for a part of a list.
type Page struct {
	// Cursor is the Next of the page before, or empty for the first.
	Cursor string
	// Limit is at least 1. A page may be shorter, even empty, and still have a Next.
	Limit int
	// Search keeps the subscriptions, queues or clients that have this text in an id, name, client
	// id, filter or address.
	Search string
}

// List is one page.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// Ref names a subscription or a queue.
type Ref struct {
	Queue bool
	// ID is an id, or else the name of a queue, or a name or client id that one subscription has.
	ID string
}
