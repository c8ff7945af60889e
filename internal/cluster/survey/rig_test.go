package survey

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"pontoon/configs"
	"pontoon/internal/admin/admintest"
	"pontoon/internal/cluster/lease"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/label"
	"pontoon/internal/manage"
)

// engine lists and finds its backlogs, which are in order, as a real one does.
type engine struct {
	admintest.Engine
	isDown bool
	links  []manage.Link
}

func (e *engine) Subscriptions(page manage.Page) (list manage.List[manage.Subscription], err error) {
	for _, row := range e.Backlogs {
		if row.ID >= page.Cursor && len(list.Items) == page.Limit {
			list.Next = row.ID
			break
		} else if row.ID >= page.Cursor {
			list.Items = append(list.Items, row)
		}
	}
	return list, e.Err
}

func (e *engine) Subscription(ref manage.Ref) (manage.Subscription, error) {
	if i := slices.IndexFunc(e.Backlogs, func(row manage.Subscription) bool { return label.Names(row.ID, ref.ID) }); i >= 0 {
		return e.Backlogs[i], nil
	}
	return manage.Subscription{}, manage.ErrNotFound
}

func (e *engine) Outboxes() ([]manage.Outbox, error) { return []manage.Outbox{{Messages: 1}}, nil }
func (e *engine) Serves() error                      { return nil }
func (e *engine) Flush(context.Context) error        { return nil }

func (e *engine) member() Member {
	return Member{Engine: e, Links: func() []manage.Link { return e.links }}
}

// rig has three members. The first is on the node that is asked, and the others are over a wire.
type rig struct {
	*Survey
	config  configs.Config
	engines [3]engine
}

func inRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{config: configs.Config{Cluster: configs.Cluster{Name: "plant", Members: 3}}}
		var serving sync.WaitGroup
		defer serving.Wait()
		r.Survey = New(Options{
			Node: "a", Map: func() *placement.Map { return placement.New(&r.config) },
			View: func() lease.View {
				return lease.View{Holders: []int{0, 1, 1}, Nodes: []lease.NodeView{{Name: "a", Self: true, Members: []int{0}}, {Name: "b", Members: []int{1, 2}}}}
			},
			Local: func(member int) (Member, bool) { return r.engines[0].member(), member == 0 && !r.engines[0].isDown },
			Dial: func(_ context.Context, member int) (net.Conn, error) {
				if r.engines[member].isDown {
					return nil, errors.New("nobody listens")
				}
				near, far := net.Pipe()
				serving.Go(func() { Serve(far, r.engines[member].member()) })
				return near, nil
			},
		})
		defer r.Close()
		test(t, r)
	})
}

func (r *rig) calls() string {
	return fmt.Sprintf("%s|%s|%s", r.engines[0].Calls(), r.engines[1].Calls(), r.engines[2].Calls())
}

// pages joins all the pages of a list.
func pages[T any](t *testing.T, page manage.Page, fetch func(manage.Page) (manage.List[T], error), show func(T) string) (all []string) {
	t.Helper()
	for {
		list, err := fetch(page)
		if err != nil || len(list.Items) > page.Limit {
			t.Fatalf("got %d items for a limit of %d, and %v", len(list.Items), page.Limit, err)
		}
		for _, item := range list.Items {
			all = append(all, show(item))
		}
		if page.Cursor = list.Next; list.Next == "" {
			return all
		}
	}
}

func want(t *testing.T, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("got  %v\nwant %s", got, text)
	}
}

func where(member *int) string {
	if member == nil {
		return "*"
	}
	return fmt.Sprint(*member)
}
