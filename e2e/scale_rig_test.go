package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// scaleRig is a gateway whose data grows large. Its clients are cheap, since they share its cores.
type scaleRig struct {
	*testing.B
	*process
	dir       string
	addresses map[string]string
	peakMiB   float64 // of the processes that have ended
}

func scaleServe(b *testing.B) *scaleRig {
	r := &scaleRig{B: b, dir: b.TempDir()}
	config := "topics: [{topic: '#', max_messages: 20000000, max_bytes: 40GiB}]\nlimits: {max_sessions: 2000000}\nadmin: {address: '127.0.0.1:0'}"
	r.must(os.WriteFile(filepath.Join(r.dir, "pontoon.yaml"), []byte(config+defaultListeners), 0o600))
	r.start()
	return r
}

func (r *scaleRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *scaleRig) start() {
	r.process = spawn(r.B, exec.Command(binary, "serve", "--config", filepath.Join(r.dir, "pontoon.yaml"), "--data", filepath.Join(r.dir, "data")))
	for range time.Tick(10 * time.Millisecond) { // for longer than a test would wait
		select {
		case <-r.exited:
			r.Fatal("the gateway has exited")
		default:
		}
		if strings.Contains(r.output.String(), `"message":"ready"`) {
			break
		}
	}
	r.addresses = r.awaitReady(r.B)
}

// timed reports the seconds that work takes.
func (r *scaleRig) timed(name string, work func()) {
	began := time.Now()
	work()
	r.ReportMetric(time.Since(began).Seconds(), name+"-s")
}

// crash reports how long the gateway takes to be ready after kill -9.
func (r *scaleRig) crash() {
	r.reportPeak()
	r.kill()
	r.timed("ready", r.start)
}

func (r *scaleRig) reportPeak() {
	r.peakMiB = max(r.peakMiB, limitsPeakMiB(r.B, r.Process.Pid))
	r.ReportMetric(r.peakMiB, "peak-MiB")
	r.ReportMetric(0, "ns/op")
}

func (r *scaleRig) diskMiB() (total float64) {
	_ = filepath.WalkDir(r.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // compaction has just removed it
		} else if info, err := entry.Info(); err == nil {
			total += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return total
}

type scaleResult struct {
	PerSecond struct{ Delivered float64 } `json:"per_second"`
	Latency   struct {
		Max      float64
		WorstP99 float64 `json:"worst_second_p99"`
	} `json:"latency_ms"`
}

// live starts `pontoon bench`. Once that is under way, it returns what waits for its result.
func (r *scaleRig) live(flags ...string) (wait func(interrupt bool) scaleResult) {
	p := spawn(r.B, exec.Command(binary, append([]string{"bench", "--json", "mqtt://" + r.addresses["mqtt"], "stomp://" + r.addresses["stomp"]}, flags...)...))
	p.awaitOutput(r.B, " delivered, p99 ")
	return func(interrupt bool) (result scaleResult) {
		if interrupt {
			r.must(p.Process.Signal(os.Interrupt))
		}
		<-p.exited
		_, text, _ := strings.Cut(p.output.String(), "{")
		if err := json.Unmarshal([]byte("{"+text), &result); err != nil || !p.ProcessState.Success() {
			r.Fatalf("the load failed: %v", err)
		}
		return result
	}
}

// beside reports the longest delay that a light load has while work runs.
func (r *scaleRig) beside(name string, work func()) {
	wait := r.live("--rate", "2000", "--duration", "1h")
	r.timed(name, work)
	result := wait(true)
	r.ReportMetric(result.Latency.Max, name+"-live-max-ms")
	r.ReportMetric(result.PerSecond.Delivered, name+"-live/s")
}

// scaleClient speaks MQTT 3.1.1. Its errors are returned, since many run at once.
type scaleClient struct {
	*bufio.Writer // it keeps its first error for Flush
	input         *bufio.Reader
	conn          *net.TCPConn
}

// Read is for input, and sends all that has been written before it waits.
func (c *scaleClient) Read(into []byte) (int, error) {
	if err := errors.Join(c.Flush(), c.conn.SetReadDeadline(time.Now().Add(10*patience))); err != nil {
		return 0, err
	}
	return c.conn.Read(into)
}

// connect resumes a session, or has a clean one if the id is empty, and subscribes to any filters.
func (r *scaleRig) connect(id string, filters ...string) (*scaleClient, error) {
	conn, err := net.Dial("tcp", r.addresses["mqtt"])
	if err != nil {
		return nil, err
	}
	c := &scaleClient{Writer: bufio.NewWriterSize(conn, 32<<10), conn: conn.(*net.TCPConn)}
	c.input = bufio.NewReaderSize(c, 32<<10)
	hello := mqttHello{version: mqtt311}
	if id != "" {
		hello = mqttLasting(mqtt311, id)
	}
	_, _ = c.WriteString(hello.encode())
	_, err = c.next(mqttCONNACK)
	for _, filter := range filters {
		if _, _ = c.WriteString(mqttFrame(mqttSUBSCRIBE, mqttInt(1, 2)+mqttFilter(filter, 1))); err == nil {
			_, err = c.next(mqttSUBACK)
		}
	}
	return c, err
}

func (c *scaleClient) next(kind int) (mqttPacket, error) {
	p, err := mqttRead(c.input, mqtt311)
	if err == nil && (p.kind != kind || p.code != 0 || p.codes >= "\x80") {
		err = fmt.Errorf("got %v, want packet %#x", p, kind)
	}
	return p, err
}

func (c *scaleClient) close() {
	_, _, _ = c.Flush(), c.conn.SetLinger(0), c.conn.Close() // a reset leaves no port waiting
}

// leave creates a subscribed session that is away.
func (r *scaleRig) leave(id, filter string) error {
	c, err := r.connect(id, filter)
	if c != nil {
		c.close()
	}
	return err
}

// fill publishes at QoS 1, with at most window messages unacknowledged.
func (r *scaleRig) fill(count, window int, message func(n int) mqttMessage) {
	c, err := r.connect("")
	for n := 0; err == nil && n < count+window; n++ {
		if n >= window {
			_, err = c.next(mqttPUBACK)
		}
		if n < count {
			m := message(n)
			m.qos, m.id = 1, 1+n%60000
			_, _ = c.WriteString(m.encode(mqtt311))
		}
	}
	r.must(err)
	c.close()
}

// drain acknowledges so many messages, which must be those that body returns unless it is nil.
func (r *scaleRig) drain(id string, count int, body func(n int) string, filters ...string) error {
	c, err := r.connect(id, filters...)
	for n := 0; err == nil && n < count; n++ {
		var p mqttPacket
		if p, err = c.next(mqttPUBLISH); err == nil && body != nil && p.body != body(n) {
			err = fmt.Errorf("message %d of %s is %.20q", n, id, p.body)
		}
		_, _ = c.WriteString(mqttFrame(mqttPUBACK, mqttInt(p.id, 2)))
	}
	if c != nil {
		c.close()
	}
	return err
}

// together runs count jobs on so many goroutines.
func (r *scaleRig) together(count, workers int, job func(i int) error) {
	results := make(chan error, workers)
	for worker := range workers {
		go func() {
			var err error
			for i := worker; err == nil && i < count; i += workers {
				err = job(i)
			}
			results <- err
		}()
	}
	for range workers {
		r.must(<-results)
	}
}
