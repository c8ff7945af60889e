package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func consoleSignsIn(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "admin: {token: hush-all, read_token: hush-read}")
	mqttConnect(t, g, mqttHello{}).publish(mqttMessage{topic: "kept", qos: 1, retain: true, body: "1"})
	tab := browser.open(t, g, "retained")
	tab.excuse("status of 401")
	tab.seeFocusOn("#token", "")
	tab.press("hush-wrong" + kb.Enter)
	tab.see(".notice", "That token is wrong")
	tab.audit()

	tab.press("hush-read" + kb.Enter)
	tab.see(".side", "Read-only")
	tab.see("tbody button:disabled", "Clear")
	tab.do(chromedp.Reload())
	tab.see("tbody button:disabled", "Clear")
	tab.click("button", "Sign out")
	tab.seeFocusOn("#token", "")
	tab.until(`sessionStorage.length === 0`)

	tab.press("hush-all" + kb.Enter)
	tab.click("tbody button", "Clear")
	tab.confirm("Clear", "kept")
	tab.see(".empty", "No retained messages")
	tab.visit("Live trace")
	tab.see(".tools", "Tracing")
	kept := consoleEval[string](tab, `location.href + document.cookie + JSON.stringify(localStorage) + document.body.outerHTML`)
	if all := kept + strings.Join(tab.requested(), " "); strings.Contains(all, "hush") {
		t.Errorf("a token is in %s", all)
	}

	g.reload("admin: {token: another}")
	tab.see(".login", "no longer takes your token")
}

// tabTo presses Tab until the focus is on an element, and checks that it can be seen there.
func (tab *consoleTab) tabTo(selector, text string) {
	tab.t.Helper()
	tab.see(selector, text)
	for presses := 0; !consoleEval[bool](tab, "document.activeElement === "+consoleFind(selector, text)); presses++ {
		if presses == 40 {
			tab.t.Fatalf("Tab does not reach %s with %q", selector, text)
		}
		tab.press(kb.Tab)
	}
	tab.until(`getComputedStyle(document.activeElement).outlineStyle === 'solid'`)
}

func consoleWorksByKeyboard(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "")
	sender := stompConnect(t, g)
	sender.send("/queue/jobs", "one")
	sender.send("/queue/other", "two")
	tab := browser.open(t, g, "")
	tab.see("h1", "Overview")
	tab.press(kb.Tab)
	tab.seeFocusOn(".skip", "Skip")
	tab.press(kb.Enter + kb.Tab)
	tab.seeFocusOn(".finder input", "")

	tab.tabTo(".station", "jobs")
	tab.press(kb.Enter)
	tab.see("h1", "Queues")
	tab.seeFocusOn("main", "")
	tab.press("/")
	tab.seeFocusOn("[name=search]", "")
	tab.tabTo("tbody a", "jobs")
	tab.press(kb.Enter)
	tab.tabTo("button", "Purge")
	sender.send("/queue/jobs", "three")
	tab.see("main", "2 of 100,000")
	tab.seeFocusOn("button", "Purge")

	for _, refusal := range []string{kb.Escape, kb.Enter} {
		tab.press(kb.Enter)
		tab.seeFocusOn("dialog button", "Cancel")
		tab.press(refusal)
		tab.seeFocusOn("main button", "Purge")
	}
	g.admin(t).holds("/queues/jobs", "one", "three")
	tab.press(kb.Enter)
	tab.tabTo("dialog button", "Purge")
	tab.press(kb.Enter)
	tab.see(".toast", "Purged 2 messages.")
	g.admin(t).holds("/queues/other", "two")

	isDark := func(want bool) {
		t.Helper()
		tab.until(fmt.Sprintf(`parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)) < 128 === %t`, want))
	}
	tab.preferScheme("dark")
	isDark(true)
	tab.do(chromedp.Reload())
	tab.tabTo("[aria-label='Light theme']", "")
	tab.press(" ")
	isDark(false)
	tab.do(chromedp.Reload())
	tab.see("[aria-label='Light theme'][aria-pressed=true]", "")
	isDark(false)
}
