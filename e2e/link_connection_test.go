package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pontoon/internal/certtest"
)

func TestALinkChecksItsPeersCertificateAndShowsItsOwn(t *testing.T) {
	t.Parallel()
	for protocol, scheme := range map[string]string{"mqtt": "mqtts", "stomp": "stomp+ssl"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			ca := certtest.NewCA(t, "root")
			server, trust := tlsKeys(ca.Server()), fmt.Sprintf("ca: %q", ca.CertFile())
			peer := startGateway(t, defaultListeners+fmt.Sprintf(`
  - {name: tls, protocol: %[1]s, address: "127.0.0.1:0", tls: {%[2]s}}
  - {name: mutual, protocol: %[1]s, address: "127.0.0.1:0", tls: {%[2]s, client_ca: %[3]q}}
`, protocol, server, ca.CertFile()))
			g, reader := startGateway(t, ""), mqttWatch(t, peer, "up/#", 1)
			for _, test := range []struct{ listener, keys, problem string }{
				{"tls", fmt.Sprintf("ca: %q", certtest.NewCA(t, "other").CertFile()), "unknown authority"},
				{"tls", trust + ", server_name: other.test", "other.test"},
				{"tls", trust, ""},
				{"mutual", trust, "certificate"},
				{"mutual", trust + ", " + tlsKeys(ca.Client("site")), ""},
			} {
				g.reload(fmt.Sprintf("links: [{name: l, url: %q, tls: {%s}, client_id: c%d, %s}]", scheme+"://"+peer.addresses[test.listener], test.keys, len(test.keys), linkOnlyUp))
				if test.problem != "" {
					linkAwait(g, "state:disconnected", "last_error:"+test.problem)
					continue
				}
				mqttConnect(t, g, mqttHello{}).send("up/1", 1, test.listener)
				reader.receive(test.listener)
				linkAwait(g, "backlog:0")
			}
		})
	}
}

func TestALinkFailsOverFromAPeerThatIsGoneOrSilent(t *testing.T) {
	t.Parallel()
	linkEachKind(t, linkTellingKinds, func(t *testing.T, kind linkKind) {
		peer := startGateway(t, "")
		target := peer.addresses[kind.protocol]
		first, second := linkNewProxy(t, ""), linkNewProxy(t, target)
		url := func(p *linkProxy) string { return kind.protocol + "://" + p.address }
		config := kind.config(first.address, "heartbeat: 500ms, "+linkUpAndDown)
		g := startGateway(t, strings.Replace(config, `"`+url(first)+`"`, fmt.Sprintf("[%q, %q]", url(first), url(second)), 1))
		linkAwait(g, "state:connected", "url:"+url(second))
		device, app := mqttWatch(t, g, "down/#", 1), mqttWatch(t, peer, "up/#", 1)

		first.point(target)
		second.point("")
		device.send("up/1", 2, "1")
		app.receive("1")
		linkAwait(g, "state:connected", "url:"+url(first))

		first.allow(0)
		device.send("up/1", 2, "2")
		app.send("down/1", 2, "3")
		linkAwait(g, "state:disconnected", "last_error:heartbeat")
		second.point(target)
		first.point("")
		first.allow(math.MaxInt)
		app.receive("2")
		device.receive("3")
		linkAwait(g, "state:connected", "url:"+url(second))
	})
}

func TestALinkCrossesAWebSocket(t *testing.T) {
	t.Parallel()
	for scheme, kind := range map[string]linkKind{"ws": linkMQTT311, "wss": linkMQTT5, "stomp+ws": linkSTOMP, "stomp+wss": linkSTOMP} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			var server, trust string
			if strings.HasSuffix(scheme, "wss") {
				ca := certtest.NewCA(t, "root")
				server, trust = ", tls: {"+tlsKeys(ca.Server())+"}", fmt.Sprintf(", tls: {ca: %q}", ca.CertFile())
			}
			peer := startGateway(t, defaultListeners+fmt.Sprintf("  - {name: web, protocol: %s, address: \"127.0.0.1:0\", websocket: true%s}\n", kind.protocol, server))
			proxy := linkNewProxy(t, peer.addresses["web"])
			g := startGateway(t, strings.Replace(kind.config(proxy.address, linkUpAndDown+trust), kind.protocol+"://", scheme+"://", 1))
			linkAwait(g, "state:connected")
			device, app := mqttWatch(t, g, "down/#", 1), mqttWatch(t, peer, "up/#", 1)
			for round := range 2 {
				bodies := []string{fmt.Sprint("text ", round), strings.Repeat("\x00\xff", 100_000)}
				device.send("up/1", 2, bodies...)
				app.send("down/1", 2, bodies...)
				app.receive(bodies...)
				device.receive(bodies...)
				proxy.point(peer.addresses["web"]) // which cuts the link
			}
			linkAwait(g, "state:connected", "backlog:0", "refused:0")
		})
	}
}
