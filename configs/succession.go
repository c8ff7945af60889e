package configs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
)

// Succeed returns what is in force when c is loaded into a gateway that is running on another
// configuration. That is c, except for the keys that only a restart changes, which it lists.
// messageBytes is the largest max_message_size that the gateway has room for.
func (c *Config) Succeed(running *Config, messageBytes Size) (next *Config, restart []string, err error) {
	if err := c.checkTokensAreKept(running); err != nil {
		return nil, nil, err
	}
	s := &succession{next: *c, running: running}
	n := &s.next
	keep(s, "store.enabled", &n.Store.Enabled, running.Store.Enabled)
	keep(s, "dead_letter.enabled", &n.DeadLetter.Enabled, running.DeadLetter.Enabled)
	keep(s, "dead_letter.queue", &n.DeadLetter.Queue, running.DeadLetter.Queue)
	if len(s.restart) > 0 {
		if err := n.recheck(); err != nil {
			return nil, nil, fmt.Errorf("%w\nthat is so until a restart changes %s", err, strings.Join(s.restart, " and "))
		}
		n.queueRules = n.compileQueueRules()
	}
	keep(s, "store.dir", &n.Store.Dir, running.Store.Dir)
	keep(s, "store.max_size", &n.Store.MaxSize, running.Store.MaxSize)
	s.keepCluster()
	keep(s, "limits.max_memory", &n.Limits.MaxMemory, running.Limits.MaxMemory)
	keep(s, "log.format", &n.Log.Format, running.Log.Format)
	keep(s, "admin.address", &n.Admin.Address, running.Admin.Address)
	if (n.Admin.TLS.Cert == "") != (running.Admin.TLS.Cert == "") {
		keep(s, "admin.tls", &n.Admin.TLS, running.Admin.TLS)
	}
	s.keepListeners(messageBytes)
	return n, s.restart, nil
}

// checkTokensAreKept refuses to open a guarded admin port by accident, as when a token's file is emptied.
func (c *Config) checkTokensAreKept(running *Config) error {
	if c.written == nil || c.Admin.Token+c.Admin.ReadToken != "" || running.Admin.Token+running.Admin.ReadToken == "" {
		return nil
	}
	for _, key := range []string{"admin.token", "admin.read_token"} {
		if _, written := c.written.Origin(key); written {
			return c.Problem(key, errors.New("has become empty; give a token, or remove the key if the port is to have none"))
		}
	}
	return nil
}

type succession struct {
	next    Config
	running *Config
	restart []string
}

// keep gives a key its old value, and reports whether it had another.
func keep[T any](s *succession, key string, value *T, old T) bool {
	if reflect.DeepEqual(*value, old) {
		return false
	}
	*value, s.restart = old, append(s.restart, key)
	return true
}

func (s *succession) keepCluster() {
	if written, old := s.next.Store.NATS, s.running.Store.NATS; written == nil || old == nil {
		keep(s, keyNATS, &written, old)
	} else {
		keepEach(s, rootSchema.Child("store").Child("nats"), *written, *old)
	}
	keepEach(s, rootSchema.Child("cluster"), s.next.Cluster, s.running.Cluster)
	s.next.Store.NATS, s.next.Cluster = s.running.Store.NATS, s.running.Cluster
}

// keepEach lists the keys of a section that differ.
func keepEach[T any](s *succession, section *schema.Field, written, old T) {
	for _, field := range section.Fields {
		value := reflect.ValueOf(written).Field(field.Index).Interface()
		keep(s, field.Path, &value, reflect.ValueOf(old).Field(field.Index).Interface())
	}
}

// recheck repeats the checks that depend on the store and the dead-letter queue.
func (c *Config) recheck() error {
	report := c.written.Fresh()
	c.checkTransports(report)
	c.checkQueues(report)
	c.readAliases(report)
	c.checkUnitsOfWork(report)
	c.checkDeadLetterRules(report)
	c.checkNeeds(report)
	return report.Err()
}

// keepListeners leaves the listeners that are running, in their order. Its keys have names in
// place of indexes, which differ between the two lists.
func (s *succession) keepListeners(messageBytes Size) {
	written := s.next.Listeners
	s.next.Listeners = slices.Clone(s.running.Listeners)
	for i, old := range s.running.Listeners {
		l := &s.next.Listeners[i]
		if j := indexOfListener(old.Name, written); j >= 0 {
			*l = written[j]
			s.keepSocket(l, old, messageBytes)
		} else {
			l.Anonymous = stricter(old.Anonymous, s.next.Auth.Anonymous)
			s.restart = append(s.restart, listenerKey(old))
		}
	}
	for _, l := range written {
		if indexOfListener(l.Name, s.running.Listeners) < 0 {
			s.restart = append(s.restart, listenerKey(l))
		}
	}
}

func indexOfListener(name string, listeners []Listener) int {
	return slices.IndexFunc(listeners, func(l Listener) bool { return l.Name == name })
}

func listenerKey(l Listener) string { return "listeners[" + l.Name + "]" }

func (s *succession) keepSocket(l *Listener, old Listener, messageBytes Size) {
	key, before := listenerKey(old)+".", len(s.restart)
	keep(s, key+"address", &l.Address, old.Address)
	keep(s, key+"protocol", &l.Protocol, old.Protocol)
	if keep(s, key+"websocket", &l.WebSocket, old.WebSocket) {
		l.AllowedOrigins = old.AllowedOrigins
	}
	keep(s, key+"proxy_protocol", &l.ProxyProtocol, old.ProxyProtocol)
	// Access that is meant for another address or kind of socket must not open this one.
	reshaped := len(s.restart) > before || (l.TLS.Cert == "") != (old.TLS.Cert == "")
	if reshaped && (l.TLS.Cert == "" || old.TLS.Cert == "" || l.TLS.ClientCA != old.TLS.ClientCA) {
		keep(s, key+"tls", &l.TLS, old.TLS)
	}
	if reshaped {
		keep(s, key+"anonymous", &l.Anonymous, stricter(l.Anonymous, old.Anonymous))
	}
	if l.MaxMessageSize > messageBytes {
		keep(s, key+"max_message_size", &l.MaxMessageSize, old.MaxMessageSize)
	}
}

// stricter returns the value of anonymous that admits fewer clients.
func stricter(a, b string) string {
	order := []string{"false", "loopback", "true"}
	if slices.Index(order, a) < slices.Index(order, b) {
		return a
	}
	return b
}
