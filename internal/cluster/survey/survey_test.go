package survey

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

func rows(ids ...string) (rows []manage.Subscription) {
	for _, id := range ids {
		kind, _, _ := strings.Cut(id, ".")
		rows = append(rows, manage.Subscription{ID: id, Kind: kind, Buffered: 1})
	}
	return rows
}

func (r *rig) fill() {
	r.engines[0].Backlogs = rows("durable.a.x", "group.g", "outbox.1", "outbox.2", "session.z")
	r.engines[1].Backlogs = rows("durable.b.x", "durable.c.y", "durable.d.z", "group.g", "outbox.0")
	r.engines[2].Backlogs = rows("group.g", "outbox.0")
}

func TestSubscriptionsAreMergedByIDAtAnyPageSize(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.fill()
		for limit := 1; limit < 8; limit++ {
			want(t, pages(t, manage.Page{Limit: limit}, r.Subscriptions, func(s manage.Subscription) string {
				return fmt.Sprint(s.ID, "@", where(s.Member), "=", s.Buffered)
			}), "[durable.a.x@0=1 durable.b.x@1=1 durable.c.y@1=1 durable.d.z@1=1 group.g@*=3 session.z@0=1]")
		}
	})
}

func TestANameIsResolvedAcrossMembers(t *testing.T) {
	for _, c := range []struct {
		name, calls, problem string
		kind                 error
		down                 bool
	}{
		{name: "y", calls: "|Purge {false durable.c.y}|"},
		{name: "g", calls: "Purge {false group.g}|Purge {false group.g}|Purge {false group.g}"},
		{name: "x", calls: "||", kind: manage.ErrInvalid, problem: "such as durable.a.x or durable.b.x"},
		{name: "none", calls: "||", kind: manage.ErrNotFound},
		{name: "outbox.1", calls: "||", kind: manage.ErrNotFound},
		{name: "durable.c.y", down: true, calls: "|Purge {false durable.c.y}|"},
		{name: "y", down: true, calls: "||", problem: "member 2 (on node b) is not available"},
		{name: "none", down: true, calls: "||", problem: "member 2"},
		{name: "group.g", down: true, calls: "||", problem: "member 2"},
	} {
		inRig(t, func(t *testing.T, r *rig) {
			r.fill()
			r.engines[2].isDown = c.down
			_, err := r.Purge(t.Context(), manage.Ref{ID: c.name})
			if want(t, r.calls(), c.calls); (err == nil) != (c.calls != "||") || isCallers(err) != (c.kind != nil) ||
				c.kind != nil && !errors.Is(err, c.kind) || !strings.Contains(fmt.Sprint(err), c.problem) {
				t.Errorf("%+v: got %v", c, err)
			}
		})
	}
}

func TestDeadLettersComeOldestFirstAtAnyPageSize(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		for at, member := range []int{1, 1, 1, 0, 2, 0, 1, 2, 2} {
			r.engines[member].Held = append(r.engines[member].Held, manage.Held{
				Message: &message.Message{Body: []byte{0xff, byte(at)}, TimestampMs: int64(100 - at)}, Letter: &deadletter.Letter{TimeMs: int64(at)},
			})
		}
		fetch := func(page manage.Page) (manage.List[manage.Held], error) {
			return r.DeadLetters(t.Context(), manage.Selection{}, page)
		}
		for limit := 1; limit < 11; limit++ {
			r.engines[2].Sparse = limit%2 == 0
			want(t, pages(t, manage.Page{Limit: limit}, fetch, func(h manage.Held) string { return fmt.Sprintf("%x@%d", h.Message.Body, *h.Member) }),
				"[ff00@1 ff01@1 ff02@1 ff03@0 ff04@2 ff05@0 ff06@1 ff07@2 ff08@2]")
		}
		for _, cursor := range []string{"x", "3=1", "-1=1", "%", "&"} {
			if _, err := fetch(manage.Page{Cursor: cursor, Limit: 1}); !errors.Is(err, manage.ErrInvalid) {
				t.Errorf("the cursor %q gives %v", cursor, err)
			}
		}
	})
}

func TestAConnectionsIDNamesItsMember(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.engines[0].Connections = []manage.Client{{ID: "connection.1"}, {ID: "session.a"}}
		r.engines[2].Connections = []manage.Client{{ID: "connection.1"}}
		if _, err := r.Disconnect(t.Context(), "connection.1", false); !errors.Is(err, manage.ErrNotFound) {
			t.Errorf("an id without its member gives %v", err)
		}
		_, err := r.Disconnect(t.Context(), "connection.2.1", true)
		want(t, fmt.Sprintln(r.calls(), err), "||Disconnect connection.1 true <nil>\n")
		id := func(c manage.Client) string { return c.ID }
		for limit := 1; limit < 5; limit++ {
			want(t, pages(t, manage.Page{Limit: limit}, r.Clients, id), "[connection.0.1 session.a connection.2.1]")
			want(t, pages(t, manage.Page{Limit: limit, Search: "connection.2.1"}, r.Clients, id), "[connection.2.1]")
		}
	})
}

func TestAnErrorKeepsItsKindAcrossTheWire(t *testing.T) {
	for _, kind := range []error{manage.ErrNotFound, manage.ErrInvalid} {
		inRig(t, func(t *testing.T, r *rig) {
			r.engines[2].Err = fmt.Errorf("%w: so there", kind)
			if _, err := r.Clients(manage.Page{Limit: 1}); !errors.Is(err, kind) || err.Error() != r.engines[2].Err.Error() {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestWhileAMemberIsDown(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.engines[0].isDown, r.engines[1].Count, r.engines[2].Count = true, 1, 2
		_, err := r.Pause(t.Context(), "a", configs.Consumption)
		if want(t, r.calls(), "|Pause a [consumption]|Pause a [consumption]"); !strings.Contains(fmt.Sprint(err), "repeat it for member 0") {
			t.Errorf("a pause gives %v", err)
		}
		if sum, err := r.Replay(t.Context(), manage.Selection{}); sum.Replayed != 3 || err == nil {
			t.Errorf("a replay gives %v, %v", sum, err)
		}
		if _, err := r.Subscriptions(manage.Page{Limit: 1}); err == nil || isCallers(err) {
			t.Errorf("a list gives %v", err)
		}
		if _, err := r.Retained(t.Context(), "", manage.Page{Limit: 1}); err != nil {
			t.Errorf("the retained values give %v", err)
		}
		cluster, err := r.Cluster(t.Context())
		want(t, []any{cluster.Members[0].State, cluster.Members[1], len(cluster.Nodes), len(cluster.Outboxes), err}, "[down {1 b  up } 2 2 <nil>]")
	})
}

func TestARetainedValueIsClearedIfAnyMemberHadIt(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.engines[0].Err, r.engines[1].Err = manage.ErrNotFound, manage.ErrNotFound
		want(t, r.ClearRetained(t.Context(), "a"), "<nil>")
		r.engines[2].Err = manage.ErrNotFound
		want(t, r.ClearRetained(t.Context(), "a"), "not found")
	})
}

func TestACallerThatGoesAwayStopsTheWorkOnEveryMember(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) { // which does not end until all work has
		for i := range r.engines {
			r.engines[i].Work = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := r.Replay(ctx, manage.Selection{}); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() == nil {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheSendersHomeDecidesAnExplanation(t *testing.T) {
	for _, c := range []struct{ outcome, outbox, there, want string }{
		{"accepted", "buffered", "delivered", "[durable.here:x durable.there:delivered]"},
		{"accepted", "buffered", "refuses", "[durable.here:x durable.there:buffered]"},
		{"accepted", "missed", "delivered", "[durable.here:x durable.there:missed]"},
		{"refused", "withheld", "delivered", "[durable.here:x durable.there:withheld]"},
		{"refused", "refuses", "refuses", "[durable.here:x durable.there:refuses]"},
		{"refused", "refuses", "delivered", "[durable.here:x durable.there:withheld outbox:refuses]"},
	} {
		inRig(t, func(t *testing.T, r *rig) {
			home := r.options.Map().OfClient("sender", "")
			other := (home + 1) % 3
			own := rows("durable.here", fmt.Sprint("outbox.", other), "durable.there", fmt.Sprint("outbox.", home))
			r.engines[home].Explanation = manage.Explanation{
				Outcome: c.outcome, Attributes: map[string]manage.Attribute{"max_bytes": {Value: int64(1<<60 + 1)}},
				Subscriptions: []manage.Fate{{Subscription: own[0], Fate: "x"}, {Subscription: own[1], Fate: c.outbox}},
			}
			r.engines[other].Explanation.Subscriptions = []manage.Fate{{Subscription: own[2], Fate: c.there}, {Subscription: own[3], Fate: "x"}}
			x, err := r.Explain(&message.Message{Topic: "t", Publisher: "sender"}, nil)
			var fates []string
			for _, f := range x.Subscriptions {
				fates = append(fates, strings.TrimRight(f.ID, ".012")+":"+f.Fate)
			}
			value, _ := json.Marshal(x.Attributes["max_bytes"].Value)
			want(t, fates, c.want)
			want(t, []any{x.Outcome == c.outcome, string(value), err}, "[true 1152921504606846977 <nil>]")
		})
	}
}

func TestLinksComeFromTheirMembers(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"z", "y", "x", "w"} {
			e := &r.engines[r.options.Map().OfLink(name)]
			r.config.Links = append(r.config.Links, configs.Link{Name: name})
			e.links, e.Backlogs = append(e.links, manage.Link{Name: name}), append(e.Backlogs, rows("link."+name)...)
		}
		var got []string
		for _, link := range r.Links() {
			got = append(got, fmt.Sprint(link.Subscription, "=", link.Backlog))
		}
		want(t, got, "[link.z=1 link.y=1 link.x=1 link.w=1]")
	})
}
