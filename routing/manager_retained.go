package routing

import (
	"context"
	"fmt"

	"pontoon/internal/manage"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// Retained implements manage.Engine. Its cursor is the next topic.
func (m manager) Retained(_ context.Context, filter string, page manage.Page) (list manage.List[manage.Held], err error) {
	if err := topic.CheckFilter(filter); filter != "" && err != nil {
		return list, fmt.Errorf("%w: %w", manage.ErrInvalid, err)
	}
	var read reading
	if err := m.locked(func() error {
		var wanted []*records.Record
		bytes := 0
		for v := range m.retained.MatchFrom(filter, page.Cursor) {
			if len(wanted) >= page.Limit || bytes >= maxPageBytes {
				list.Next = v.topic
				break
			}
			wanted, bytes = append(wanted, v.record), bytes+int(v.record.Size)
		}
		read = m.beginReading(wanted)
		return nil
	}); err != nil {
		return list, err
	}
	messages, err := m.finishReading(read)
	if err != nil {
		return list, errJournalFailed
	}
	for _, retained := range messages {
		list.Items = append(list.Items, manage.Held{ID: retained.ID.String(), Message: retained, Topic: retained.Topic})
	}
	return list, nil
}

// ClearRetained implements manage.Engine.
func (m manager) ClearRetained(ctx context.Context, name string) error {
	return m.change(ctx, func() error {
		v, found := m.retained.Get(name)
		if !found || v.topic != name {
			return fmt.Errorf("%w: the topic %.200q has no retained message", manage.ErrNotFound, name)
		}
		m.unretain(v, true)
		return nil
	})
}
