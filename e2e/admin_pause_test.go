package e2e

import "testing"

func TestAnOperatorPausesAndResumesAQueueThroughACrash(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: orders, aliases: jms/Orders}]")
	admin := g.admin(t)
	admin.run("pause /queue/orders", 1, "say what to pause")
	admin.run("pause /queue/orders delivery", 1, `"delivery" is not`)
	admin.run("pause a/#/b production", 1)
	admin.run("pause /queue/jms/Orders consumption", 0, "paused consumption")
	g.logged(t, "an operator made a change", "action:pause", "what:[consumption]")
	stompConnect(t, g).send("/queue/orders", "kept", "persistent:true")
	admin.run("pause $queue/orders --what production", 0, "/queue/orders: paused production, consumption")

	g.crash()
	admin.row("pause", "/queue/orders production,consumption")
	admin.run("explain /queue/orders", 0, `["production","consumption"]`, "operator", `["jms/Orders"]`, "outcome: refused")
	consumer := stompConnect(t, g).subscribe("s", "/queue/orders")
	consumer.quiet()
	admin.run("resume /queue/orders --what=", 1, `"" is not`)
	admin.run("resume /queue/orders consumption", 0, "paused production")
	consumer.message("kept")
	admin.run("resume /queue/orders", 0, "nothing is paused")
	wantList(t, "the pauses", column(admin.list("/pauses"), "destination"))
}

func TestTheAPILiftsAPauseOfTheConfiguration(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: plant, paused: production}]")
	admin := g.admin(t)
	admin.post("/explain", `{"topic": "plant/1"}`).has(t, "outcome:refused")
	admin.post("/resume", `{"destination": "/topic/plant"}`).has(t, "paused:[]")
	admin.post("/explain", `{"topic": "plant/1"}`).has(t, "outcome:accepted")
	admin.post("/pause", `{"destination": "plant/1", "what": "consumption"}`).has(t, "destination:/topic/plant/1", "paused:[consumption]")
}
