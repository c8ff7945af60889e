package admin_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/admin"
	"pontoon/internal/manage"
)

type overview struct {
	Epoch         string
	MayChange     bool `json:"may_change"`
	Retained      int
	Store         struct{ Bytes int }
	Backlog       struct{ Messages int }
	Flows         []manage.Flow
	AttentionMore int `json:"attention_more"`
	Attention     []struct {
		Severity, Problem, Title, Detail string
		Fixes                            []struct{ Method, Path string }
	}
}

func overviewOf(t *testing.T, members ...manage.Stats) overview {
	t.Helper()
	r := newRig()
	r.engine.Members = members
	return decode[overview](t, r.do("GET /overview"), http.StatusOK)
}

func troubled(troubles ...manage.Trouble) manage.Stats {
	return manage.Stats{Troubles: troubles, TroubleCounts: map[string]int{manage.Blocking: len(troubles)}}
}

func TestAttentionNamesTheCauseAndOffersOnlyFixesThatWork(t *testing.T) {
	const slowReader = "the session is full, since its connection is not reading (max_direct_bytes)"
	for name, test := range map[string]struct {
		problem, reason string
		row             manage.Subscription
		words           []string
		fixes           string
	}{
		"a declared one cannot be deleted": {
			problem: manage.Blocking, row: manage.Subscription{Name: "alarms", ClientID: "erp", Filter: "plant/#", Durable: true, Declared: true, Buffered: 10},
			words: []string{`The durable subscription "alarms" of "erp" is full and blocks plant/#`, "(max_messages: 10)", "Start its consumer, raise max_messages, or purge it."},
			fixes: "POST /subscriptions/x/purge",
		},
		"a queue blocks what it collects": {
			problem: manage.Blocking, row: manage.Subscription{Kind: "queue", Name: "q", Filter: "$queue/q", Topics: []string{"a", "b"}, Shared: true, Buffered: 1, BufferedBytes: 2048},
			words: []string{`The queue "q" is full and blocks a, b`, "raise max_bytes"}, fixes: "POST /queues/x/purge, DELETE /queues/x",
		},
		"a purge leaves what is in flight": {
			problem: manage.DeadLettering, row: manage.Subscription{Kind: "session", ClientID: "a/b", Durable: true, Consumers: 1, Buffered: 10, InFlight: 10},
			words: []string{"become dead letters", "yet to acknowledge 10 messages"}, fixes: "POST /clients/a%2Fb/disconnect, DELETE /subscriptions/x",
		},
		"a slow reader with no client id": {
			problem: manage.Missing, reason: slowReader, row: manage.Subscription{Filter: "a", Consumers: 1},
			words: []string{"misses messages from a", "raise max_direct_bytes, or disconnect it."}, fixes: "DELETE /subscriptions/x",
		},
		"a client id that would name another's connection": {
			problem: manage.Missing, reason: slowReader, row: manage.Subscription{Kind: "session", ClientID: "connection.1", Durable: true, Consumers: 1},
			fixes: "DELETE /subscriptions/x",
		},
		"a link that is filling": {
			problem: manage.Filling, row: manage.Subscription{Kind: "link", Name: "erp", Durable: true, Declared: true, Buffered: 8},
			words: []string{`The outbox of the link "erp" is 80% full`, "link is connected"}, fixes: "POST /subscriptions/x/purge",
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.row.ID, test.row.MaxMessages, test.row.MaxBytes = "x", 10, 2048
			item := overviewOf(t, troubled(manage.Trouble{Subscription: test.row, Problem: test.problem, Percent: 80, Reason: test.reason})).Attention[0]
			for _, words := range test.words {
				if !strings.Contains(item.Title+item.Detail, words) {
					t.Errorf("want %q in %q: %q", words, item.Title, item.Detail)
				}
			}
			var fixes []string
			for _, fix := range item.Fixes {
				fixes = append(fixes, fix.Method+" "+strings.TrimPrefix(fix.Path, admin.Prefix))
			}
			if got := strings.Join(fixes, ", "); got != test.fixes {
				t.Errorf("the fixes are %s, want %s", got, test.fixes)
			}
		})
	}
}

func TestAttentionHasTheWorstFirstAndCountsTheRest(t *testing.T) {
	var troubles []manage.Trouble
	for i := range manage.MaxTroubles {
		troubles = append(troubles, manage.Trouble{Subscription: manage.Subscription{ID: fmt.Sprint(i)}, Problem: manage.Discarding})
	}
	first, second := troubled(troubles...), troubled(manage.Trouble{Subscription: manage.Subscription{ID: "7"}, Problem: manage.Blocking})
	first.TroubleCounts[manage.Discarding] = 100
	first.Holdings = manage.Holdings{StoreBytes: 99, StoreLimitBytes: 100, MemoryBytes: 85, MemoryLimitBytes: 100, DeadLetters: 1}
	o := overviewOf(t, first, second)
	var got []string
	for _, item := range o.Attention[:5] {
		got = append(got, item.Severity+" "+item.Problem)
	}
	want := []string{"critical store", "critical blocking", "warning memory", "warning dead_letters", "info discarding"}
	if !slices.Equal(got, want) || len(o.Attention) != 50 || o.AttentionMore != 103 {
		t.Errorf("got %q, of %d and %d more", got, len(o.Attention), o.AttentionMore)
	}
}

func TestOverviewSumsMembersAndTellsWhenTotalsMayFall(t *testing.T) {
	flows := []manage.Flow{{From: manage.Station{Kind: "listener", Name: "l"}, To: manage.Station{Kind: "topic", Name: "t"}, Messages: 2}}
	a := manage.Stats{Flows: flows, Holdings: manage.Holdings{Backlog: 1, Retained: 5, StoreBytes: 30, StoreLimitBytes: 100}}
	b := manage.Stats{Member: 1, Flows: flows, Holdings: manage.Holdings{Backlog: 2, Retained: 5, StoreBytes: 40, StoreLimitBytes: 1000}}
	o := overviewOf(t, a, b)
	if o.Backlog.Messages != 3 || o.Retained != 5 || o.Store.Bytes != 30 || len(o.Flows) != 1 || o.Flows[0].Messages != 4 || len(o.Attention) != 0 {
		t.Errorf("got %+v", o)
	}
	moved := b
	moved.Started = time.Unix(1, 0)
	if overviewOf(t, a, b).Epoch != o.Epoch || overviewOf(t, a).Epoch == o.Epoch || overviewOf(t, a, moved).Epoch == o.Epoch {
		t.Error("the epoch must change exactly when a member is silent or has started again")
	}
}

func TestOverviewSaysWhetherItsTokenMayChange(t *testing.T) {
	for token, want := range map[string]bool{"full": true, "read": false} {
		r := newRig()
		r.access = admin.Access{Token: "full", ReadToken: "read"}
		if got := decode[overview](t, r.do("GET /overview", "Authorization: Bearer "+token), http.StatusOK).MayChange; got != want {
			t.Errorf("may_change is %t with the token %s", got, token)
		}
	}
}
