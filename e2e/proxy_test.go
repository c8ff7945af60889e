package e2e

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/pires/go-proxyproto"

	"pontoon/internal/certtest"
)

// proxyConn sends a header in the same write as the client's first bytes.
type proxyConn struct {
	net.Conn
	header []byte
}

func (c *proxyConn) Write(p []byte) (int, error) {
	_, err := c.Conn.Write(append(c.header, p...))
	c.header = nil
	return len(p), err
}

// proxyWrap claims an address, or with none makes the balancer's own connection.
func proxyWrap(t *testing.T, version byte, address string) func(net.Conn) net.Conn {
	t.Helper()
	var source net.Addr
	if address != "" {
		source = &net.TCPAddr{IP: net.ParseIP(address), Port: 4711}
	}
	header, err := proxyproto.HeaderProxyFromAddrs(version, source, source).Format()
	if err != nil {
		t.Fatal(err)
	}
	return func(conn net.Conn) net.Conn { return &proxyConn{conn, header} }
}

func TestProxyHeadersGiveTheAddressThatPoliciesAndLogsSee(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "root")
	g := startGateway(t, `
listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0", proxy_protocol: true}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0", proxy_protocol: true, websocket: true, tls: {`+tlsKeys(ca.Server())+`}}
policies:
  connection:
    - {name: four, match: {address: 192.0.2.7}}
    - {name: six, match: {address: "2001:db8::7"}}
    - {name: balancer, match: {address: 127.0.0.1, client_id: check}}
`)
	for version := byte(1); version <= 2; version++ {
		mqttConnect(t, g, mqttHello{wrap: proxyWrap(t, version, "192.0.2.7")}).nothingMore(0)
		mqttConnect(t, g, mqttHello{wrap: proxyWrap(t, version, "2001:db8::7")})
		mqttConnect(t, g, mqttHello{id: "check", wrap: proxyWrap(t, version, "")})
		mqttEqual(t, "the code", mqttRefused(t, g, mqttHello{wrap: proxyWrap(t, version, "192.0.2.8")}).code, 0x87)
		stompDial(t, g, "stomp").through(proxyWrap(t, version, "192.0.2.7")).through(websocketWrap(t, ca.ClientConfig(nil))).connect("1.2").disconnect()
	}
	g.awaitOutput(t, `"remote":"192.0.2.8:4711"`)

	mqttKnock(t, g, mqttHello{id: "check"}).closed()
	g.awaitOutput(t, "did not start with a PROXY header")
	if tls.Client(g.dial(t, "stomp"), ca.ClientConfig(nil)).HandshakeContext(t.Context()) == nil {
		t.Error("a handshake with no header succeeded")
	}
}
