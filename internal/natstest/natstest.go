// Package natstest runs real nats-server processes for tests.
package natstest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	loopback = "127.0.0.1"
	// patience bounds every wait.
	patience     = time.Minute
	pollInterval = 25 * time.Millisecond
	askTimeout   = time.Second
	logTailBytes = 2 << 10
)

// Options describe the servers. Only Servers is needed.
type Options struct {
	// Servers is their number. One is not clustered.
	Servers int
	// Hosts has the address that each listens on, if not loopback.
	Hosts []string
	// Prefix returns what goes before a server's command, such as ip netns exec NAME. It must exec the command.
	Prefix func(server int) []string
	// User and Password, or else Token, are the login that clients need.
	User, Password, Token string
	// Cert and Key are the files for TLS towards clients, and ClientCA makes those show a certificate.
	Cert, Key, ClientCA string
	// SyncInterval is "always" unless it is set.
	SyncInterval string
	// Config, JetStream and Cluster are added to the configuration file, and to those two blocks of it.
	Config, JetStream, Cluster string
	// Client is what this package needs to connect, beyond the login above: a CA, credentials or a dialer.
	Client []nats.Option
}

// Cluster is a set of servers. Its methods may be called from any goroutine.
type Cluster struct {
	options Options
	folder  string
	servers []*server
}

// Start returns servers that are ready for JetStream, and stops them when the test ends.
func Start(t testing.TB, servers int) *Cluster {
	t.Helper()
	return StartWith(t, Options{Servers: servers})
}

// StartWith is Start with options.
func StartWith(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.logTails())
		}
		c.Close()
	})
	return c
}

// Launch is StartWith for a TestMain, which must call Close.
func Launch(options Options) (*Cluster, error) {
	folder, err := os.MkdirTemp("", "natstest")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, folder: folder}
	if err = c.launch(); err == nil {
		err = c.Ready()
	}
	if err != nil {
		err = fmt.Errorf("start NATS: %w\n%s", err, c.logTails())
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) launch() error {
	for i := range c.options.Servers {
		host, name := loopback, fmt.Sprintf("n%d", i)
		if c.options.Hosts != nil {
			host = c.options.Hosts[i]
		}
		client, clientErr := freePort()
		route, routeErr := freePort()
		if err := errors.Join(clientErr, routeErr); err != nil {
			return err
		}
		s := &server{name: name, folder: filepath.Join(c.folder, name), client: address(host, client), route: address(host, route)}
		if c.options.Prefix != nil {
			s.prefix = c.options.Prefix(i)
		}
		c.servers = append(c.servers, s)
	}
	for _, s := range c.servers {
		if err := s.configure(&c.options, c.servers); err != nil {
			return err
		} else if err := s.start(); err != nil {
			return err
		}
	}
	return nil
}

// Close kills the servers and removes their files.
func (c *Cluster) Close() {
	for i := range c.servers {
		c.Kill(i)
	}
	_ = os.RemoveAll(c.folder) // it is among the temporary files
}

// URLs returns each server's, without a login.
func (c *Cluster) URLs() (urls []string) {
	for _, s := range c.servers {
		urls = append(urls, "nats://"+s.client)
	}
	return urls
}

// PID returns a server's process id, or 0 while it is down.
func (c *Cluster) PID(i int) int { return c.servers[i].pid() }

// Dir returns the folder that has a server's store.
func (c *Cluster) Dir(i int) string { return c.servers[i].folder }

// Kill ends a server at once, and waits until it is gone.
func (c *Cluster) Kill(i int) { c.servers[i].end(os.Kill) }

// Stop is Kill in an orderly way.
func (c *Cluster) Stop(i int) { c.servers[i].end(os.Interrupt) }

// Restart starts a server again with its store and ports, killing it first if it runs, and waits until
// it takes clients. It panics if it cannot. Ready waits for JetStream.
func (c *Cluster) Restart(i int) {
	c.Kill(i)
	err := c.servers[i].start()
	if err == nil {
		err = eventually(func() error { return c.with(i, func(*nats.Conn) error { return nil }) })
	}
	if err != nil {
		panic(fmt.Sprintf("restart NATS: %v\n%s", err, c.logTails()))
	}
}

// Connect returns a connection that reconnects for ever, which the caller must close.
func (c *Cluster) Connect(options ...nats.Option) (*nats.Conn, error) {
	return c.connect(strings.Join(c.URLs(), ","), append([]nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(pollInterval)}, options...)...)
}

func (c *Cluster) connect(url string, options ...nats.Option) (*nats.Conn, error) {
	login := []nats.Option{nats.UserInfo(c.options.User, c.options.Password), nats.Token(c.options.Token)}
	return nats.Connect(url, slices.Concat(login, c.options.Client, options)...)
}

func (c *Cluster) with(i int, use func(*nats.Conn) error) error {
	conn, err := c.connect(c.URLs()[i], nats.NoReconnect(), nats.Timeout(askTimeout))
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// Ready waits until a stream can be made on all servers that run, and written to through each.
func (c *Cluster) Ready() error {
	var up []int
	for i := range c.servers {
		if c.PID(i) != 0 {
			up = append(up, i)
		}
	}
	for _, i := range up {
		if err := eventually(func() error {
			return c.with(i, func(conn *nats.Conn) error { return probe(conn, len(up), i == up[len(up)-1]) })
		}); err != nil {
			return err
		}
	}
	return nil
}

func probe(conn *nats.Conn, replicas int, isLast bool) error {
	const name = "natstest_probe"
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	if _, err = js.Publish(ctx, name, nil, jetstream.WithRetryAttempts(0)); err != nil {
		if _, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Replicas: replicas, MaxBytes: 1 << 10}); err == nil {
			_, err = js.Publish(ctx, name, nil)
		}
	}
	if err == nil && isLast {
		err = js.DeleteStream(ctx, name)
	}
	return err
}

// Leader waits until a stream has a leader that runs, and returns it, or -1 if there is none within a minute.
func (c *Cluster) Leader(stream string) int {
	if len(c.servers) == 1 {
		return 0
	}
	found, through := -1, 0
	_ = eventually(func() error { // found tells
		through = (through + 1) % len(c.servers)
		return c.with(through, func(conn *nats.Conn) error {
			name, err := leaderName(conn, stream)
			if found = slices.IndexFunc(c.servers, func(s *server) bool { return s.name == name && s.pid() != 0 }); found < 0 {
				return errors.Join(err, errors.New("no leader"))
			}
			return nil
		})
	})
	return found
}

func leaderName(conn *nats.Conn, stream string) (string, error) {
	reply, err := conn.Request(jetstream.DefaultAPIPrefix+"STREAM.INFO."+stream, nil, askTimeout)
	if err != nil {
		return "", err
	}
	var info struct{ Cluster struct{ Leader string } }
	err = json.Unmarshal(reply.Data, &info)
	return info.Cluster.Leader, err
}

func eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// logTails returns the end of each server's log.
func (c *Cluster) logTails() string {
	var tails strings.Builder
	for _, s := range c.servers {
		text := s.log()
		fmt.Fprintf(&tails, "--- nats-server %s\n%s", s.name, text[max(0, len(text)-logTailBytes):])
	}
	return tails.String()
}
