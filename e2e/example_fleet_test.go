package e2e

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// meterWorkers is how many meters act at once.
	meterWorkers = 64
	// metersPerAddress keeps a large fleet from running out of ephemeral ports.
	metersPerAddress = 5000
)

// meter is an MQTT 5 client with a certificate. Its methods are for any goroutine.
type meter struct {
	name        string
	certificate tls.Certificate
	source      net.IP
	// neighbour is another meter's name.
	neighbour string
	conn      net.Conn
	input     *bufio.Reader
}

type meterFleet struct {
	t       *testing.T
	address string
	roots   *x509.CertPool
	meters  []*meter
}

func meterPair(t *testing.T, dir, name string) tls.Certificate {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "pki", name+".crt"), filepath.Join(dir, "pki", name+".key"))
	opsCheck(t, err)
	return pair
}

// meterNewFleet has the meter that openssl issued first. The same CA signs the rest here, which is faster.
func meterNewFleet(t *testing.T, dir, address string, count int) *meterFleet {
	ca := meterPair(t, dir, "ca")
	f := &meterFleet{t: t, address: address, roots: x509.NewCertPool()}
	f.roots.AddCert(ca.Leaf)
	name := func(i int) string { return fmt.Sprintf("meter-%05d", i%count+1) }
	for i := range count {
		f.meters = append(f.meters, &meter{name: name(i), neighbour: name(i + 1), source: net.IPv4(127, 0, 0, byte(1+i/metersPerAddress))})
	}
	f.each("gets a certificate", func(m *meter) error {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{Subject: pkix.Name{CommonName: m.name},
			NotBefore: ca.Leaf.NotBefore, NotAfter: ca.Leaf.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}, ca.Leaf, key.Public(), ca.PrivateKey)
		m.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
		return err
	})
	f.meters[0].certificate = meterPair(t, dir, name(0))
	all := f.meters
	t.Cleanup(func() {
		for _, m := range all {
			m.hangUp()
		}
	})
	return f
}

// each has every meter do something, and logs how long that took.
func (f *meterFleet) each(what string, act func(*meter) error) {
	f.t.Helper()
	start := time.Now()
	workers, failed := errgroup.WithContext(f.t.Context())
	workers.SetLimit(meterWorkers)
	for _, m := range f.meters {
		workers.Go(func() error {
			if failed.Err() != nil {
				return nil
			} else if err := act(m); err != nil {
				return fmt.Errorf("%s %s: %w", m.name, what, err)
			}
			return nil
		})
	}
	opsCheck(f.t, workers.Wait())
	f.t.Logf("each of %d meters %s: %.2f s", len(f.meters), what, time.Since(start).Seconds())
}

func (f *meterFleet) dial(address string, source net.IP, certificate tls.Certificate) (net.Conn, error) {
	return tls.DialWithDialer(&net.Dialer{Timeout: patience, LocalAddr: &net.TCPAddr{IP: source}}, "tcp", address,
		&tls.Config{RootCAs: f.roots, Certificates: []tls.Certificate{certificate}})
}

// connect asks for a lasting session, and expects a reason code.
func (f *meterFleet) connect(m *meter, clientID string, code int) (err error) {
	conn, err := f.dial(f.address, m.source, m.certificate)
	if err != nil {
		return err
	}
	m.conn, m.input = conn, bufio.NewReaderSize(conn, 256)
	return m.ask(mqttLasting(mqtt5, clientID).encode(), mqttCONNACK, code)
}

func (m *meter) hangUp() {
	if m.conn != nil {
		_ = m.conn.Close()
	}
}

// exchange sends a packet, or nothing, and returns the next one.
func (m *meter) exchange(packet string) (mqttPacket, error) {
	_ = m.conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(m.conn, packet); err != nil {
		return mqttPacket{}, err
	}
	return mqttRead(m.input, mqtt5)
}

func (m *meter) ask(packet string, kind, code int) error {
	p, err := m.exchange(packet)
	if p.codes != "" {
		p.code = int(p.codes[0])
	}
	if err == nil && (p.kind != kind || p.code != code) {
		err = fmt.Errorf("got %v, want packet %#x with code %#x", p, kind, code)
	}
	return err
}

func (m *meter) subscribe(filter string, code int) error {
	return m.ask(mqttFrame(mqttSUBSCRIBE, mqttInt(1, 2)+mqttVarint(0)+mqttFilter(filter, 1)), mqttSUBACK, code)
}

func (m *meter) publish(topic, body string, code int) error {
	return m.ask(mqttMessage{topic: topic, body: body, qos: 1, id: 1}.encode(mqtt5), mqttPUBACK, code)
}

// receive acknowledges the next packet, which must be a delivery with this body.
func (m *meter) receive(body string) error {
	p, err := m.exchange("")
	if err != nil {
		return err
	} else if p.kind != mqttPUBLISH || p.body != body {
		return fmt.Errorf("got %v, want the body %q", p, body)
	}
	_, err = io.WriteString(m.conn, mqttFrame(mqttPUBACK, mqttInt(p.id, 2)))
	return err
}
