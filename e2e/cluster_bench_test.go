package e2e

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"pontoon/internal/natstest"
)

var (
	clusterLoadTime    = flag.Duration("cluster.load", 10*time.Second, "how long each load of BenchmarkClusterThroughput runs")
	clusterConnections = flag.Int("cluster.connections", 10_000, "how many connections BenchmarkClusterMemory opens")
)

// clusterUsage is what a set of processes has used.
type clusterUsage struct{ cpuSeconds, residentBytes float64 }

func clusterUsageOf(b *testing.B, pids ...int) (sum clusterUsage) {
	const userTicks, systemTicks, residentPages, ticksPerSecond = 11, 12, 21, 100 // fields after the name, in proc_pid_stat(5)
	for _, pid := range pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			b.Fatal("a process has died, or the system has no /proc:", err)
		}
		fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
		number := func(i int) float64 { n, _ := strconv.ParseFloat(fields[i], 64); return n }
		sum.cpuSeconds += (number(userTicks) + number(systemTicks)) / ticksPerSecond
		sum.residentBytes += number(residentPages) * float64(os.Getpagesize())
	}
	return sum
}

// clusterBench is a new cluster on NATS servers of its own, with the default lease.
type clusterBench struct {
	*cluster
	b *testing.B
}

func startClusterBench(b *testing.B, members int) clusterBench {
	return clusterBench{startCluster(b, clusterOptions{
		members: members, lease: 5 * time.Second, nats: natstest.Start(b, 3), config: "limits: {max_sessions: 2000000}",
	}), b}
}

func (c clusterBench) gateways() clusterUsage {
	return clusterUsageOf(c.b, c.nodes[0].Process.Pid, c.nodes[1].Process.Pid, c.nodes[2].Process.Pid)
}

func (c clusterBench) servers() clusterUsage {
	return clusterUsageOf(c.b, c.options.nats.PID(0), c.options.nats.PID(1), c.options.nats.PID(2))
}

// BenchmarkClusterThroughput has the load of the comparison with other servers: Guaranteed messages of 256 bytes, from
// MQTT publishers on one node to durable STOMP subscribers on another, with three replicas. Client ids are random, so
// with three members two thirds of the connections are remote, and two thirds of the messages pass an outbox.
func BenchmarkClusterThroughput(b *testing.B) {
	for _, load := range []struct {
		name    string
		members int
		flags   string
	}{
		{"3 members", 3, ""},
		{"1 member", 1, ""},
		{"3 members, 200 publishers with window 1", 3, "--publishers 200 --window 1"},
		{"3 members, 800 a second", 3, "--rate 800"},
	} {
		b.Run(load.name, func(b *testing.B) {
			c := startClusterBench(b, load.members)
			for b.Loop() {
				c.measureLoad(strings.Fields("--publishers 8 --size 256 --window 64 " + load.flags))
			}
		})
	}
}

// BenchmarkClusterAgainstRabbitMQ has a cluster and a lone RabbitMQ take turns under that load.
func BenchmarkClusterAgainstRabbitMQ(b *testing.B) {
	program, _ := jmsRabbitServer()
	if _, err := os.Stat(program); err != nil {
		b.Skip(err)
	}
	broker, c := jmsRabbitMQ(b), startClusterBench(b, 3)
	load := strings.Fields("--mqtt-version 3.1.1 --publishers 8 --size 256 --window 64")
	for b.Loop() {
		linkBenchCompare(b, 200, [2]string{"RabbitMQ", "cluster"},
			func() float64 {
				const login = "://application:application@"
				return linkBenchRate(b, append(load, "--separator", ".", "mqtt"+login+broker.mqtt, "stomp"+login+broker.stomp+"/"+broker.host)...)
			},
			func() float64 {
				return linkBenchRate(b, append(load, "mqtt://"+c.nodes[0].addresses["mqtt"], "stomp://"+c.nodes[1].addresses["stomp"])...)
			})
	}
}

func (c clusterBench) measureLoad(flags []string) {
	b, from := c.b, c.holder(0)
	args := []string{"bench", "--json", "--duration", clusterLoadTime.String(), "mqtt://" + from.addresses["mqtt"], "stomp://" + c.besides(from).addresses["stomp"]}
	gateways, servers := c.gateways(), c.servers()
	p := spawn(b, exec.Command(binary, append(args, flags...)...))
	<-p.exited
	var result struct {
		Delivered, Lost, Duplicated float64
		PerSecond                   struct{ Delivered float64 } `json:"per_second"`
		Latency                     struct{ P50, P99 float64 }  `json:"latency_ms"`
	}
	_, text, _ := strings.Cut(p.output.String(), "{")
	if err := json.Unmarshal([]byte("{"+text), &result); err != nil || !p.ProcessState.Success() || result.Lost+result.Duplicated > 0 {
		b.Fatalf("the load failed: %v", err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(result.PerSecond.Delivered, "msg/s")
	b.ReportMetric(result.Latency.P50, "p50-ms")
	b.ReportMetric(result.Latency.P99, "p99-ms")
	b.ReportMetric((c.gateways().cpuSeconds-gateways.cpuSeconds)*1e6/result.Delivered, "gateways-cpu-µs/msg")
	b.ReportMetric((c.servers().cpuSeconds-servers.cpuSeconds)*1e6/result.Delivered, "nats-cpu-µs/msg")
}

// BenchmarkClusterMemory reports the growth of all gateways' resident sets, with the collector's slack, for an idle
// connection with a durable session, and then for each of its subscriptions, whose filters all members learn.
func BenchmarkClusterMemory(b *testing.B) {
	const subscriptions = 5
	for _, where := range []string{"local", "remote"} {
		b.Run(where, func(b *testing.B) {
			for b.Loop() {
				c := startClusterBench(b, 3)
				node, clients := c.holder(0), make([]*mqttClient, *clusterConnections)
				if where == "remote" {
					node = c.besides(node)
				}
				ids := c.idsOn(0, len(clients))
				c.measureGrowth("connection", len(clients), 1, func(i int) (err error) {
					clients[i], err = c.connectIdle(node, ids[i])
					return err
				})
				c.measureGrowth("subscription", len(clients), subscriptions, func(i int) error {
					filters := mqttInt(1, 2)
					for n := range subscriptions {
						filters += mqttFilter(fmt.Sprintf("to/%s/%d/#", ids[i], n), 1)
					}
					return clusterExchange(clients[i], mqttFrame(mqttSUBSCRIBE, filters), mqttSUBACK)
				})
				for _, client := range clients {
					_, _ = client.conn.SetLinger(0), client.conn.Close() // a reset leaves no port waiting
				}
				c.kill()
			}
		})
	}
}

func (c clusterBench) idsOn(member, count int) (ids []string) {
	for i, where := 0, c.placement(); len(ids) < count; i++ {
		if id := "device-" + strconv.Itoa(i); where.OfClient(id, "") == member {
			ids = append(ids, id)
		}
	}
	return ids
}

func (c clusterBench) connectIdle(n *clusterNode, id string) (*mqttClient, error) {
	conn, err := net.DialTimeout("tcp", n.addresses["mqtt"], patience)
	if err != nil {
		return nil, err
	}
	client := &mqttClient{conn: conn.(*net.TCPConn), input: bufio.NewReaderSize(conn, 64), version: mqtt311}
	return client, clusterExchange(client, mqttLasting(mqtt311, id).encode(), mqttCONNACK)
}

func clusterExchange(c *mqttClient, request string, kind int) error {
	_ = c.tryWrite(request)
	p, err := c.read()
	if err == nil && (p.kind != kind || p.code != 0 || strings.Contains(p.codes, "\x80")) {
		err = fmt.Errorf("got %v, want packet %#x", p, kind)
	}
	return err
}

// measureGrowth runs count jobs, each of which adds so many of a thing.
func (c clusterBench) measureGrowth(thing string, count, each int, job func(i int) error) {
	gateways, servers, began := c.gateways(), c.servers(), time.Now()
	var group errgroup.Group
	group.SetLimit(100)
	for i := range count {
		group.Go(func() error { return job(i) })
	}
	if err := group.Wait(); err != nil {
		c.b.Fatal(err)
	}
	things := float64(count * each)
	c.b.ReportMetric(0, "ns/op")
	c.b.ReportMetric(things/time.Since(began).Seconds(), thing+"s/s")
	c.b.ReportMetric((c.gateways().residentBytes-gateways.residentBytes)/things, "gateways-B/"+thing)
	c.b.ReportMetric((c.servers().residentBytes-servers.residentBytes)/things, "nats-B/"+thing)
}
