package survey

import (
	"context"
	"slices"
	"sync"

	"pontoon/internal/manage"
)

// Glance is for a request that is repeated every second: it flushes nothing, and waits for no member beyond ctx.
func (s *Survey) Glance(ctx context.Context) manage.Glance {
	glance := manage.Glance{Node: s.options.Node}
	places, view := s.options.Map(), s.options.View()
	for member := range places.Members() {
		holder, _ := view.Holder(member)
		glance.Holders = append(glance.Holders, holder.Name)
	}
	var linked []int
	for _, link := range places.Config().Links {
		linked = append(linked, places.OfLink(link.Name))
	}
	slices.Sort(linked)
	var asking sync.WaitGroup
	asking.Go(func() {
		for _, o := range s.askAll(ctx, slices.Compact(linked), request{Op: opLinks}) {
			glance.Links = append(glance.Links, o.Links...)
		}
	})
	members := s.everyone()
	if local := s.Local(); local != nil { // every member has all pauses
		members = []int{local[0].Member}
	}
	for _, o := range s.askAll(ctx, members, request{Op: opPauses}) {
		glance.Pauses = append(glance.Pauses, o.Pauses...)
	}
	asking.Wait()
	return glance
}

// Local returns the members that this node holds.
func (s *Survey) Local() (local []manage.Local) {
	for _, member := range s.everyone() {
		if m, isLocal := s.options.Local(member); isLocal {
			local = append(local, manage.Local{Member: member, Engine: m.Engine, Links: m.Links})
		}
	}
	return local
}
