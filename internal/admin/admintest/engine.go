// Package admintest has a stand-in for an engine, for tests of the admin API and its commands.
package admintest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pontoon/internal/journal"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// cursorPrefix has bytes that neither a URL nor JSON carries as they are.
const cursorPrefix = "\xff+&/ "

// Engine answers from its fields, which must not change while it serves, and records its calls.
type Engine struct {
	Backlogs    []manage.Subscription
	Connections []manage.Client
	// Held is what every backlog holds, and also the retained messages and the dead letters.
	Held        []manage.Held
	Explanation manage.Explanation
	Paused      []manage.Pause
	Members     []manage.Stats
	Events      []manage.TraceEvent
	// Count is how many things a change affects.
	Count int
	// Err is the error of every call.
	Err error
	// Sparse puts an empty page before the first of each list.
	Sparse bool
	// Work, if set, is the time that a replay takes.
	Work func(context.Context) error

	mutex sync.Mutex
	calls []string
	page  manage.Page
}

// Calls returns the calls so far, without their pages, joined by semicolons.
func (e *Engine) Calls() string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return strings.Join(e.calls, "; ")
}

// LastPage returns the page that was last asked for.
func (e *Engine) LastPage() manage.Page {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.page
}

func (e *Engine) record(format string, args ...any) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.calls = append(e.calls, fmt.Sprintf(format, args...))
	return e.Err
}

func list[T any](e *Engine, items []T, page manage.Page, err error) (manage.List[T], error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.page = page
	if page.Cursor == "" && e.Sparse {
		return manage.List[T]{Next: cursorPrefix + "0"}, err
	}
	start, _ := strconv.Atoi(strings.TrimPrefix(page.Cursor, cursorPrefix)) // no cursor is the start
	end := min(start+page.Limit, len(items))
	found := manage.List[T]{Items: items[start:end]}
	if end < len(items) {
		found.Next = cursorPrefix + strconv.Itoa(end)
	}
	return found, err
}

// Subscriptions implements manage.Engine.
func (e *Engine) Subscriptions(page manage.Page) (manage.List[manage.Subscription], error) {
	return list(e, e.Backlogs, page, e.record("Subscriptions"))
}

// Queues implements manage.Engine.
func (e *Engine) Queues(page manage.Page) (manage.List[manage.Subscription], error) {
	return list(e, e.Backlogs, page, e.record("Queues"))
}

// Subscription implements manage.Engine.
func (e *Engine) Subscription(ref manage.Ref) (manage.Subscription, error) {
	return manage.Subscription{ID: ref.ID}, e.record("Subscription %v", ref)
}

// Browse implements manage.Engine.
func (e *Engine) Browse(_ context.Context, ref manage.Ref, page manage.Page) (manage.List[manage.Held], error) {
	return list(e, e.Held, page, e.record("Browse %v", ref))
}

// Purge implements manage.Engine.
func (e *Engine) Purge(_ context.Context, ref manage.Ref) (int, error) {
	return e.Count, e.record("Purge %v", ref)
}

// Delete implements manage.Engine.
func (e *Engine) Delete(_ context.Context, ref manage.Ref) error { return e.record("Delete %v", ref) }

// Clients implements manage.Engine.
func (e *Engine) Clients(page manage.Page) (manage.List[manage.Client], error) {
	return list(e, e.Connections, page, e.record("Clients"))
}

// Disconnect implements manage.Engine.
func (e *Engine) Disconnect(_ context.Context, id string, endSession bool) (int, error) {
	return e.Count, e.record("Disconnect %s %t", id, endSession)
}

// Retained implements manage.Engine.
func (e *Engine) Retained(_ context.Context, filter string, page manage.Page) (manage.List[manage.Held], error) {
	return list(e, e.Held, page, e.record("Retained %q", filter))
}

// ClearRetained implements manage.Engine.
func (e *Engine) ClearRetained(_ context.Context, topic string) error {
	return e.record("ClearRetained %q", topic)
}

// DeadLetters implements manage.Engine.
func (e *Engine) DeadLetters(_ context.Context, s manage.Selection, page manage.Page) (manage.List[manage.Held], error) {
	return list(e, e.Held, page, e.record("DeadLetters %q", s))
}

// Replay implements manage.Engine.
func (e *Engine) Replay(ctx context.Context, s manage.Selection) (manage.Replayed, error) {
	err := e.record("Replay %q", s)
	if e.Work != nil {
		err = e.Work(ctx)
	}
	return manage.Replayed{Replayed: e.Count}, err
}

// PurgeDeadLetters implements manage.Engine.
func (e *Engine) PurgeDeadLetters(_ context.Context, s manage.Selection) (int, error) {
	return e.Count, e.record("PurgeDeadLetters %q", s)
}

// Explain implements manage.Engine.
func (e *Engine) Explain(m *message.Message, _ *policy.Client) (manage.Explanation, error) {
	call := fmt.Sprintf("Explain %q level %d", m.Topic, m.Level)
	if m.Properties != nil {
		call += fmt.Sprintf(" %v retain %t body %s from %s", m.Properties.User, m.Retain, m.Body, m.Publisher)
	}
	return e.Explanation, e.record("%s", call)
}

// Stats implements manage.Engine.
func (e *Engine) Stats(context.Context, manage.Scope) ([]manage.Stats, error) {
	return e.Members, e.Err
}

// Trace implements manage.Engine. It tells of Events, and goes on until ctx ends.
func (e *Engine) Trace(ctx context.Context, query manage.TraceQuery, tell func([]manage.TraceEvent) error) error {
	if err := e.record("Trace %q", query); err != nil {
		return err
	} else if err = cmp.Or(tell(nil), tell(slices.Clone(e.Events))); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// Snapshot implements manage.Engine. It has no journal to lend.
func (e *Engine) Snapshot(context.Context, func(*journal.Snapshot) error) error {
	return cmp.Or(e.record("snapshot"), errors.ErrUnsupported)
}
