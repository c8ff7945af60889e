package routing

import (
	"context"
	"errors"
	"fmt"

	"pontoon/internal/journal"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

// Snapshot implements manage.Engine.
func (m manager) Snapshot(ctx context.Context, read func(*journal.Snapshot) error) error {
	if !m.hasStore() {
		return fmt.Errorf("%w: the gateway has store.enabled: false", manage.ErrInvalid)
	} else if !m.compaction.paused.CompareAndSwap(false, true) {
		return errors.New("another export is under way; try again when it has finished")
	}
	defer m.compaction.paused.Store(false)

	// A chore runs between commits, and after any step of compaction that had begun before the pause.
	var snapshot *journal.Snapshot
	if err := m.change(ctx, func() error {
		m.later(nil, func([]*message.Message) {
			snapshot = m.options.Journal.Snapshot()
			m.commits.announceDone()
		})
		return nil
	}); err != nil {
		return err
	}
	if err := m.awaitUntil(ctx, func() bool { return snapshot != nil }); err != nil {
		return err
	}
	return read(snapshot)
}
