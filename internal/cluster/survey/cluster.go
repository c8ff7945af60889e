package survey

import (
	"context"
	"slices"
	"time"

	"pontoon/internal/manage"
)

// statusLimit is short, since the state of a cluster is most wanted when a part of it is down.
const statusLimit = 1500 * time.Millisecond

// Cluster describes the nodes, members and outboxes. A member that is down is no error here.
func (s *Survey) Cluster(ctx context.Context) (manage.Cluster, error) {
	asking, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	outcomes := s.askAll(asking, s.everyone(), request{Op: opOutboxes})
	view := s.options.View()
	cluster := manage.Cluster{Name: s.options.Map().Config().Cluster.Name, Node: s.options.Node, Nodes: []manage.Node{}, Outboxes: []manage.Outbox{}}
	for _, n := range view.Nodes {
		node := manage.Node{Name: n.Name, Instance: n.Instance, State: manage.StateUp, Self: n.Self, Members: append([]int{}, n.Members...)}
		if n.Silent {
			node.State = manage.StateSilent
		} else if n.Leaving {
			node.State = manage.StateLeaving
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	for _, o := range outcomes {
		holder, _ := view.Holder(o.member)
		member := manage.MemberState{ID: o.member, Node: holder.Name, Instance: holder.Instance, State: manage.StateUp}
		if o.err != nil {
			member.State, member.Error = manage.StateDown, o.err.Error()
		} else if o.NotServing != "" {
			member.State, member.Error = manage.StateWaiting, o.NotServing
		}
		cluster.Members, cluster.Outboxes = append(cluster.Members, member), append(cluster.Outboxes, o.Outboxes...)
	}
	return cluster, ctx.Err()
}

// Links returns the links of all members, in the order of the configuration. One whose member is down has
// only a name and that error, and no Subscription.
func (s *Survey) Links() (links []manage.Link) {
	ctx, cancel := s.quick()
	defer cancel()
	places := s.options.Map()
	var members []int
	for _, link := range places.Config().Links {
		if member := places.OfLink(link.Name); !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	if members == nil {
		return nil
	}
	s.flush(ctx)
	outcomes := s.askAll(ctx, members, request{Op: opLinks})
	for _, configured := range places.Config().Links {
		o := &outcomes[slices.Index(members, places.OfLink(configured.Name))]
		// Its node may not have started it yet, or have another configuration.
		link := manage.Link{Name: configured.Name, State: "connecting"}
		if i := slices.IndexFunc(o.Links, func(l manage.Link) bool { return l.Name == configured.Name }); i >= 0 {
			link = o.Links[i]
		} else if o.err != nil {
			link.State, link.LastError = "disconnected", o.err.Error()
		}
		link.Member = new(o.member)
		links = append(links, link)
	}
	return links
}
