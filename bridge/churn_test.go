package bridge_test

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"pontoon/bridge"
)

var connections = flag.Int("connections", 2000, "how many connections come and go in the test for leaks")

const patience = 30 * time.Second

// A visit is the whole life of one connection.
type visit struct {
	protocol string
	hello    string
	// welcome ends the gateway's answer to hello, if the visit waits for one.
	welcome string
	goodbye string
	// waits is whether it stays until the gateway closes the connection. Otherwise it resets it.
	waits bool
}

// Each hello connects with a keepalive or heartbeats, and subscribes.
const (
	mqttHello    = "\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00" + "\x82\x06\x00\x01\x00\x01b\x01"
	mqttWelcome  = "\x90\x03\x00\x01\x01"
	stompHello   = "CONNECT\naccept-version:1.2\nhost:h\nheart-beat:60000,60000\n\n\x00" + "SUBSCRIBE\nid:1\ndestination:/topic/b\nack:client\nreceipt:r\n\n\x00"
	stompWelcome = "receipt-id:r\n"
)

func (v visit) pay(g *bridge.Gateway) error {
	conn, err := net.DialTimeout("tcp", g.Address(v.protocol).String(), patience)
	if err != nil {
		return err
	}
	defer func() {
		_ = conn.(*net.TCPConn).SetLinger(0) // a reset leaves no port waiting
		_ = conn.Close()
	}()
	_ = conn.SetDeadline(time.Now().Add(patience))
	// A failed write shows in the read that follows it, if it matters.
	_, _ = io.WriteString(conn, v.hello)
	input := bufio.NewReader(conn)
	for got := ""; !strings.HasSuffix(got, v.welcome); {
		more, err := input.ReadString(v.welcome[len(v.welcome)-1])
		if got += more; err != nil {
			return fmt.Errorf("after %q: %w", got, err)
		}
	}
	_, _ = io.WriteString(conn, v.goodbye)
	if v.waits {
		if _, err := io.Copy(io.Discard, input); errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return nil
}

// churn pays count visits, many at a time.
func churn(t *testing.T, g *bridge.Gateway, visits []visit, count int) {
	t.Helper()
	var visitors sync.WaitGroup
	var paid atomic.Int64
	for range 100 {
		visitors.Go(func() {
			for n := int(paid.Add(1)); n <= count && !t.Failed(); n = int(paid.Add(1)) {
				v := visits[n%len(visits)]
				if err := v.pay(g); err != nil {
					t.Errorf("connection %d, %#v: %v", n, v, err)
				}
			}
		})
	}
	visitors.Wait()
	// A listener accepts in order, so none is left in its queue once it has closed a later connection.
	for _, v := range visits {
		if v.waits {
			check(t, v.pay(g))
		}
	}
}

// descriptors counts the process's open files, or finds none on a system without /proc. The store
// opens and closes its own when it likes, so those in dataDir are left out.
func descriptors(dataDir string) (count int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.HasPrefix(target, dataDir) {
			count++
		}
	}
	return count
}

func TestConnectionsLeaveNoGoroutineOrDescriptor(t *testing.T) {
	for _, test := range []struct {
		name, config string
		percent      int // of the connections
		visits       []visit
	}{
		{"ended by the client", "", 80, []visit{
			{"mqtt", mqttHello, mqttWelcome, "\xe0\x00", true},
			{"stomp", stompHello, stompWelcome, "DISCONNECT\nreceipt:bye\n\n\x00", true},
			{"mqtt", mqttHello, mqttWelcome, "\x00\x00", true}, // malformed
			{"stomp", stompHello, stompWelcome, "NONSENSE\n\n\x00", true},
			{"mqtt", mqttHello, mqttWelcome, "\x30\x7f\x00", false}, // inside a packet
			{"stomp", stompHello, stompWelcome, "BEGIN\ntransaction:t\n\n\x00SEND\n", false},
			{"mqtt", mqttHello, "", "", false}, // before the answer
			{"stomp", stompHello, "", "", false},
			{"mqtt", "", "", "", false},
			{"stomp", "", "", "", false},
		}},
		{"half open", "limits: {connect_timeout: 20ms}", 20, []visit{
			{"mqtt", "", "", "", true},
			{"stomp", "", "", "", true},
			{"mqtt", mqttHello[:6], "", "", true},
			{"stomp", stompHello[:12], "", "", true},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			dataDir := t.TempDir()
			g, err := start(t, dataDir, test.config)
			check(t, err)
			defer func() { check(t, g.Close()) }()
			idle, open := goleak.IgnoreCurrent(), descriptors(dataDir)
			churn(t, g, test.visits, *connections*test.percent/100)

			// The gateway still runs, since closing it would hide what it had kept.
			ticker := time.NewTicker(5 * time.Millisecond)
			defer ticker.Stop()
			for deadline := time.Now().Add(patience); ; <-ticker.C {
				err := goleak.Find(idle)
				if left := descriptors(dataDir) - open; left > 0 {
					err = errors.Join(err, fmt.Errorf("%d descriptors are left", left))
				}
				if err == nil {
					return
				} else if time.Now().After(deadline) {
					t.Fatal(err)
				}
			}
		})
	}
}
