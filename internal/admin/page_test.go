package admin_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"pontoon/internal/manage"
)

func TestPagesCoverTheList(t *testing.T) {
	for _, parameter := range []string{"cursor", "after", "next"} {
		r := newRig()
		r.engine.Sparse = true
		for n := range 7 {
			r.engine.Connections = append(r.engine.Connections, manage.Client{ID: strconv.Itoa(n)})
		}
		var got []manage.Client
		var page manage.List[manage.Client]
		for _, size := range []int{3, 3, 1} {
			page = decode[manage.List[manage.Client]](t, r.do("GET /clients?limit=3&"+parameter+"="+page.Next), http.StatusOK)
			if got = append(got, page.Items...); len(page.Items) != size {
				t.Errorf("by %s, a page has %d items, want %d", parameter, len(page.Items), size)
			}
		}
		if page.Next != "" || !slices.Equal(got, r.engine.Connections) {
			t.Errorf("by %s, got %v and then %q", parameter, got, page.Next)
		}
	}
}

func TestPageSizes(t *testing.T) {
	for path, want := range map[string]manage.Page{
		"/subscriptions":                {Limit: 1000},
		"/queues?limit=20000":           {Limit: 10_000},
		"/clients?search=a+b&limit=5":   {Limit: 5, Search: "a b"},
		"/dead-letters":                 {Limit: 100},
		"/retained":                     {Limit: 100},
		"/queues/a/messages?limit=1001": {Limit: 1000},
	} {
		r := newRig()
		if r.do("GET " + path); r.engine.LastPage() != want {
			t.Errorf("%s asks for %+v, want %+v", path, r.engine.LastPage(), want)
		}
	}
}
