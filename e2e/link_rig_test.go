package e2e

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const linkMosquittoPath = "/usr/sbin/mosquitto"

func linkListen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	opsCheck(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// linkProxy stands between a link and its peer, whose address may change. It passes a budget of bytes,
// and is silent when that is spent.
type linkProxy struct {
	address string

	mu       sync.Mutex
	changed  *sync.Cond
	target   string // empty while it turns connections away
	budget   int
	accepted int
	conns    map[net.Conn]bool
}

func linkNewProxy(t *testing.T, target string) *linkProxy {
	t.Helper()
	listener := linkListen(t)
	p := &linkProxy{address: listener.Addr().String(), target: target, budget: math.MaxInt, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() { p.point("") })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.join(conn)
		}
	}()
	return p
}

func (p *linkProxy) with(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
	p.changed.Broadcast()
}

func (p *linkProxy) join(near net.Conn) {
	p.with(func() {
		if p.accepted++; p.target != "" {
			if far, err := net.Dial("tcp", p.target); err == nil {
				p.conns[near], p.conns[far] = true, true
				go p.pass(near, far)
				go p.pass(far, near)
				return
			}
		}
		_ = near.Close()
	})
}

func (p *linkProxy) pass(from, to net.Conn) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	for buffer := make([]byte, 2048); ; {
		n, err := from.Read(buffer)
		p.with(func() {
			for p.budget <= 0 && p.conns[from] {
				p.changed.Wait()
			}
			if p.conns[from] {
				p.budget -= n
			}
		})
		if _, _ = to.Write(buffer[:n]); err != nil { // what a closed side would have got is dropped
			return
		}
	}
}

// point cuts all connections, and sends later ones to a target.
func (p *linkProxy) point(target string) {
	p.with(func() {
		for conn := range p.conns {
			_ = conn.Close()
		}
		p.target = target
		clear(p.conns)
	})
}

func (p *linkProxy) allow(bytes int) { p.with(func() { p.budget = bytes }) }

func (p *linkProxy) isSpent() (spent bool) {
	p.with(func() { spent = p.budget <= 0 })
	return spent
}

func (p *linkProxy) connections() (count int) {
	p.with(func() { count = p.accepted })
	return count
}

// linkPeer is a Mosquitto or a second gateway. Clients reach either as they do a gateway.
type linkPeer struct {
	*gateway
	// restart loses nothing that the peer has acknowledged: kill -9 for Pontoon, SIGTERM for Mosquitto.
	restart func()
}

func linkPontoon(t *testing.T, config string) linkPeer {
	t.Helper()
	g := startGateway(t, config)
	return linkPeer{g, g.crash}
}

// linkMosquitto keeps sessions and any number of their messages, and has further settings.
func linkMosquitto(t *testing.T, settings ...string) linkPeer {
	t.Helper()
	need(t, "test", "-x", linkMosquittoPath)
	self, err := user.Current()
	opsCheck(t, err)
	g := &gateway{t: t, dataDir: t.TempDir()}
	g.config = fmt.Sprintf("user %s\nallow_anonymous true\npersistence true\npersistence_location %s/\nmax_queued_messages 0\nset_tcp_nodelay true\n%s\n",
		self.Username, g.dataDir, strings.Join(settings, "\n"))
	linkStartMosquitto(g)
	return linkPeer{g, func() {
		opsCheck(t, g.Process.Signal(syscall.SIGTERM))
		g.wait(t)
		linkStartMosquitto(g)
	}}
}

// linkStartMosquitto tries again if another test takes the free port first.
func linkStartMosquitto(g *gateway) {
	g.t.Helper()
	for range 5 {
		free, file := linkListen(g.t), filepath.Join(g.dataDir, "mosquitto.conf")
		g.addresses = map[string]string{"mqtt": free.Addr().String()}
		opsCheck(g.t, os.WriteFile(file, fmt.Appendf(nil, "listener %d 127.0.0.1\n%s", free.Addr().(*net.TCPAddr).Port, g.config), 0o600))
		opsCheck(g.t, free.Close())
		g.process = spawn(g.t, exec.Command(linkMosquittoPath, "-c", file))
		eventually(g.t, "Mosquitto has started", func() bool {
			return strings.Contains(g.output.String(), " running") || strings.Contains(g.output.String(), "Error")
		})
		if strings.Contains(g.output.String(), " running") {
			return
		}
	}
	g.t.Fatal("Mosquitto does not start")
}

// linkKind is a way to speak to a peer.
type linkKind struct{ protocol, version string }

var (
	linkSTOMP   = linkKind{"stomp", ""}
	linkMQTT5   = linkKind{"mqtt", "5"}
	linkMQTT311 = linkKind{"mqtt", "3.1.1"}
)

func (k linkKind) String() string { return k.protocol + k.version }

// config has one link, named l. In its keys, ~ stands for what starts the name of a topic at the peer.
func (k linkKind) config(address, keys string) string {
	prefix := "/topic/"
	if k.version != "" {
		prefix, keys = "", "version: "+k.version+", "+keys
	}
	return fmt.Sprintf("links: [{name: l, url: %q, %s}]\n", k.protocol+"://"+address, strings.ReplaceAll(keys, "~", prefix))
}

// join starts a gateway that is connected to a peer.
func (k linkKind) join(t *testing.T, peer *gateway, keys, more string) *gateway {
	t.Helper()
	g := startGateway(t, k.config(peer.addresses[k.protocol], keys)+more)
	linkAwait(g, "state:connected")
	return g
}

// linkUpAndDown are rules that keep names.
const linkUpAndDown = `out: [{from: "up/#"}], in: [{from: "~down/#"}]`

// linkAwait waits until a gateway's first link has some fields. A "last_error:" need only be part of it.
func linkAwait(g *gateway, fields ...string) (link object) {
	g.t.Helper()
	defer func() {
		if g.t.Failed() {
			g.t.Logf("the link was last %v", link)
		}
	}()
	eventually(g.t, fmt.Sprintf("the link has %q", fields), func() bool {
		link = g.admin(g.t).list("/links")[0]
		for _, field := range link.lacks(fields...) {
			if words, isError := strings.CutPrefix(field, "last_error:"); !isError || !strings.Contains(link.text("last_error"), words) {
				return false
			}
		}
		return true
	})
	return link
}

// linkPour publishes numbered bodies at QoS 1 or 2, as many at a time as the server takes.
func linkPour(c *mqttClient, topic string, qos, count int) {
	c.t.Helper()
	window, _ := c.connack.properties.get(mqttReceiveMaximum).(int)
	for next := 0; next < count; {
		var publishes, releases []string
		var ids []int
		for ; next < count && len(ids) < cmp.Or(window, 500); next++ {
			m := mqttMessage{topic: topic, qos: qos, id: c.newID(), body: fmt.Sprintf("%0100d", next)}
			ids, publishes, releases = append(ids, m.id), append(publishes, m.encode(c.version)), append(releases, mqttFrame(mqttPUBREL, mqttInt(m.id, 2)))
		}
		exchange := func(packets []string, answer int) {
			c.write(packets...)
			for _, id := range ids {
				if p := c.await(answer, id); p.code >= 0x80 {
					c.t.Fatalf("a publish was refused: %v", p)
				}
			}
		}
		if qos == 1 {
			exchange(publishes, mqttPUBACK)
		} else {
			exchange(publishes, mqttPUBREC)
			exchange(releases, mqttPUBCOMP)
		}
	}
}

// linkCheck takes what linkPour has sent, up to the body "end". None may be lost, and none may come
// for the first time before an earlier one. It returns the number of repeats.
func linkCheck(c *mqttClient, count int) (repeats int) {
	c.t.Helper()
	for next := 0; ; {
		p := c.delivery()
		c.settle(p)
		switch n, err := strconv.Atoi(p.body); {
		case p.body == "end" && next == count:
			return repeats
		case err != nil || n > next:
			c.t.Fatalf("got %q on %s, want number %d of %d", strings.TrimLeft(p.body, "0"), p.topic, next, count)
		case n < next:
			repeats++
		default:
			next++
		}
	}
}
