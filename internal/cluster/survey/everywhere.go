package survey

import (
	"cmp"
	"context"
	"slices"

	"pontoon/configs"
	"pontoon/internal/manage"
)

// Every member has all retained values and all pauses.

// maxRetainedTries bounds the members that are asked for retained values, since each that is down takes time.
const maxRetainedTries = 3

// Retained implements manage.Engine. Any member will do, and its cursor is good on any other.
func (s *Survey) Retained(ctx context.Context, filter string, page manage.Page) (manage.List[manage.Held], error) {
	s.flushFirst(ctx, page)
	view, members := s.options.View(), s.everyone()
	distance := func(member int) int {
		if _, isLocal := s.options.Local(member); isLocal {
			return 0
		} else if holder, isHeld := view.Holder(member); isHeld && !holder.Silent && !holder.Self {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	var o outcome
	for _, member := range members[:min(len(members), maxRetainedTries)] {
		if o = s.ask(ctx, member, request{Op: opRetained, Name: filter, Page: page}); o.err == nil || isCallers(o.err) {
			break
		}
	}
	return o.messages()
}

// ClearRetained implements manage.Engine.
func (s *Survey) ClearRetained(ctx context.Context, topic string) error {
	s.flush(ctx)
	return changeError(whereFound(s.askAll(ctx, s.everyone(), request{Op: opClearRetained, Name: topic})))
}

// Pause implements manage.Engine.
func (s *Survey) Pause(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return s.order(ctx, request{Op: opPause, Name: destination, What: what})
}

// Resume implements manage.Engine.
func (s *Survey) Resume(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return s.order(ctx, request{Op: opResume, Name: destination, What: what})
}

// order flushes first, so that what was acknowledged before a pause is not caught by it.
func (s *Survey) order(ctx context.Context, q request) (paused configs.Pauses, err error) {
	s.flush(ctx)
	outcomes := s.askAll(ctx, s.everyone(), q)
	for _, o := range outcomes {
		paused |= o.What
	}
	return paused, changeError(outcomes)
}

// Pauses implements manage.Engine. It lists what any member has, so that a resume that missed one shows.
func (s *Survey) Pauses() (pauses []manage.Pause, err error) {
	ctx, cancel := s.quick()
	defer cancel()
	outcomes := s.askAll(ctx, s.everyone(), request{Op: opPauses})
	seen := map[manage.Pause]bool{}
	for _, o := range outcomes {
		for _, pause := range o.Pauses {
			if !seen[pause] {
				seen[pause], pauses = true, append(pauses, pause)
			}
		}
	}
	return pauses, firstError(outcomes)
}
