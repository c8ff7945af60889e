package e2e

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestConsole(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, scenario := range map[string]func(*testing.T, consoleBrowser){
		"FindsWhatBlocksATopicAndFixesIt":       consoleFixesABlockedTopic,
		"ReplaysAndPurgesDeadLetters":           consoleReplaysDeadLetters,
		"TracesEachSubscribersCopy":             consoleTraces,
		"PreviewsAndPublishes":                  consolePublishes,
		"PublishesAsAUserThatPoliciesAllow":     consolePublishesAsAUser,
		"ActsOnExactlyWhatIsNamed":              consoleActsOnOddNames,
		"AsksForATokenAndHonoursAReadOnlyOne":   consoleSignsIn,
		"WorksByKeyboard":                       consoleWorksByKeyboard,
		"ShowsHostileTextAsTextOnEveryPage":     consoleShowsHostileText,
		"PagesAndSearchesWhateverOrderAnswered": consolePagesAndSearches,
		"OutlastsARestart":                      consoleOutlastsARestart,
		"ComputesRatesAndBoundsWhatItKeeps":     consoleComputes,
	} {
		t.Run(name, func(t *testing.T) { scenario(t, browser) })
	}
}

func consoleFixesABlockedTopic(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, `
topics: [{topic: alarms/#, max_messages: 3, usedlq: false}]
subscriptions: [{client_id: pager, topic: alarms/#}]`)
	tab := browser.open(t, g, "")
	tab.see(".attention", "Nothing needs attention")
	device := mqttConnect(t, g, mqttHello{id: "boiler"})
	device.send("alarms/fire", 1, "first", "second", "third")
	mqttWantReason(t, device.tryPublish(mqttMessage{topic: "alarms/fire", qos: 1, body: "refused"}), 0x97, "pager")

	tab.see(".attention li.critical h3", "pager", "blocks alarms/#")
	tab.see(".station.critical", "alarms")
	tab.fill(".finder input", "alarms/fire"+kb.Enter)
	tab.see(".notice", "It would be refused")
	tab.click("tbody a", "pager")
	tab.see("main", "3 of 3", "first", "third")
	tab.visit("Overview")

	tab.click(".attention button", "Purge 3 messages")
	tab.click("dialog button", "Cancel")
	tab.seeNo("dialog", "")
	tab.click(".attention button", "Purge 3 messages")
	tab.confirm("Purge", "pager")
	tab.see(".toast", "Purged 3 messages.") // so the one that was cancelled took none
	tab.see(".attention", "Nothing needs attention")
	device.send("alarms/fire", 1, "accepted")
	admin := g.admin(t)
	admin.holds(admin.subscription("alarms/#"), "accepted")
}

func consoleReplaysDeadLetters(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "")
	const order = `{"id":12345678901234567890,"note":"a, {b}: \"c\"","none":[]}`
	worker := stompConnect(t, g).subscribe("1", "/queue/orders", "ack:client-individual")
	other := stompConnect(t, g).subscribe("1", "/queue/other", "ack:client-individual")
	sender := stompConnect(t, g)
	for _, body := range []string{order, "second", "third", "fourth"} {
		sender.send("/queue/orders", body)
		worker.answer("NACK", worker.message(body), "requeue:false")
	}
	sender.send("/queue/other", "elsewhere")
	other.answer("NACK", other.message("elsewhere"), "requeue:false")

	tab := browser.open(t, g, "")
	tab.see(".attention h3", "5 messages")
	tab.click(".attention a", "Inspect")
	tab.seeRows(5)
	tab.fill("[name=topic]", "/queue/orders")
	tab.seeRows(4)
	tab.click("tbody .opener", "orders")
	tab.see("dialog", "rejected", "queue.orders")
	tab.see("dialog pre", "{\n  \"id\": 12345678901234567890,\n  \"note\": \"a, {b}: \\\"c\\\"\",\n  \"none\": []\n}")
	tab.click("dialog button", "Hex")
	tab.see("dialog pre", "0000  7b 22 69 64")
	tab.click("dialog button", "Replay")
	tab.see(".toast", "Replayed 1 dead letter.")
	worker.answer("ACK", worker.message(order))

	tab.seeRows(3)
	tab.click("tbody tr:nth-child(2) input", "")
	tab.click("button", "Replay selected")
	worker.answer("ACK", worker.message("third"))
	tab.seeRows(2)
	tab.click("button", "Purge all matching")
	tab.confirm("Purge", "topic /queue/orders", "lost for good")
	tab.see(".empty", "No dead letters match")
	g.admin(t).holds("/queues/DLQ", "elsewhere")
}

func consoleTraces(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, `subscriptions: [{client_id: archive, topic: plant/#}]`)
	app := stompConnect(t, g, "client-id:erp").subscribe("1", "/topic/plant/#", "ack:client-individual", "activemq.subscriptionName:all")
	device := mqttConnect(t, g, mqttHello{id: "boiler"})
	tab := browser.open(t, g, "trace?filter=plant/%2B/temp")
	tab.see(".tools", "Tracing")

	device.send("plant/1/pressure", 1, "unwatched")
	device.send("plant/1/temp", 1, "first")
	app.answer("ACK", app.message("unwatched"))
	first := app.message("first")
	tab.see(".fates li", "bufferedarchive", "deliverederp")
	tab.seeRows(1)

	tab.click("button", "Pause")
	device.send("plant/2/temp", 1, "second")
	app.answer("ACK", first)
	tab.see(".fates li", "acknowledgederp")
	tab.see(".tools", "2 messages")
	tab.seeRows(1)
	tab.click("button", "Resume")
	tab.seeRows(2)

	app.answer("NACK", app.message("second"), "requeue:false")
	tab.see(".fates li", "dead letterederp")
	tab.click(".check", "Only problems")
	tab.seeRows(1)
	tab.click(".opener", "plant/2/temp")
	tab.see("dialog", "boiler", "delivered", "dead lettered", "second")
	tab.press(kb.Escape)

	tab.excuse("status of 400")
	tab.fill("[name=filter]", "a/#/b"+kb.Enter)
	tab.see(".notice", "not valid")
}

func consolePublishes(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, "")
	app := stompConnect(t, g, "client-id:erp").subscribe("1", "/topic/plant/#")
	tab := browser.open(t, g, "publish")
	tab.fill("[name=topic]", "plant/1"+kb.Enter)
	tab.fill("[name=headers]", "unit")
	tab.see(".notice", "not written as name: value")
	tab.press(": boiler")
	tab.fill("[name=body]", "21")
	tab.see(".views h2", "MQTT 3.1.1", "MQTT 5", "STOMP 1.2", "JMS")
	tab.see(".views .fields div", "destination/topic/plant/1", "unitboiler")
	tab.see(".views pre", "21")
	tab.see(".notice", "Not sent yet")
	app.quiet()

	tab.click("form button", "Publish")
	tab.see(".notice", "Published at", "1 of 1")
	app.message("21", "unit:boiler")
	tab.click(".views button", "Hex")
	tab.see(".views pre", "32 31")
	tab.click(".check", "Retain")
	tab.click("form button", "Publish")
	tab.confirm("Publish", "replaced")
	app.message("21")
	app.quiet()
	wantList(t, "the retained topics", column(g.admin(t).list("/retained"), "topic"), "plant/1")
}

func consolePublishesAsAUser(t *testing.T, browser consoleBrowser) {
	g := startGateway(t, `
subscriptions: [{client_id: erp, topic: plant/#}]
policies: {messaging: [{name: ann, match: {user: ann}, topic: plant/#, allow: [publish]}]}`)
	tab := browser.open(t, g, "publish?topic=plant/1")
	tab.see(".notice", "It would be refused")
	tab.click("summary", "Sender")
	tab.fill("[name=user]", "ann")
	tab.fill("[name=body]", "from ann")
	tab.see(".notice", "It would be accepted")
	tab.click("form button", "Publish")
	tab.see(".notice", "Published at")
	admin := g.admin(t)
	admin.holds(admin.subscription("plant/#"), "from ann")
}
