package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

// consoleProxy serves a console under a path, and at one address through restarts. meddle answers the requests for which it returns true.
func consoleProxy(t *testing.T, address func() string, meddle func(http.ResponseWriter, *http.Request) bool) string {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: address()})
			r.Out.Host = r.In.Host
		},
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := httptest.NewServer(http.StripPrefix("/gateway", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !meddle(w, r) {
			proxy.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(server.Close)
	return server.URL + "/gateway/"
}

func consolePagesAndSearches(t *testing.T, browser consoleBrowser) {
	var config strings.Builder
	config.WriteString("subscriptions:\n")
	for i := range 120 {
		fmt.Fprintf(&config, "  - {client_id: meter-%03d, topic: t}\n", i)
	}
	g := startGateway(t, config.String())
	address := g.address("admin")
	var isHeld, isAbandoned atomic.Bool
	tab := browser.openAt(t, consoleProxy(t, func() string { return address }, func(w http.ResponseWriter, r *http.Request) bool {
		query := r.URL.Query()
		if query.Get("search") == "meter-0" {
			isHeld.Store(true)
			<-r.Context().Done()
			isAbandoned.Store(true)
			return true
		}
		// Each page of 50 begins with an empty one, and then a short one.
		if cursor, isSecond := strings.CutPrefix(query.Get("cursor"), "!"); isSecond {
			query.Set("cursor", cursor)
			query.Set("limit", "7")
			r.URL.RawQuery = query.Encode()
		} else if query.Get("limit") == "50" {
			_ = json.NewEncoder(w).Encode(object{"items": []object{}, "next": "!" + cursor})
			return true
		}
		return false
	}), "subscriptions")

	seen := map[string]bool{}
	for _, rows := range []string{"Rows 1 to 50, and more", "Rows 51 to 100, and more", "Rows 101 to 120"} {
		tab.see(".pager", rows)
		for _, key := range consoleEval[[]string](tab, `[...document.querySelectorAll('tbody tr')].map(row => row.dataset.key)`) {
			seen[key] = true
		}
		tab.click(".pager button", "Next")
	}
	mqttEqual(t, "the rows seen", len(seen), 120)
	tab.do(chromedp.Reload())
	tab.seeRows(20)
	tab.click(".pager button", "Previous")
	tab.see(".pager", "Rows 51 to 100")
	tab.back()
	tab.seeRows(20)

	tab.fill("[name=search]", "meter-0")
	eventually(t, "the first search is under way", isHeld.Load)
	tab.press("42")
	tab.seeRows(1)
	eventually(t, "the first search is abandoned", isAbandoned.Load)
	tab.click("tbody a", "meter-042")
	tab.see("h1", "meter-042")
	tab.back()
	tab.until(`document.querySelector('[name=search]')?.value === 'meter-042'`)
	tab.seeRows(1)
}

func (tab *consoleTab) back() {
	tab.t.Helper()
	consoleEval[bool](tab, `new Promise(done => { addEventListener('hashchange', () => done(true), {once: true}); history.back() })`)
}

func consoleOutlastsARestart(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "")
	var address atomic.Value
	address.Store(g.address("admin"))
	var isRecovering atomic.Bool
	isRecovering.Store(true)
	tab := browser.openAt(t, consoleProxy(t, func() string { return address.Load().(string) }, func(w http.ResponseWriter, r *http.Request) bool {
		refuses := isRecovering.Load() && strings.HasPrefix(r.URL.Path, "/api/")
		if refuses {
			http.Error(w, `{"error": "the gateway is recovering its store"}`, http.StatusServiceUnavailable)
		}
		return refuses
	}), "")
	tab.excuse("Failed to load resource")
	tab.see(".banner", "recovering its store")
	tab.see("main", "Waiting for the gateway")
	isRecovering.Store(false)
	tab.see(".flow", "No message has passed yet")
	tab.audit()

	tab.visit("Live trace")
	tab.see(".tools", "Tracing")
	address.Store("") // its port may soon be another's
	g.kill()
	tab.see(".banner", "does not answer", "What it shows is from")
	tab.see("tr.gap", "Events may be missing")
	g.start()
	address.Store(g.address("admin"))
	tab.seeNo(".banner .notice", "")
	tab.see(".tools", "Tracing")
	mqttConnect(t, g, mqttHello{}).send("again", 0, "back")
	tab.see("tbody tr", "reached nobody")
	tab.visit("Overview")
	tab.see(".station", "again")
	tab.audit()
}

func consoleComputes(t *testing.T, browser consoleBrowser) {
	tab := browser.open(t, startGateway(t, ""), "cluster")
	const setUp = `
		const {sampleOf, percentile} = await import('./console/rates.js'), {layOut} = await import('./console/flow-layout.js'), {Journeys} = await import('./console/journeys.js');
		const real = await (await fetch('api/v1/overview')).json();
		const at = (seconds, direct, buckets, epoch = 'e') => ({...real, epoch, time: new Date(seconds * 1000).toISOString(),
			listeners: ['a', 'b'].map(name => ({name, protocol: 'mqtt', received: {direct, guaranteed: 0}, sent: {direct: 0, guaranteed: 0}})),
			commits: {bounds_seconds: [1, 2], buckets}});
		const flows = Array.from({length: 30}, (_, i) => ({from: {kind: 'listener', name: 'a'}, to: {kind: 'topic', name: 't' + i}}));
		const rates = Object.fromEntries(flows.map((f, i) => [JSON.stringify(['listener', 'a', 'topic', f.to.name]), i]));
		const journeys = new Journeys();
		for (let i = 0; i < 6000; i++) journeys.add({type: 'message', message_id: 'm' + i, outcome: 'accepted', subscriptions: [{id: 's', fate: 'buffered'}]});
		for (const message_id of ['m0', 'm2000']) journeys.add({type: 'step', message_id, id: 's', fate: 'expired'});
		for (const skipped of [3, 4]) journeys.add({type: 'gap', skipped, reason: 'too fast'});`
	for _, c := range []struct{ what, expression, want string }{
		{"a rate sums the listeners of a protocol", `sampleOf(at(0, 10, [0, 0, 0]), at(2, 40, [0, 0, 0])).received['mqtt direct']`, `30`},
		{"a new epoch has no rates", `sampleOf(at(0, 10, [0, 0, 0]), at(2, 40, [0, 0, 0], 'f')).received`, `{}`},
		{"a long silence has no rates", `sampleOf(at(0, 10, [0, 0, 0]), at(60, 40, [0, 0, 0])).received`, `{}`},
		{"percentiles are of the new commits", `sampleOf(at(0, 0, [1000, 0, 0]), at(2, 0, [1000, 100, 0])).latency`, `{"p50":1.5,"p90":1.9,"p99":1.99}`},
		{"no commits have no latency", `sampleOf(at(0, 0, [5, 0, 0]), at(2, 0, [5, 0, 0])).latency`, `{}`},
		{"the last bucket has no upper bound", `percentile([1, 0, 9], [1, 2], 0.5)`, `2`},
		{
			"a column keeps the troubled and the busiest, and sums the rest",
			`layOut({flows, listeners: []}, rates, rates, 3, s => s.name === 't1').columns[1].map(b => [b.name, b.folded, b.rateIn])`,
			`[["t1",0,1],["t29",0,29],["",28,405]]`,
		},
		{"a trace keeps few rows, and joins gaps", `[journeys.latest.length, journeys.latest[0].gap.skipped, journeys.latest[1].message.message_id]`, `[100,7,"m5999"]`},
		{"a late setback is a problem, unless it is too late", `journeys.problems.map(e => e.message?.message_id ?? 'gap')`, `["gap","m2000"]`},
	} {
		mqttEqual(t, c.what, consoleEval[string](tab, "(async () => {"+setUp+"return JSON.stringify("+c.expression+")})()"), c.want)
	}
}
