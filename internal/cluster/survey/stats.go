package survey

import (
	"context"
	"slices"

	"pontoon/internal/manage"
)

// Stats implements manage.Engine.
func (s *Survey) Stats(ctx context.Context, scope manage.Scope) (all []manage.Stats, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	members := slices.DeleteFunc(s.everyone(), func(member int) bool {
		_, isLocal := s.options.Local(member)
		return scope == manage.ThisNode && !isLocal
	})
	outcomes := s.askAll(ctx, members, request{Op: opStats})
	for _, o := range outcomes {
		for _, stats := range o.Stats {
			for i := range stats.Troubles {
				stats.Troubles[i].Subscription.Member = new(o.member)
			}
			all = append(all, stats)
		}
	}
	if all == nil && scope == manage.WholeCluster {
		return nil, firstError(outcomes)
	}
	return all, nil
}
