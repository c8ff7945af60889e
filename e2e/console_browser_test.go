package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// consoleBrowser is a headless Chromium, which the scenarios of one test share.
type consoleBrowser struct{ ctx context.Context }

func startBrowser(t *testing.T) consoleBrowser {
	t.Helper()
	need(t, "chromium", "--version")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // a browser that is killed leaves its files behind
		stop()
		stopAllocator()
	})
	opsCheck(t, chromedp.Do(ctx))
	return consoleBrowser{ctx}
}

// consoleTab is a window with storage of its own. Its test fails if it logs anything, or asks for anything from elsewhere.
type consoleTab struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu         sync.Mutex
	requests   []string
	complaints []string
	// excused are words of the complaints that a scenario brings about.
	excused []string
}

// open shows a page of a gateway's console.
func (b consoleBrowser) open(t *testing.T, g *gateway, page string) *consoleTab {
	t.Helper()
	return b.openAt(t, "http://"+g.address("admin")+"/", page)
}

func (b consoleBrowser) openAt(t *testing.T, base, page string) *consoleTab {
	t.Helper()
	tab := &consoleTab{t: t, base: base}
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(tab.observe))
	tab.ctx = ctx
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.body.innerText.slice(0, 3000)`))
			t.Logf("the page was %s", text)
		}
		tab.checkConduct()
		closeTab()
	})
	opsCheck(t, chromedp.Do(ctx)) // the first call's context is that of the tab, so it has no timeout
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	opsCheck(t, err)
	tab.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(base+"#/"+page))
	return tab
}

func (tab *consoleTab) observe(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		tab.requests = append(tab.requests, e.Request.URL+e.Request.URLFragment)
	case *log.EventEntryAdded:
		if e.Entry.Level != log.EntryLevelVerbose {
			tab.complaints = append(tab.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(e.ExceptionDetails) // it came as JSON
		tab.complaints = append(tab.complaints, string(details))
	case *runtime.EventConsoleAPICalled:
		tab.complaints = append(tab.complaints, fmt.Sprint("a call of console.", e.Type))
	}
}

func (tab *consoleTab) checkConduct() {
	urls := tab.requested()
	if len(urls) == 0 {
		tab.t.Error("no request was seen")
	}
	for _, url := range urls {
		if !strings.HasPrefix(url, tab.base) {
			tab.t.Errorf("the page asked for %s", url)
		}
	}
	tab.mu.Lock()
	defer tab.mu.Unlock()
	for _, complaint := range tab.complaints {
		if !slices.ContainsFunc(tab.excused, func(words string) bool { return strings.Contains(complaint, words) }) {
			tab.t.Errorf("the browser complains: %.600s", complaint)
		}
	}
}

func (tab *consoleTab) requested() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

func (tab *consoleTab) excuse(words ...string) { tab.excused = append(tab.excused, words...) }

func (tab *consoleTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	opsCheck(tab.t, chromedp.Do(ctx, steps...))
}

func consoleEval[T any](tab *consoleTab, script string) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		tab.t.Fatalf("%.300s: %v", script, err)
	}
	return value
}

// until waits for an expression to be true.
func (tab *consoleTab) until(expression string) {
	tab.t.Helper()
	eventually(tab.t, expression, func() bool { return consoleEval[bool](tab, "Boolean("+expression+")") })
}

// consoleFind is an expression for the first visible element that a selector matches and that has some text.
func consoleFind(selector, text string) string {
	arguments, _ := json.Marshal([]string{selector, text}) // strings always can be
	return fmt.Sprintf(`((s, t) => [...document.querySelectorAll(s)].find(e => e.checkVisibility() && e.textContent.includes(t)))(...%s)`, arguments)
}

func (tab *consoleTab) see(selector string, texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.until(consoleFind(selector, text))
	}
}

func (tab *consoleTab) seeNo(selector, text string) {
	tab.t.Helper()
	tab.until("!" + consoleFind(selector, text))
}

// seeRows waits for a list to be loaded, and to have some number of rows.
func (tab *consoleTab) seeRows(count int) {
	tab.t.Helper()
	tab.until(fmt.Sprintf(`document.querySelector('.list:not([aria-busy])')?.querySelectorAll('tbody tr').length === %d`, count))
}

func (tab *consoleTab) seeFocusOn(selector, text string) {
	tab.t.Helper()
	tab.until("document.activeElement === " + consoleFind(selector, text))
}

// click uses the mouse, once the element is enabled and nothing covers it.
func (tab *consoleTab) click(selector, text string) {
	tab.t.Helper()
	var point []float64
	eventually(tab.t, fmt.Sprintf("%s with %q can be clicked", selector, text), func() bool {
		point = consoleEval[[]float64](tab, `(e => {
			if (!e || e.disabled || e.closest('[aria-busy]')) return [];
			e.scrollIntoView({block: 'center'});
			const box = e.getBoundingClientRect(), point = [box.x + box.width / 2, box.y + box.height / 2];
			return e.contains(document.elementFromPoint(...point)) ? point : [];
		})(`+consoleFind(selector, text)+`)`)
		return len(point) == 2
	})
	tab.do(chromedp.MouseClickXY(point[0], point[1]))
}

func (tab *consoleTab) press(keys string) {
	tab.t.Helper()
	tab.do(chromedp.KeyEvent(keys))
}

// fill types over what a text box holds.
func (tab *consoleTab) fill(selector, text string) {
	tab.t.Helper()
	tab.click(selector, "")
	consoleEval[bool](tab, `(document.activeElement.select(), true)`)
	tab.press(text)
}

// visit follows the navigation to a page.
func (tab *consoleTab) visit(title string) {
	tab.t.Helper()
	if consoleEval[bool](tab, `document.querySelector('.menu')?.checkVisibility() ?? false`) {
		tab.click(".menu", "")
	}
	tab.click(".side nav a", title)
	tab.see("h1", title)
}

// confirm checks what a confirmation says, and gives it.
func (tab *consoleTab) confirm(verb string, texts ...string) {
	tab.t.Helper()
	tab.see("dialog.confirm", texts...)
	tab.click("dialog.confirm button", verb)
	tab.seeNo("dialog", "")
}

func (tab *consoleTab) preferScheme(scheme string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	opsCheck(tab.t, err)
}

// audit checks what the page shows now, by js/audit.js.
func (tab *consoleTab) audit() {
	tab.t.Helper()
	script, err := os.ReadFile("js/audit.js")
	opsCheck(tab.t, err)
	if faults := consoleEval[[]string](tab, string(script)); len(faults) > 0 {
		tab.t.Errorf("on %.60s: %q", consoleEval[string](tab, "location.hash"), slices.Compact(faults))
	}
}
