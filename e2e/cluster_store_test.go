package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const movingConfig = `
topics:
  - {topic: "#", redelivery_delay: 0s}
  - {topic: split, forwarding: partitioned}
queues:
  - {name: collected, topics: [plant/#]}
  - {name: "work/#", unit_of_work: single_message}
subscriptions:
  - {client_id: erp, name: declared, topic: plant/#}
`

// movingNames is how many there are of each thing, so that every member gets some.
const movingNames = 6

func (c *cluster) store(t *testing.T, status int, phrase string, args ...string) {
	t.Helper()
	opsRun(t, c.nodes[0].command(append([]string{"store"}, args...)...), status, phrase)
}

func (c *cluster) stopNodes() {
	for _, n := range c.running() {
		n.stop()
	}
}

// movingSubscribe leaves durable subscribers of every kind.
func movingSubscribe(t *testing.T, g *gateway) {
	for i := range movingNames {
		worker := mqttResume(t, g, fmt.Sprint("worker", i))
		for _, filter := range []string{"plant/#", fmt.Sprint("$queue/jobs", i), fmt.Sprintf("$share/g%d/tasks", i), fmt.Sprintf("$share/g%d/split", i)} {
			worker.subscribe(filter, 1)
		}
		worker.disconnect()
		stompConnect(t, g, fmt.Sprint("client-id:app", i)).subscribe("s", "/topic/plant/#", "durable-subscription-name:d", "selector:n >= 0").disconnect()
	}
}

// movingPart adds one to each unit of work.
func movingPart(t *testing.T, g *gateway, number int, isEnd bool) {
	app := stompConnect(t, g)
	for i := range movingNames {
		app.send(fmt.Sprint("/queue/work/", i), "part", "JMS_BEA_UnitOfWork:u", fmt.Sprint("JMS_BEA_UnitOfWorkSequenceNumber:", number), fmt.Sprint("JMS_BEA_IsUnitOfWorkEnd:", isEnd))
	}
	app.disconnect()
}

// movingSend adds a message for everyone.
func movingSend(t *testing.T, g *gateway, round int) {
	body := strconv.Itoa(round)
	app := stompConnect(t, g, "client-id:sender")
	app.send("/topic/plant/a", body, "persistent:true", "n:"+body, "dedup-id:"+body)
	app.send("/topic/plant/a", "a repeat", "persistent:true", "n:0", "dedup-id:0")
	app.send("/topic/tasks", body, "persistent:true")
	app.send("/topic/split", body, "persistent:true")
	for i := range movingNames {
		app.send(fmt.Sprint("/queue/jobs", i), body)
	}
	app.disconnect()
	device := mqttConnect(t, g, mqttHello{id: "device"})
	device.retain("state/latest", 1, body)
	device.retain("state/"+body, 1, body)
	device.retain(fmt.Sprint("state/", round-1), 1, "")
	device.disconnect()
}

// movingWant consumes all that so many rounds have left, and returns the ids of one subscription's messages.
func movingWant(t *testing.T, g *gateway, rounds int) (ids []string) {
	want := numbered(0, rounds-1)
	for i := range movingNames {
		worker, got := mqttResume(t, g, fmt.Sprint("worker", i)), map[string][]string{}
		mqttWantPresent(worker, true)
		for range 4 * rounds {
			p := worker.delivery()
			got[p.topic] = append(got[p.topic], p.body)
			worker.settle(p)
		}
		mqttEqual(t, "a session's messages", got, map[string][]string{"plant/a": want, fmt.Sprint("$queue/jobs", i): want, "tasks": want, "split": want})
		worker.nothingMore(1)
		app := stompConnect(t, g, fmt.Sprint("client-id:app", i)).subscribe("s", "/topic/plant/#", "durable-subscription-name:d", "selector:n >= 0")
		ids = nil
		for _, f := range app.messages(want...) {
			ids = append(ids, f.get("message-id"))
		}
		app.subscribe("w", fmt.Sprint("/queue/work/", i)).expect("MESSAGE")
		app.quiet()
	}
	stompDrain(t, g, "/queue/collected", want...)
	stompConnect(t, g, "client-id:erp").subscribe("s", "/topic/plant/#", "durable-subscription-name:declared").messages(want...)
	watcher := mqttWatch(t, g, "state/#", 1)
	watcher.receive(want[rounds-1], want[rounds-1])
	watcher.nothingMore(1)
	return ids
}

func TestAStoreMovesFromALoneGatewayThroughClustersAndBack(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "backup")
	lone := startLone(t, movingConfig)
	movingSubscribe(t, lone)
	movingSend(t, lone, 0)
	movingPart(t, lone, 1, false)
	firstID := stompConnect(t, lone).subscribe("s", "/queue/collected", "browser:true").message("0").get("message-id")
	for i := range movingNames {
		app, queue := stompConnect(t, lone), fmt.Sprint("/queue/failed", i)
		app.subscribe("s", queue, "ack:client-individual").send(queue, "letter")
		app.answer("NACK", app.message("letter"), "requeue:false")
		app.disconnect()
	}
	lone.stop()
	opsRun(t, opsPontoon("store", "export", "--data", lone.dataDir, file), 0)

	three := newCluster(t, clusterOptions{config: movingConfig, nodes: 2})
	three.writeFiles(withListeners(movingConfig))
	three.store(t, 1, "there is no store", "export", file)
	three.store(t, 0, "sessions: 6, durable subscriptions: 7", "import", file)
	three.start()
	movingSend(t, three.gateway, 1)
	movingPart(t, three.gateway, 2, false)
	three.store(t, 1, "nodes that are running", "import", file)
	three.store(t, 0, "members: 3", "verify")
	three.store(t, 0, "sessions: 6, durable subscriptions: 7", "export", file)
	three.stopNodes()
	three.store(t, 1, "holds a store already", "import", file)

	five := startCluster(t, clusterOptions{config: movingConfig, nodes: 2, members: 5})
	five.stopNodes() // a store that has never been used is no obstacle
	five.store(t, 0, "imported", "import", file)
	five.start()
	movingSend(t, five.gateway, 2)
	opsRun(t, opsPontoon("dlq", "replay", "--all", "--admin", five.nodes[0].addresses["admin"]), 0)
	five.stopNodes()
	five.store(t, 0, "sessions: 6, durable subscriptions: 7", "export", file)

	last := &gateway{t: t, config: movingConfig, dataDir: filepath.Join(t.TempDir(), "data")}
	opsRun(t, opsPontoon("store", "import", "--data", last.dataDir, file), 0)
	last.start()
	five.start()
	for _, g := range []*gateway{last, five.gateway} {
		movingSend(t, g, 3)
		movingPart(t, g, 3, true)
		ids := movingWant(t, g, 4)
		if ids[0] != firstID || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 4 {
			t.Errorf("the ids are %v, and the first was %s", ids, firstID)
		}
		for i := range movingNames {
			stompDrain(t, g, fmt.Sprint("/queue/failed", i), "letter")
		}
	}
}

func TestExportDeliversWhatWaitsInOutboxes(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "backup")
	c := startCluster(t, clusterOptions{config: movingConfig, lease: time.Minute})
	movingSubscribe(t, c.gateway)
	movingSend(t, c.gateway, 0)
	// The sender and the device keep their members, and the rest hears nothing more.
	homes := []*clusterNode{c.holder(c.placement().OfKey("sender")), c.holder(c.placement().OfKey("device"))}
	c.besides(homes...).kill()
	movingSend(t, homes[0].gateway, 1)
	c.store(t, 0, "exported", "export", file)

	lone := &gateway{t: t, config: movingConfig, dataDir: filepath.Join(t.TempDir(), "data")}
	opsRun(t, opsPontoon("store", "import", "--data", lone.dataDir, file), 0)
	lone.start()
	movingSend(t, lone, 2)
	movingPart(t, lone, 1, true)
	movingWant(t, lone, 3)
}

func TestExportOfABusyClusterHoldsAllThatWasAcknowledgedBefore(t *testing.T) {
	t.Parallel()
	const waiting, size = 300, 2000
	c := startCluster(t, clusterOptions{config: "store: {max_size: 48MiB}\nlog: {level: debug}", nodes: 1})
	opsFill(c.gateway, waiting, size)
	load := spawn(t, opsPontoon("bench", opsURL(c.gateway, "mqtt"), "--publishers", "3", "--size", "4000", "--window", "4", "--rate", "500", "--duration", "1m"))
	c.awaitOutput(t, "compacted the journal")
	file := filepath.Join(t.TempDir(), "backup")
	for round := range 3 {
		c.deviceOn(t, round, "busy").send("a", 1, opsBody(waiting+round, size))
		c.store(t, 0, "exported messages: ", "export", file)
	}
	opsCheck(t, load.Process.Signal(os.Interrupt))
	opsExits(t, load, 0)
	if kept := opsBacklog(opsRestore(t, file), "reader", "a", size); kept != waiting+3 {
		t.Errorf("the backup holds %d messages", kept)
	}
}

func TestWhatIsLeftOfADamagedClusterIsSalvaged(t *testing.T) {
	t.Parallel()
	c, file := startCluster(t, clusterOptions{nodes: 1}), filepath.Join(t.TempDir(), "backup")
	var queues []string
	for member := range 3 {
		queues = append(queues, stompName(c.nameOn(member, "$queue/q%d")))
		c.appOn(t, member, "sender").sendEach(queues[member], "first", "hit", "last")
	}
	c.stopNodes()
	conn, err := c.options.nats.Connect()
	opsCheck(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	opsCheck(t, err)
	opsCheck(t, js.DeleteStream(t.Context(), c.name+"_journal_0"))
	stream, err := js.Stream(t.Context(), c.name+"_journal_1")
	opsCheck(t, err)
	for sequence := stream.CachedInfo().State.FirstSeq; ; sequence++ {
		record, err := stream.GetMsg(t.Context(), sequence)
		if opsCheck(t, err); strings.Contains(string(record.Data), "\x03hit") {
			opsCheck(t, stream.DeleteMsg(t.Context(), sequence))
			break
		}
	}

	opsRun(t, c.nodes[0].command("serve"), 1, "damaged", "pontoon store verify")
	opsRun(t, c.nodes[0].command("store", "verify"), 1, "Member 0: ", "Lost: all that it held", "Member 1: ", "Lost: about 1 message of queue", "export --salvage")
	c.store(t, 1, "--salvage exports the rest", "export", file)
	c.store(t, 0, "exported messages: 5 ", "export", "--salvage", file)
	restored := opsRestore(t, file)
	stompDrain(t, restored, queues[1], "first", "last")
	stompDrain(t, restored, queues[2], "first", "hit", "last")
}
