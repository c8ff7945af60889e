package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// limitsLoad is a gateway with a crowd of clients, whose failures are part of the experiment.
type limitsLoad struct {
	*process
	t         testing.TB
	addresses map[string]string

	mu    sync.Mutex
	conns []net.Conn
}

// limitsServe runs a gateway by a command, such as the binary alone.
func limitsServe(t testing.TB, config string, command ...string) *limitsLoad {
	dir := t.TempDir()
	file := filepath.Join(dir, "pontoon.yaml")
	if err := os.WriteFile(file, []byte(config+"\nadmin: {address: '127.0.0.1:0'}"+defaultListeners), 0o600); err != nil {
		t.Fatal(err)
	}
	command = append(command, "serve", "--config", file, "--data", filepath.Join(dir, "data"))
	l := &limitsLoad{t: t, process: spawn(t, exec.Command(command[0], command[1:]...))}
	l.addresses = l.awaitReady(t)
	t.Cleanup(l.hangUp)
	return l
}

func (l *limitsLoad) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.(*net.TCPConn).SetLinger(0) // a reset leaves no port waiting
		_ = conn.Close()
	}
	l.conns = nil
}

// open connects and sends some pieces. The connection stays until the load ends.
func (l *limitsLoad) open(listener string, within time.Duration, pieces ...string) (*net.TCPConn, error) {
	conn, err := net.DialTimeout("tcp", l.addresses[listener], within)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	l.conns = append(l.conns, conn)
	l.mu.Unlock()
	tcp := conn.(*net.TCPConn)
	// Small buffers keep the crowd's own side from using up the kernel's memory for TCP.
	_, _, _ = tcp.SetWriteBuffer(128<<10), tcp.SetReadBuffer(128<<10), tcp.SetWriteDeadline(time.Now().Add(within))
	for _, piece := range pieces {
		for ; piece != "" && err == nil; piece = piece[min(len(piece), 16<<10):] {
			_, err = io.WriteString(tcp, piece[:min(len(piece), 16<<10)])
		}
	}
	return tcp, err
}

// crowd runs clients all at once, and waits until each has done what it can.
func (l *limitsLoad) crowd(count int, client func(i int)) {
	var clients sync.WaitGroup
	for i := range count {
		clients.Go(func() { client(i) })
	}
	clients.Wait()
}

// talk sends MQTT 5 packets, and waits for answers of some kinds, which must not be refusals.
func (l *limitsLoad) talk(packets string, answers ...int) (*mqttClient, error) {
	conn, err := l.open("mqtt", patience, packets)
	if err != nil {
		return nil, err
	}
	c := &mqttClient{conn: conn, input: bufio.NewReader(conn), version: mqtt5}
	return c, limitsAwait(c, answers...)
}

func limitsAwait(c *mqttClient, kinds ...int) error {
	for _, kind := range kinds {
		if p, err := c.read(); err != nil {
			return err
		} else if p.kind != kind || p.code >= 0x80 || p.codes >= "\x80" {
			return fmt.Errorf("got %v, want packet %#x", p, kind)
		}
	}
	return nil
}

func limitsHello() string { return mqttHello{version: mqtt5}.encode() }

func limitsSubscribe(filter string, qos int) string {
	return mqttFrame(mqttSUBSCRIBE, mqttInt(1, 2)+"\x00"+mqttFilter(filter, qos))
}

func limitsPublish(topic string, qos, bytes int) string {
	return mqttMessage{topic: topic, qos: qos, id: 1, body: strings.Repeat("x", bytes)}.encode(mqtt5)
}

// limitsEcho has a client that is subscribed to a topic send itself a message there, through the store.
func limitsEcho(c *mqttClient, topic string, bytes int) error {
	if err := c.tryWrite(limitsPublish(topic, 1, bytes)); err != nil {
		return err
	}
	for range 2 { // the PUBACK and the delivery, in either order
		switch p, err := c.read(); {
		case err != nil:
			return err
		case p.kind == mqttPUBLISH && len(p.body) == bytes:
			c.tryAck(mqttPUBACK, p.id)
		case p.kind != mqttPUBACK || p.code != 0:
			return fmt.Errorf("got %v", p)
		}
	}
	return nil
}
