package e2e

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/certtest"
)

func (a securedAccess) pontoon(command string, args ...string) *exec.Cmd {
	return opsPontoon(slices.Concat([]string{command, a.URL}, args, a.flags("--ca"))...)
}

func TestPubSubAndBenchReachEverySecuredListener(t *testing.T) {
	t.Parallel()
	g := startSecuredGateway(t)
	for _, way := range []string{"tls", "mutual-tls", "ws", "wss", "mutual-wss"} {
		for i, protocol := range opsProtocols {
			t.Run(protocol+" over "+way, func(t *testing.T) {
				from, to := g.access(protocol, way), g.access(opsProtocols[1-i], way)
				sub := spawn(t, to.pontoon("sub", "t", "--count", "1"))
				sub.awaitOutput(t, "subscribed to t")
				pub, body := from.pontoon("pub", "t", "-"), securedBodies[2+i]
				pub.Stdin = strings.NewReader(body)
				opsRun(t, pub, 0)
				if got := opsPrinted(t, sub, "t"); got != body+"\n" {
					t.Errorf("sub printed %d bytes: %.100q", len(got), got)
				}
				opsRun(t, from.pontoon("bench", to.URL, "--publishers", "1", "--duration", "50ms"), 0, "delivered")
			})
		}
	}
	t.Run("a password in the URL or the environment", func(t *testing.T) {
		address := g.addresses["mqtt-ws"]
		opsRun(t, opsPontoon("pub", fmt.Sprintf("ws://%s@%s", url.UserPassword("ada", securedPassword), address), "a", "b", "-q", "0"), 0)
		opsRun(t, opsWithEnv(opsPontoon("pub", "ws://ada@"+address, "a", "b"), "PONTOON_PASSWORD="+securedPassword), 0)
	})
}

func TestPubAndBenchSayWhyTheyAreRefusedAndShowNoPassword(t *testing.T) {
	t.Parallel()
	g := startSecuredGateway(t)
	for _, test := range []struct {
		name, protocol, way string
		spoil               func(*securedAccess)
		want                string
	}{
		{"a wrong password", "mqtt", "wss", func(a *securedAccess) { a.Password += "x" }, "password"},
		{"a wrong password on STOMP", "stomp", "tls", func(a *securedAccess) { a.Password += "x" }, "password"},
		{"no login", "stomp", "ws", func(a *securedAccess) { a.User, a.Password = "", "" }, "login"},
		{"an unknown CA", "mqtt", "tls", func(a *securedAccess) { a.CA = "" }, "with --ca"},
		{"no certificate", "mqtt", "mutual-tls", func(a *securedAccess) { a.Cert, a.Key = "", "" }, "--cert and --key"},
		{"no certificate on STOMP", "stomp", "mutual-tls", func(a *securedAccess) { a.Cert, a.Key = "", "" }, "--cert and --key"},
		{"no certificate on a WebSocket", "stomp", "mutual-wss", func(a *securedAccess) { a.Cert, a.Key = "", "" }, "--cert and --key"},
		{"a slash in the URL's password", "mqtt", "tls", func(a *securedAccess) { a.URL = "mqtts://ada:" + securedPassword + "@127.0.0.1" }, "%2F"},
	} {
		t.Run(test.name, func(t *testing.T) {
			a := g.access(test.protocol, test.way)
			test.spoil(&a)
			for _, command := range []*exec.Cmd{a.pontoon("pub", "a", "b"), a.pontoon("bench", "--publishers", "1")} {
				if output := opsRun(t, command, 1, test.want); strings.Contains(output, "s3cret") {
					t.Errorf("the password is in %q", output)
				}
			}
		})
	}
}

func TestAdminCommandsTrustTheConfiguredCertificateOrACA(t *testing.T) {
	t.Parallel()
	files, others := makeSecuredFiles(t), makeSecuredFiles(t)
	config := func(f securedFiles, more string) string {
		return fmt.Sprintf("admin: {token: t0ken, tls: {cert: %q, key: %q%s}}\n", f.serverCert, f.serverKey, more)
	}
	beside := func(g *gateway, config string, args ...string) *exec.Cmd {
		return opsWithEnv(opsPontoon(append(args, "--config", opsFile(t, config))...), "PONTOON_ADMIN__ADDRESS="+g.addresses["admin"])
	}
	t.Run("TLS", func(t *testing.T) {
		g := startGateway(t, config(files, ""))
		address := g.addresses["admin"]
		opsRun(t, beside(g, g.config, "health", "--ready"), 0, "ok")
		opsRun(t, beside(g, g.config, "queues"), 0, "NAME")
		opsRun(t, beside(g, g.config, "queues", "--admin", address), 0, "NAME")
		if export := beside(g, g.config, "store", "export", filepath.Join(t.TempDir(), "backup")); g.cluster == nil {
			opsRun(t, export, 0, "exported")
		} else {
			opsRun(t, export, 1, "not exported through the admin port")
		}
		opsRun(t, opsPontoon("queues", "--admin", "https://"+address, "--ca", files.ca, "--token", "t0ken"), 0, "NAME")

		opsRun(t, beside(g, config(others, ""), "health"), 1, "is not the one in "+others.serverCert)
		opsRun(t, beside(g, config(others, ""), "queues", "--admin", address), 1, "unknown authority")
		opsRun(t, beside(g, g.config, "health", "--ca", others.ca), 1, "unknown authority")
		opsRun(t, opsPontoon("queues", "--admin", "https://"+address), 1, "with --ca")
		opsRun(t, opsPontoon("queues", "--admin", "http://"+address), 1, "https://")
		opsRun(t, opsPontoon("queues", "--admin", "http://"+address, "--ca", files.ca), 1, "need an admin port with TLS")
	})
	t.Run("mutual TLS, with a certificate that is for clients too and not for loopback", func(t *testing.T) {
		ca := certtest.NewCA(t, "authority")
		own := ca.Issue(&x509.Certificate{DNSNames: []string{"gateway.example.com"}})
		g := startGateway(t, config(securedFiles{serverCert: own.CertFile(), serverKey: own.KeyFile()}, fmt.Sprintf(", client_ca: %q", ca.CertFile())))
		opsRun(t, beside(g, g.config, "health"), 0, "ok")
	})
	t.Run("mutual TLS", func(t *testing.T) {
		g := startGateway(t, config(files, fmt.Sprintf(", client_ca: %q", files.ca)))
		opsRun(t, beside(g, g.config, "queues", "--cert", files.clientCert, "--key", files.clientKey), 0, "NAME")
		opsRun(t, opsWithEnv(beside(g, g.config, "health"), "PONTOON_ADMIN_CERT="+files.clientCert, "PONTOON_ADMIN_KEY="+files.clientKey), 0, "ok")
		opsRun(t, opsPontoon("queues", "--admin", g.addresses["admin"], "--ca", files.ca, "--token", "t0ken"), 1)
	})
}
