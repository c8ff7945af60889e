package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// run runs an admin command, whose words are separated by spaces.
func (a adminClient) run(command string, status int, phrases ...string) string {
	a.t.Helper()
	return opsRun(a.t, opsPontoon(append(strings.Fields(command), "--admin", "http://"+a.g.address("admin"))...), status, phrases...)
}

// row checks that a command prints a table with a row that starts with some cells.
func (a adminClient) row(command, cells string) {
	a.t.Helper()
	output := a.run(command, 0)
	if !slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.HasPrefix(strings.Join(strings.Fields(line), " ")+" ", cells+" ")
	}) {
		a.t.Fatalf("%s has no row %q:\n%s", command, cells, output)
	}
}

func TestAnOperatorFindsAndUndoesAMissWithTheCommands(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 2}, {topic: plant/strict, usedlq: false}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]`)
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{id: "sensor"})
	c.send("plant/1", 1, "first", "second", "third", "fourth", "fifth")

	admin.row("subs", "durable.erp.alarms erp plant/# yes 0 2 2 yes 0 2 0 0 3")
	admin.row("subs show alarms", "dead_lettered: 3")
	admin.run("subs browse alarms", 0, "first", "second")
	admin.run("explain plant/1", 0, "dead_lettered", "outcome: accepted")
	admin.run("explain plant/strict", 0, "durable.erp.alarms", "refuses", "topics: plant/strict", "outcome: refused")
	admin.run("explain plant/strict --persistent=false", 0, "missed", "outcome: accepted")
	admin.run("explain plant/strict --persistent=false --transport guaranteed", 0, "outcome: refused")
	admin.run("dlq list --reason full", 0, "third", "fourth", "fifth", "durable.erp.alarms")
	ids := column(decodeObject(t, admin.run("dlq list --json --limit 2", 0)).children("items"), "id")
	mqttEqual(t, "the number of dead letters", len(ids), 2)
	admin.run("dlq show "+ids[0], 0, "third", "dlq-reason", "sensor")
	admin.run("dlq replay", 1, "--all")
	admin.run("dlq replay --all", 0, "replayed 0, remaining 3", "max_messages")
	admin.run("subs purge alarms", 0, "purged 2")
	admin.run("dlq purge "+ids[0], 0, "purged 1")
	admin.run("dlq replay --subscription durable.erp.alarms", 0, "replayed 2, remaining 0")
	stompConnect(t, g, "client-id:erp").subscribe("s", "/topic/plant/#", "durable-subscription-name:alarms").messages("fourth", "fifth")
}

func TestTheDLQCommandWorksOnAnErrorQueue(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, error_destination: /queue/errors}]")
	deadReject(t, g, "q", "first", "second", "third")
	deadReject(t, g, "other", "in the dead-letter queue")
	admin := g.admin(t)
	letters := decodeObject(t, admin.run("dlq list --queue errors --reason rejected --json", 0)).children("items")
	wantList(t, "the letters", column(letters, "body"), "first", "second", "third")
	mqttEqual(t, "the API's list", admin.list("/dead-letters?queue=errors&limit=2"), letters)
	admin.run("dlq show --queue errors "+letters[1].text("id"), 0, "second")
	admin.run("dlq purge --queue errors "+letters[1].text("id"), 0, "purged 1")
	admin.run("dlq replay --queue errors", 1)
	admin.run("dlq list --queue none", 1, "none")
	admin.run("dlq replay --queue errors --all", 0, "replayed 2, remaining 0")
	g.crash()
	admin.holds("/queues/q", "first", "third")
	admin.holds("/queues/errors")
	admin.holds("/queues/DLQ", "in the dead-letter queue")
}

func TestSubAttachesToADeclaredSubscriptionByName(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]")
	mqttConnect(t, g, mqttHello{}).send("plant/1", 1, "1", "2", "3")
	sub := spawn(t, opsPontoon("sub", opsURL(g, "stomp"), "plant/#", "--client-id", "erp", "--name", "alarms", "--count", "2"))
	mqttEqual(t, "the output", opsPrinted(t, sub, "plant/#"), "1\n2\n")
	g.admin(t).holds("/subscriptions/erp", "3")
}

func TestTheCommandsManageQueuesAndClients(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin, c := g.admin(t), mqttResume(t, g, "sensor")
	c.subscribe("t", 1)
	c.send("$queue/shop/orders", 1, "first", "\x1b[2J")
	admin.row("queues", "queue.shop,orders shop/orders 0 2 100000 no")
	if output := admin.run("queues browse shop/orders", 0, "first"); strings.Contains(output, "\x1b") {
		t.Errorf("a body reaches the terminal: %q", output)
	}
	for _, list := range []string{"subs", "queues", "clients"} {
		mqttEqual(t, list, decodeObject(t, admin.run(list+" --json", 0)).children("items"), admin.list("/"+strings.Replace(list, "subs", "subscriptions", 1)))
	}
	admin.run("queues purge shop/orders", 0, "purged 2")
	admin.run("queues delete shop/orders", 0, "deleted")
	admin.run("queues show shop/orders", 1, "shop/orders")
	admin.run("clients --search sens", 0, "sensor", c.conn.LocalAddr().String())
	admin.run("clients disconnect sensor", 0)
	c.dismissed(0x98, "")
	admin.run("subs delete sensor", 0, "deleted")
	admin.run("clients disconnect sensor --session", 0)
	mqttWantPresent(mqttResume(t, g, "sensor"), false)
}

func TestTheCommandsNeedTheRightToken(t *testing.T) {
	t.Parallel()
	admin := startGateway(t, "admin: {token: may-change, read_token: may-read}").admin(t)
	admin.run("queues", 1, "token")
	admin.run("queues --token may-read", 0, "DLQ")
	admin.run("explain t --token may-read", 0, "accepted")
	admin.run("dlq purge --all --token may-read", 1, "read")
	admin.run("dlq purge --all --token may-change", 0, "purged 0")
}

func TestSubWithACountLeavesTheRestOfAQueueOrGroup(t *testing.T) {
	t.Parallel()
	const rounds, each = 3, 5
	for _, protocol := range opsProtocols {
		for _, qos := range []string{"1", "2"} {
			t.Run(protocol+" "+qos, func(t *testing.T) {
				t.Parallel()
				g := startGateway(t, `topics: [{topic: "#", redelivery_limit: 0}]
subscriptions: [{topic: $share/g/t}]`)
				for source, target := range map[string]string{"$share/g/t": "t", "$queue/q": "$queue/q"} {
					mqttConnect(t, g, mqttHello{}).send(target, 2, numbered(1, rounds*each-1)...)
					if protocol == "stomp" {
						source, target = stompName(source), stompName(target)
					}
					opsRun(t, opsPontoon("pub", opsURL(g, protocol), target, fmt.Sprint(rounds*each), "--qos", qos), 0)
					for round := range rounds {
						sub := spawn(t, opsPontoon("sub", opsURL(g, protocol), source, "--qos", qos, "--count", fmt.Sprint(each)))
						wantList(t, source, strings.Fields(opsPrinted(t, sub, source)), numbered(round*each+1, (round+1)*each)...)
					}
				}
				for _, route := range []string{"/queues/q", "/subscriptions/g", "/queues/DLQ"} {
					g.admin(t).await(route, "buffered:0")
				}
			})
		}
	}
}
