package e2e

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
)

var workersSeed = flag.Uint64("workers-seed", 1, "the seed of the failures in TestTheWorkersExample")

const (
	workersDevices, workersReadings, workersCount = 1000, 6, 8
	// The first reading of one device is never answered, and that of another is always NACKed.
	workersHung, workersPoisoned, workersStuck = 0, 1, 2
)

// workersLedger is the database into which all workers write.
type workersLedger struct {
	mu                 sync.Mutex
	latest             [workersDevices]int
	byWorker           [workersCount]int
	processed, repeats int
	nacks, crashes     int
}

func (l *workersLedger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// process takes a device's next reading, or the latest again if it is marked as a repeat.
func (l *workersLedger) process(t *testing.T, worker, device, reading int, redelivered bool) {
	l.locked(func() {
		switch latest := l.latest[device]; {
		case reading == latest+1:
			l.latest[device]++
			l.byWorker[worker]++
			l.processed++
		case reading == latest && redelivered:
			l.repeats++
		default:
			t.Errorf("reading %d of device %d came after %d (redelivered: %t)", reading, device, latest, redelivered)
		}
	})
}

// workersWorker fails at random, before or after it has processed a reading.
type workersWorker struct {
	t      *testing.T
	number int
	ledger *workersLedger
	random *rand.Rand
}

// live serves one connection, until the worker crashes or is stopped. busy is called with each reading in hand.
func (w *workersWorker) live(ctx context.Context, address string, busy func()) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c := &stompClient{socket: conn, reader: bufio.NewReader(conn), version: "1.2"}
	err = c.tryRaw(stompEncode("CONNECT", "", "accept-version:1.2", "host:/") +
		stompEncode("SUBSCRIBE", "", "id:1", "destination:/queue/readings", "ack:client-individual", "prefetch-count:10"))
	for err == nil {
		var f stompFrame
		var device, reading int
		if f, err = c.read(); err != nil || f.command == "CONNECTED" {
			continue
		} else if _, err := fmt.Sscanf(f.get("topic")+" "+f.body, "devices/%d/readings %d", &device, &reading); err != nil {
			return fmt.Errorf("%w in %v", err, f)
		}
		busy()
		switch luck := w.random.IntN(200); {
		case device < workersStuck && reading != 1:
			return fmt.Errorf("reading %d of device %d has passed the one that is stuck", reading, device)
		case device == workersHung:
		case device == workersPoisoned || luck >= 190:
			w.ledger.locked(func() { w.ledger.nacks++ })
			err = c.tryRaw(stompEncode("NACK", "", "id:"+f.get("ack")))
		case luck == 0:
			return nil
		default:
			if w.ledger.process(w.t, w.number, device, reading, f.get("redelivered") == "true"); luck == 1 {
				return nil
			}
			err = c.tryRaw(stompEncode("ACK", "", "id:"+f.get("ack")))
		}
	}
	return err
}

// workersStart runs the pool until stop is called. No worker gets on before all have a reading in hand.
func workersStart(t *testing.T, address string, ledger *workersLedger, round int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running, idle sync.WaitGroup
	idle.Add(workersCount)
	for number := range workersCount {
		w := &workersWorker{t, number, ledger, rand.New(rand.NewPCG(*workersSeed, uint64(round*workersCount+number)))}
		arrive := sync.OnceFunc(idle.Done)
		running.Go(func() {
			defer arrive()
			for {
				if err := w.live(ctx, address, func() { arrive(); idle.Wait() }); ctx.Err() != nil {
					return
				} else if err != nil {
					t.Errorf("worker %d: %v", number, err)
					return
				}
				ledger.locked(func() { ledger.crashes++ })
			}
		})
	}
	t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// workersPublish connects all devices, and has each send some of its readings without waiting between them.
func workersPublish(t *testing.T, g *gateway, first, last int) {
	var devices []*mqttClient
	for device := range workersDevices {
		c := mqttConnect(t, g, mqttHello{version: byte(mqtt311 + device%2), id: fmt.Sprint("device-", device), listener: "devices"})
		for reading := first; reading <= last; reading++ {
			c.write(mqttMessage{topic: fmt.Sprintf("devices/%d/readings", device), body: fmt.Sprint(reading), qos: 1, id: reading}.encode(c.version))
		}
		devices = append(devices, c)
	}
	for _, c := range devices {
		for reading := first; reading <= last; reading++ {
			mqttEqual(t, "the PUBACK's code", c.await(mqttPUBACK, reading).code, 0)
		}
		c.disconnect()
	}
}

func TestTheWorkersExample(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("../configs/workers.yaml")
	opsCheck(t, err)
	g, ledger := startGateway(t, regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(string(config), "127.0.0.1:0")), new(workersLedger)
	awaitProcessed := func(readings int) {
		eventually(t, fmt.Sprintf("%d readings of each device that is not stuck are processed", readings), func() (done bool) {
			ledger.locked(func() { done = ledger.processed >= readings*(workersDevices-workersStuck) })
			return done || t.Failed()
		})
	}

	workersPublish(t, g, 1, workersReadings/2)
	stop := workersStart(t, g.addresses["workers"], ledger, 0)
	awaitProcessed(workersReadings / 3)
	stop()
	g.crash()
	stop = workersStart(t, g.addresses["workers"], ledger, 1)
	workersPublish(t, g, workersReadings/2+1, workersReadings)
	awaitProcessed(workersReadings)
	g.admin(t).await("/queues/readings", fmt.Sprint("buffered:", workersStuck*workersReadings))
	stop()

	t.Logf("%d NACKs, %d crashes and %d repeats; the workers processed %v", ledger.nacks, ledger.crashes, ledger.repeats, ledger.byWorker)
	if ledger.nacks == 0 || ledger.crashes == 0 || slices.Min(ledger.byWorker[:]) < ledger.processed/workersCount/10 {
		t.Error("nothing failed, or a worker was all but idle")
	}
	g.admin(t).holds("/queues/DLQ")
	mended := stompDial(t, g, "workers").connect("1.2")
	mended.subscribe("1", "/queue/readings", "ack:client-individual", fmt.Sprintf("selector:topic = 'devices/%d/readings'", workersHung))
	consumer{stomp: mended}.receive(t, "1", "2", "3", "4", "5", "6")
}
