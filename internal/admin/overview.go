package admin

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"
	"time"

	"pontoon/configs"
	"pontoon/internal/manage"
	"pontoon/internal/version"
)

// overviewPatience is how long an overview waits for a member. The console asks about once a second.
const overviewPatience = 800 * time.Millisecond

// overview is a gateway or a cluster at a glance. Its counts are summed over the members that answer.
type overview struct {
	Time             time.Time `json:"time"`
	Version          string    `json:"version"`
	Node             string    `json:"node"`
	Members          int       `json:"members"`
	MembersAnswering int       `json:"members_answering"`
	// Epoch changes whenever totals may have fallen.
	Epoch     string     `json:"epoch"`
	MayChange bool       `json:"may_change"`
	Listeners []listener `json:"listeners"`
	Backlog   struct {
		Messages    int64 `json:"messages"`
		Bytes       int64 `json:"bytes"`
		Outbox      int64 `json:"outbox"`
		DeadLetters int64 `json:"dead_letters"`
	} `json:"backlog"`
	Sessions      int64             `json:"sessions"`
	Subscriptions int64             `json:"subscriptions"`
	Retained      int64             `json:"retained"`
	Store         usage             `json:"store"`
	Memory        usage             `json:"memory"`
	Refused       map[string]uint64 `json:"refused"`
	DeadLettered  map[string]uint64 `json:"dead_lettered"`
	Missed        uint64            `json:"missed"`
	Discarded     uint64            `json:"discarded"`
	Expired       uint64            `json:"expired"`
	Redelivered   uint64            `json:"redelivered"`
	Commits       commits           `json:"commits"`
	Flows         []manage.Flow     `json:"flows"`
	Attention     []concern         `json:"attention"`
	AttentionMore int               `json:"attention_more"`
}

// listener is the traffic of a listener or a link.
type listener struct {
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	Connections int64  `json:"connections"`
	Connects    uint64 `json:"connects"`
	Received    volume `json:"received"`
	Sent        volume `json:"sent"`
}

type volume struct {
	Direct     uint64 `json:"direct"`
	Guaranteed uint64 `json:"guaranteed"`
	Bytes      uint64 `json:"bytes"`
}

func (v *volume) add(more manage.Volume) {
	*v = volume{v.Direct + more.Direct, v.Guaranteed + more.Guaranteed, v.Bytes + more.Bytes}
}

// usage is that of the member or node that is nearest to its limit.
type usage struct {
	Bytes      int64 `json:"bytes"`
	LimitBytes int64 `json:"limit_bytes"`
}

func (u usage) level() float64 { return float64(u.Bytes) / float64(max(u.LimitBytes, 1)) }

func (u *usage) keepFuller(other usage) {
	if other.level() >= u.level() {
		*u = other
	}
}

type commits struct {
	Count         uint64                               `json:"count"`
	Seconds       float64                              `json:"seconds"`
	Bytes         uint64                               `json:"bytes"`
	BoundsSeconds [len(manage.CommitBounds)]float64    `json:"bounds_seconds"`
	Buckets       [len(manage.CommitBounds) + 1]uint64 `json:"buckets"`
}

func (c *commits) add(more manage.Commits) {
	c.Seconds, c.Bytes = c.Seconds+more.Time.Seconds(), c.Bytes+more.Bytes
	for i, count := range more.Buckets {
		c.Count, c.Buckets[i] = c.Count+count, c.Buckets[i]+count
	}
	for i, bound := range manage.CommitBounds {
		c.BoundsSeconds[i] = bound.Seconds()
	}
}

func (h *handler) overview(c *call) (any, error) {
	ctx, cancel := context.WithTimeout(c.ctx, overviewPatience)
	defer cancel()
	var glance manage.Glance
	var glancing sync.WaitGroup
	glancing.Go(func() { glance = h.glance(ctx, c.engine) })
	members, err := c.engine.Stats(ctx, manage.WholeCluster)
	if glancing.Wait(); err != nil {
		return nil, err
	}
	config := h.Config()
	o := overview{
		Time: time.Now().UTC(), Version: version.Number, Node: glance.Node, Members: len(glance.Holders), MembersAnswering: len(members),
		Epoch: epoch(members), MayChange: h.access.Load().allowsChange(c.request),
		Listeners: sumTraffic(config, members), Flows: sumFlows(members), Refused: map[string]uint64{}, DeadLettered: map[string]uint64{},
	}
	for i := range members {
		o.add(&members[i])
	}
	o.Attention, o.AttentionMore = attention(config, &o, members, glance)
	return o, nil
}

func (h *handler) glance(ctx context.Context, engine manage.Engine) manage.Glance {
	if h.Glance != nil {
		return h.Glance(ctx)
	}
	// These fail only if the engine has, which Stats reports.
	links, _ := manage.Local{Engine: engine, Links: h.Links}.LinksWithBacklogs()
	pauses, _ := engine.Pauses()
	node := loneNodeName()
	return manage.Glance{Node: node, Holders: []string{node}, Links: links, Pauses: pauses}
}

func epoch(members []manage.Stats) string {
	digest := fnv.New64a()
	for i := range members {
		_, _ = fmt.Fprintln(digest, members[i].Member, members[i].Started.UnixNano()) // a hash takes everything
	}
	return fmt.Sprintf("%x", digest.Sum64())
}

func (o *overview) add(m *manage.Stats) {
	b := &o.Backlog
	b.Messages, b.Bytes, b.Outbox, b.DeadLetters = b.Messages+m.Backlog, b.Bytes+m.BacklogBytes, b.Outbox+m.Outbox, b.DeadLetters+m.DeadLetters
	o.Sessions, o.Subscriptions, o.Retained = o.Sessions+m.Sessions, o.Subscriptions+m.Subscriptions, max(o.Retained, m.Retained)
	o.Missed, o.Discarded, o.Expired, o.Redelivered = o.Missed+m.Missed, o.Discarded+m.Discarded, o.Expired+m.Expired, o.Redelivered+m.Redelivered
	o.Store.keepFuller(usage{m.StoreBytes, m.StoreLimitBytes})
	o.Memory.keepFuller(usage{m.MemoryBytes, m.MemoryLimitBytes})
	o.Commits.add(m.Commits)
	for cause, count := range m.Refused {
		o.Refused[cause] += count
	}
	for reason, count := range m.DeadLettered {
		o.DeadLettered[reason] += count
	}
}

// sumTraffic has the listeners and links of the configuration, in its order. It also has the links that a reload has
// removed, so that no total falls.
func sumTraffic(config *configs.Config, members []manage.Stats) []listener {
	all := []listener{}
	for _, l := range config.Listeners {
		all = append(all, listener{Name: l.Name, Protocol: l.Protocol})
	}
	for i := range config.Links {
		all = append(all, listener{Name: config.Links[i].Name, Protocol: manage.LinkProtocol})
	}
	for m := range members {
		for _, t := range members[m].Traffic {
			isLink := t.Protocol == manage.LinkProtocol
			i := slices.IndexFunc(all, func(l listener) bool { return l.Name == t.Name && isLink == (l.Protocol == manage.LinkProtocol) })
			if i < 0 && isLink {
				i, all = len(all), append(all, listener{Name: t.Name, Protocol: t.Protocol})
			} else if i < 0 {
				continue
			}
			all[i].Connections += t.Connections
			all[i].Connects += t.Connects
			all[i].Received.add(t.Received)
			all[i].Sent.add(t.Sent)
		}
	}
	return all
}

func sumFlows(members []manage.Stats) []manage.Flow {
	sums := map[[2]manage.Station]manage.Flow{}
	for m := range members {
		for _, flow := range members[m].Flows {
			way := [2]manage.Station{flow.From, flow.To}
			flow.Messages += sums[way].Messages
			sums[way] = flow
		}
	}
	flows := slices.AppendSeq([]manage.Flow{}, maps.Values(sums))
	slices.SortFunc(flows, func(a, b manage.Flow) int {
		return cmp.Or(cmp.Compare(a.From.Kind, b.From.Kind), cmp.Compare(a.From.Name, b.From.Name),
			cmp.Compare(a.To.Kind, b.To.Kind), cmp.Compare(a.To.Name, b.To.Name))
	})
	return flows
}
