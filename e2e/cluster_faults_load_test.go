package e2e

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	faultsQueues = "queues: [{name: '#', redelivery_delay: 0s, redelivery_limit: unlimited}]"
	faultsConfig = faultsQueues + "\ntopics: [{topic: 'load/#', redelivery_limit: unlimited}]"

	// faultsSilence is when a client gives up a node that does not even answer pings. One that does must either
	// serve the client or end its connection.
	faultsSilence = 3 * time.Second
	// faultsPace is the time between a client's bursts, or its tries to connect.
	faultsPace = 100 * time.Millisecond
	// faultsMaxReads bounds a connection's life, so that clients move between nodes at all times.
	faultsMaxReads = 400
)

// faultsLoad is a set of clients that go on through any fault, each time with any node.
type faultsLoad struct {
	*checker
	cluster *cluster
	ctx     context.Context
	// offered has the addresses of the nodes that a load balancer would offer.
	offered     atomic.Pointer[[]map[string]string]
	connections atomic.Int64
}

func startFaultsLoad(c *cluster) *faultsLoad {
	ctx, stop := context.WithCancel(context.Background())
	l := &faultsLoad{checker: newChecker(), cluster: c, ctx: ctx}
	var clients sync.WaitGroup
	c.t.Cleanup(func() { stop(); clients.Wait() })
	l.offer()
	for _, client := range l.populate() {
		clients.Go(client)
	}
	return l
}

// offer has new connections go to the running nodes, but for some.
func (l *faultsLoad) offer(but ...*clusterNode) {
	var addresses []map[string]string
	for _, n := range l.cluster.running() {
		if !slices.Contains(but, n) {
			addresses = append(addresses, n.addresses)
		}
	}
	l.offered.Store(&addresses)
}

// rest waits for about faultsPace, and reports whether the load goes on.
func (l *faultsLoad) rest() bool {
	select {
	case <-time.After(rand.N(2 * faultsPace)):
		return true
	case <-l.ctx.Done():
		return false
	}
}

// awaitTurn waits until a publisher may send more, and reports whether the load goes on.
func (l *faultsLoad) awaitTurn(publisher string) bool {
	for rests := 3; l.rest(); {
		// The short selection has a third of the load, since it shares the cores with other tests.
		if rests--; l.lead(publisher) < faultsMaxLead && (*faultsRounds > 0 || rests <= 0) {
			return true
		}
	}
	return false
}

func (l *faultsLoad) keepConnected(listener string, work func(*faultsLine)) {
	for l.rest() {
		if line := l.dial(listener); line != nil {
			stop := context.AfterFunc(l.ctx, func() { _ = line.Close() })
			work(line)
			stop()
			_ = line.Close()
		}
	}
}

// dial returns nil if it fails.
func (l *faultsLoad) dial(listener string) *faultsLine {
	offered := *l.offered.Load()
	if len(offered) == 0 {
		return nil
	}
	conn, err := (&net.Dialer{Timeout: faultsSilence}).DialContext(l.ctx, "tcp", offered[rand.IntN(len(offered))][listener])
	if err != nil {
		return nil
	}
	l.connections.Add(1)
	return &faultsLine{TCPConn: conn.(*net.TCPConn), readsLeft: faultsMaxReads/4 + rand.IntN(faultsMaxReads*3/4)}
}

// faultsLine is a connection that ends when it is silent, or has carried enough.
type faultsLine struct {
	*net.TCPConn
	readsLeft int
}

func (l *faultsLine) Read(into []byte) (int, error) {
	if l.readsLeft == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	_ = l.SetReadDeadline(time.Now().Add(faultsSilence))
	n, err := l.TCPConn.Read(into)
	// Pings do not count, or they would end a connection that hangs.
	if slices.ContainsFunc(into[:n], func(b byte) bool { return b != '\n' && b != mqttPINGRESP && b != 0 }) {
		l.readsLeft--
	}
	return n, err
}

// keepSending writes a ping every second, until stop is called.
func (l *faultsLine) keepSending(ping string) (stop func()) {
	done := make(chan struct{})
	var pinger sync.WaitGroup
	pinger.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				_ = l.SetWriteDeadline(time.Now().Add(faultsSilence))
				_, _ = io.WriteString(l, ping)
			case <-done:
				return
			}
		}
	})
	return func() { close(done); pinger.Wait() }
}

// awaitService waits until every flow has carried a message that was sent after the call. It fails the test
// if the checker has found anything.
func (l *faultsLoad) awaitService() {
	t, mark := l.cluster.t, l.mark()
	t.Helper()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(2 * patience); ; <-ticker.C {
		behind := l.behind(mark, 1)
		if findings := l.report(); findings != "" {
			t.Fatal(findings)
		} else if len(behind) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("service has not come back:\n%s", strings.Join(behind, "\n"))
		}
	}
}
