package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func consoleShowsHostileText(t *testing.T, browser consoleBrowser) {
	const (
		markup = `<img src=x onerror=alert(1)><marquee>"'&amp;`
		shown  = markup + "[U+202E]"
	)
	name := markup + "\u202e" + strings.Repeat("W", 120)
	topic := name + "/" + strings.Repeat("W", 600)
	g := startGateway(t, fmt.Sprintf(`
topics: [{topic: "#", max_messages: 1}]
links: [{name: far, url: "stomp://%s", out: [{from: far, to: /topic/far}]}]`, startGateway(t, "").address("stomp")))
	mqttLeaveSubscribed(t, g, mqttLasting(5, name), topic, 1)
	device := mqttConnect(t, g, mqttHello{id: name + "2"})
	message := mqttMessage{topic: topic, qos: 1, retain: true, body: name + "\x1b[2J\r</pre><script>alert(1)</script>", properties: mqttProperties{mqttUserProperty(name, name)}}
	device.publish(message)
	device.publish(message) // a dead letter
	device.send("$queue/"+name, 1, name)
	order, err := json.Marshal(object{"destination": topic, "what": "consumption"})
	opsCheck(t, err)
	g.admin(t).post("/pause", string(order))

	tab := browser.open(t, g, "")
	// Each view is checked wide and light, and then narrow and dark.
	check := func(selector string, texts ...string) {
		t.Helper()
		tab.see(selector, texts...)
		tab.seeNo("[aria-busy]", "")
		tab.audit()
		tab.do(chromedp.EmulateViewport(390, 800))
		tab.preferScheme("dark")
		tab.seeNo(".picture", "")
		tab.audit()
		tab.do(chromedp.EmulateViewport(1280, 900))
		tab.preferScheme("light")
	}
	checkDialog := func(opener, text string, texts ...string) {
		t.Helper()
		tab.click(opener, text)
		check("dialog", texts...)
		tab.press(kb.Escape)
		tab.seeNo("dialog", "")
	}
	body := "[U+001B][2J[U+000D]</pre><script>alert(1)</script>"

	tab.see(".station", shown)
	check(".attention", shown)
	checkDialog(".attention button", "Delete", markup[:20])
	for _, title := range []string{"Clients", "Retained", "Dead letters"} {
		tab.visit(title)
		check("tbody", shown)
		checkDialog(".opener", shown, shown)
	}
	tab.click(".opener", shown)
	tab.click("dialog button", "Text")
	check("dialog pre", shown, body)
	tab.press(kb.Escape)
	for _, title := range []string{"Queues", "Subscriptions"} {
		tab.visit(title)
		check("tbody", shown)
		tab.click("tbody a", shown)
		check("h1, .opener", shown)
		checkDialog(".opener", shown, shown)
	}
	tab.click("main a", "Trace")
	tab.see(".tools", "Tracing")
	device.publish(message)
	check("tbody", shown)
	tab.click(".opener", shown)
	tab.click("dialog button", "Text")
	check("dialog", shown, body)
	tab.click("dialog a", "Explain")
	check("tbody", shown)
	tab.click("main a", "Publish a test")
	check(".views", shown)
	for title, text := range map[string]string{"Pauses": shown, "Links": "far", "Cluster": "up"} {
		tab.visit(title)
		check("tbody", text)
	}

	tab.excuse("TrustedHTML")
	mqttEqual(t, "parsing markup", consoleEval[string](tab, `try { document.body.innerHTML = '<b>'; 'allowed' } catch (e) { e.name }`), "TypeError")
}

func consoleActsOnOddNames(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "")
	admin := g.admin(t)
	device := mqttConnect(t, g, mqttHello{})
	topics := []string{"a/../b", "b", "a/ /b", "a/%2F?x=1&y", "/topic/b"}
	for _, topic := range topics {
		device.publish(mqttMessage{topic: topic, qos: 1, retain: true, body: "1"})
	}
	row := func(key string) string { return fmt.Sprintf("tr[data-key=%q] ", key) }
	tab := browser.open(t, g, "retained")
	for _, topic := range slices.DeleteFunc(topics, func(topic string) bool { return topic == "b" }) {
		tab.click(row(topic)+"button", "Clear")
		tab.confirm("Clear", topic)
		tab.seeNo(row(topic), "")
	}
	wantList(t, "the retained topics", column(admin.list("/retained"), "topic"), "b")

	const odd = "../x/+/#?.."
	mqttLeaveSubscribed(t, g, mqttLasting(5, "x"), "/topic/a/#", 1)
	client := mqttConnect(t, g, mqttLasting(5, odd))
	client.subscribe("/topic/a/#", 1)
	client.subscribe("a/+", 1)
	tab.visit("Clients")
	tab.fill("[name=search]", "/+/#")
	tab.seeRows(1)
	tab.click("tbody button", "Disconnect")
	tab.confirm("Disconnect", odd, "kept")
	client.dismissed(0x98, "")

	tab.click(".opener", odd)
	tab.click("dialog a", "Subscriptions")
	tab.see("h1", "Subscriptions")
	tab.seeRows(2)
	tab.fill("[name=search]", "a/+")
	tab.seeRows(1)
	tab.click("tbody a", odd)
	tab.excuse("status of 404") // the page may ask once more for what it has deleted
	tab.click("button", "Delete")
	tab.confirm("Delete", odd+" on a/+")
	tab.see("h1", "Subscriptions")
	wantList(t, "the filters", column(admin.list("/subscriptions"), "filter"), "/topic/a/#", "/topic/a/#")

	tab.click("tbody a", odd)
	tab.click(".page-head a", "Pause")
	tab.click("form button", "Pause")
	tab.confirm("Pause", "Delivery stops")
	tab.seeRows(1)
	wantList(t, "the pauses", column(admin.list("/pauses"), "destination"), "/topic//topic/a/#")
	tab.click("tbody button", "Resume")
	tab.see(".empty", "Nothing is paused")

	tab.visit("Clients")
	tab.fill("[name=search]", "..")
	tab.seeRows(1)
	tab.click("tbody button", "Delete session")
	tab.confirm("Delete", odd, "1 subscription")
	tab.seeRows(0)
	wantList(t, "the subscribers", column(admin.list("/subscriptions"), "client_id"), "x")
}
