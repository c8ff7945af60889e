package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pontoon/internal/certtest"
)

func tlsKeys(server *certtest.Cert) string {
	return fmt.Sprintf("cert: %q, key: %q", server.CertFile(), server.KeyFile())
}

func tlsWrap(config *tls.Config) func(net.Conn) net.Conn {
	return func(conn net.Conn) net.Conn { return tls.Client(conn, config) }
}

// tlsListeners has the listeners mqtt and stomp with the same further keys.
func tlsListeners(keys string) string {
	return fmt.Sprintf("listeners:\n  - {name: mqtt, protocol: mqtt, %[1]s}\n  - {name: stomp, protocol: stomp, %[1]s}\n", `address: "127.0.0.1:0", `+keys)
}

// tlsIsAdmitted reports whether a CONNECT succeeds. In TLS 1.3 a refusal comes after the client's handshake.
func tlsIsAdmitted(t *testing.T, g *gateway, config *tls.Config) bool {
	t.Helper()
	c := mqttDialFor(t, g, mqttHello{version: mqtt5, wrap: tlsWrap(config)})
	defer func() { _ = c.conn.Close() }()
	_ = c.tryWrite(mqttHello{version: mqtt5}.encode()) // the read fails too
	p, err := c.read()
	return err == nil && p.code == 0
}

func TestEveryLayerCarriesBothProtocols(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "root")
	secure, older := "tls: {"+tlsKeys(ca.Server())+"}", ca.ClientConfig(nil)
	older.MaxVersion = tls.VersionTLS12
	for name, layers := range map[string]struct {
		keys string
		wrap func(*testing.T) func(net.Conn) net.Conn
	}{
		"TLS 1.3":          {secure, func(*testing.T) func(net.Conn) net.Conn { return tlsWrap(ca.ClientConfig(nil)) }},
		"TLS 1.2":          {secure, func(*testing.T) func(net.Conn) net.Conn { return tlsWrap(older) }},
		"WebSocket":        {"websocket: true", func(t *testing.T) func(net.Conn) net.Conn { return websocketWrap(t, nil) }},
		"WebSocket on TLS": {"websocket: true, " + secure, func(t *testing.T) func(net.Conn) net.Conn { return websocketWrap(t, ca.ClientConfig(nil)) }},
	} {
		t.Run(name, func(t *testing.T) {
			g, wrap := startGateway(t, tlsListeners(layers.keys)), layers.wrap(t)
			descriptors := func() int {
				open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.Process.Pid))
				sockets := 0
				for _, entry := range open {
					if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", g.Process.Pid, entry.Name())); strings.HasPrefix(target, "socket:") {
						sockets++
					}
				}
				return sockets
			}
			before := descriptors()
			device := mqttConnect(t, g, mqttHello{id: "device", wrap: wrap})
			device.subscribe("down", 1)
			app := stompDial(t, g, "stomp").through(wrap).connect("1.2").subscribe("s", "/topic/up")
			for _, size := range []int{1, 125, 126, 4000, 65535, 65536, 1 << 20} {
				body := strings.Repeat("0123456789", size/10+1)[:size]
				device.send("up", 1, body)
				app.message(body)
				app.send("/topic/down", body, "persistent:true")
				device.receive(body)
			}
			device.pour(1000, func(i int) mqttMessage { return mqttMessage{topic: "up", qos: 1, body: strconv.Itoa(i)} })
			for i := range 1000 {
				app.message(strconv.Itoa(i))
			}
			app.write("NONSENSE", "")
			app.refused("NONSENSE")
			successor := mqttConnect(t, g, mqttHello{id: "device", wrap: wrap})
			device.dismissed(0x8E, "")
			_ = successor.conn.Close()
			eventually(t, "the sockets are closed", func() bool { return descriptors() <= before })
			mqttConnect(t, g, mqttHello{wrap: wrap})
			g.dial(t, "mqtt") // a handshake that never begins must not hold up the stop
			g.stop()
		})
	}
}

func TestACertificateIsALogin(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "root")
	revoked := ca.Client("revoked")
	g := startGateway(t, tlsListeners(fmt.Sprintf("tls: {%s, client_ca: %q, crl: %q, groups: [meters]}",
		tlsKeys(ca.Server()), ca.CertFile(), certtest.File(t, ca.CRL(revoked))))+`
policies:
  connection: [{name: meters, match: {group: meters, client_id: "${CommonName}"}}]
  messaging: [{name: own, match: {group: meters}, topic: "m/${UserID}", allow: [publish, subscribe]}]
`)
	wrap := tlsWrap(ca.ClientConfig(ca.Intermediate("factory").Client("m1")))
	c := mqttConnect(t, g, mqttHello{id: "m1", user: "m2", password: "ignored", wrap: wrap})
	c.subscribe("m/m1", 1)
	mqttEqual(t, "the SUBACK", c.trySubscribe(mqttFilter("m/m2", 1)).codes, "\x87")
	mqttEqual(t, "the PUBACK", c.tryPublish(mqttMessage{topic: "m/m2", qos: 1}).code, 0x87)
	mqttEqual(t, "the CONNACK", mqttRefused(t, g, mqttHello{id: "m2", version: mqtt311, wrap: wrap}).code, 5)

	expired := ca.Issue(&x509.Certificate{NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour)})
	refusals := map[string]*certtest.Cert{
		"showed no certificate": nil, "is revoked": revoked, "has expired": expired,
		"unknown authority": certtest.NewCA(t, "other").Client("m1"), "incompatible key usage": ca.Server(),
	}
	for reason, certificate := range refusals {
		if tlsIsAdmitted(t, g, ca.ClientConfig(certificate)) {
			t.Errorf("admitted despite %q", reason)
		}
		g.awaitOutput(t, reason)
	}
	g.stop()
	mqttEqual(t, "the number of audit lines", strings.Count(g.output.String(), `"message":"refused a login"`), len(refusals)+1)
	mqttEqual(t, "the number of other lines", strings.Count(g.output.String(), `"message":"a connection ended"`), 0)
}

func TestCertificatesRotateAndOnlyTheRevokedAreEnded(t *testing.T) {
	t.Parallel()
	ca, nextCA := certtest.NewCA(t, "root"), certtest.NewCA(t, "next")
	server, next := ca.Server(), ca.Server()
	pair, authorities, crl := certtest.File(t, server.PEM(), server.KeyPEM()), ca.CertFile(), certtest.File(t, ca.CRL())
	g := startGateway(t, tlsListeners(fmt.Sprintf("tls: {cert: %[1]q, key: %[1]q, client_ca: %q, crl: %q}", pair, authorities, crl)))
	good, bad := ca.ClientConfig(ca.Client("good")), ca.Client("bad")
	badConfig := ca.ClientConfig(bad)
	badConfig.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	stays, goes := mqttConnect(t, g, mqttHello{wrap: tlsWrap(good)}), mqttConnect(t, g, mqttHello{wrap: tlsWrap(badConfig)})
	app := stompDial(t, g, "stomp").through(tlsWrap(badConfig)).connect("1.2")
	lurker := mqttDialFor(t, g, mqttHello{version: mqtt5, wrap: tlsWrap(badConfig)})
	if err := lurker.stream.(*tls.Conn).HandshakeContext(t.Context()); err != nil {
		t.Fatal(err)
	}

	certtest.Replace(t, pair, next.PEM(), next.KeyPEM())
	certtest.Replace(t, crl, ca.CRL(bad))
	_ = g.Process.Signal(syscall.SIGHUP)
	goes.dismissed(0x87, "revoked")
	app.refused("revoked")
	lurker.write(mqttHello{version: mqtt5}.encode())
	mqttWantReason(t, lurker.next(mqttCONNACK), 0x87, "revoked")
	stays.nothingMore(0)
	if tlsIsAdmitted(t, g, badConfig) {
		t.Error("a revoked certificate came back")
	}
	if shown := mqttConnect(t, g, mqttHello{wrap: tlsWrap(good)}).stream.(*tls.Conn).ConnectionState().PeerCertificates[0]; !shown.Equal(next.X509) {
		t.Error("the old certificate is still shown")
	}

	certtest.Replace(t, crl, nextCA.CRL())
	certtest.Replace(t, authorities, nextCA.PEM())
	_ = g.Process.Signal(syscall.SIGHUP)
	stays.dismissed(0x87, "no longer trusted")
	mqttConnect(t, g, mqttHello{wrap: tlsWrap(ca.ClientConfig(nextCA.Client("new")))})
}

func TestAClientOfAnotherLayerIsEndedAndExplained(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "root")
	g := startGateway(t, stompListeners("name: tls, tls: {"+tlsKeys(ca.Server())+"}", "name: ws, websocket: true", "name: proxy, proxy_protocol: true")+
		"limits: {connect_timeout: 2s}\n")
	connect := stompEncode("CONNECT", "", "passcode:hunter2")
	var silent []net.Conn
	for listener, start := range map[string]string{"tls": "\x16\x03\x01\x01\x00", "ws": "GET / HTTP/1.1\r\n", "proxy": "PROXY TCP4 "} {
		c := stompDial(t, g, listener)
		c.raw(start)
		silent = append(silent, c.socket)
	}
	for _, test := range []struct{ listener, sent, want string }{
		{"tls", connect, "expects TLS, and the client speaks plain STOMP"},
		{"ws", connect, "expects WebSocket, and the client speaks plain STOMP"},
		{"mqtt", "\x16\x03\x01\x02\x00\x01", "expects an MQTT packet, and the client speaks TLS"},
		{"mqtt", "GET /mqtt HTTP/1.1\r\n", "speaks HTTP or WebSocket"},
		{"stomp", "PROXY UNKNOWN\r\n", "set proxy_protocol: true"},
		{"stomp", "CONNECT\npasscode hunter2\n\n\x00", "is not name:value"},
	} {
		conn := g.dial(t, test.listener)
		_, _ = io.WriteString(conn, test.sent)
		websocketAwaitEnd(t, conn)
		g.awaitOutput(t, test.want)
	}
	for _, conn := range silent {
		websocketAwaitEnd(t, conn)
	}
	g.awaitOutput(t, "the handshake was not done within 2s")
	if strings.Contains(g.output.String(), "hunter2") {
		t.Error("the log has a passcode")
	}
}

func TestAClientThatDoesNotReadIsEndedThroughItsLayers(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "root")
	g := startGateway(t, stompListeners("name: wss, websocket: true, tls: {"+tlsKeys(ca.Server())+"}")+"limits: {max_memory: 4MiB}\n")
	for range 16 {
		stompDial(t, g, "wss").through(websocketWrap(t, ca.ClientConfig(nil))).connect("1.2").subscribe("s", "/topic/t")
	}
	publisher, body := mqttConnect(t, g, mqttHello{}), strings.Repeat("x", 30_000)
	eventually(t, "one is ended", func() bool {
		publisher.send("t", 0, body)
		return strings.Contains(g.output.String(), "is not reading")
	})
	g.stop()
}
