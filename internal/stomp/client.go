// Package stomp serves STOMP 1.0, 1.1 and 1.2 clients: it turns their frames into the engine's
// requests, and the engine's events into frames.
package stomp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/socket"
	"pontoon/internal/stomp/dialect"
	"pontoon/internal/stomp/frame"
	"pontoon/internal/topic"
	"pontoon/qos"
)

// minHeartBeat is the shortest interval that the gateway agrees to, in either direction.
const minHeartBeat = 100 * time.Millisecond

// versions are those that the gateway speaks, best first.
var versions = []frame.Version{frame.V12, frame.V11, frame.V10}

var errNoCommonVersion = errors.New("the gateway speaks STOMP 1.0, 1.1 and 1.2, and accept-version has none of them")

// client is the wire side of one connection.
type client struct {
	conn       *socket.Conn
	hasStore   bool
	serverName string
	siblings   *siblings
	claimant   *claimant // guarded by the mutex of siblings

	// CONNECT sets these, before the writer starts.
	version     frame.Version
	traits      *dialect.Traits
	incarnation uint32
	peer        convert.Peer
	connected   []byte
	beatEvery   time.Duration

	// The reader's own.
	parser        frame.Parser
	id, login     string
	verified      bool // the login is a user's
	transport     qos.Transport
	subscriptions map[string]*subscription // by their id
	temporaries   temporaries
	transactions  transactions
	lastConsumer  door.ConsumerID
	lastTopic     string

	// The writer's own.
	latest  *subscription
	headers []frame.Header
	recent  recent

	// byConsumer keeps a subscription for the writer until its last MESSAGE has gone out.
	byConsumer sync.Map
}

// Protocol returns the maker of STOMP connections. serverName is used where a listener has none.
func Protocol(hasStore bool, serverName string) func(*socket.Conn) socket.Protocol {
	all := &siblings{owners: map[claim]*claimant{}}
	return func(conn *socket.Conn) socket.Protocol {
		limits := conn.Limits()
		return &client{
			conn:       conn,
			hasStore:   hasStore,
			serverName: serverName,
			siblings:   all,
			parser: frame.Parser{
				MaxHeaders:     limits.MaxHeaders,
				MaxHeaderBytes: int(limits.MaxConnectSize),
				MaxBodyBytes:   int(limits.MaxConnectSize),
			},
		}
	}
}

// header returns the value of a header that the gateway acts on. STOMP 1.0 writes "name: value".
func (c *client) header(f *frame.Frame, names ...string) string {
	for _, name := range names {
		if value, found := f.Lookup(name); found && (c.version == frame.V11 || c.version == frame.V12) {
			return value
		} else if found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// flag returns the value of a header that is true or false.
func (c *client) flag(f *frame.Frame, otherwise bool, names ...string) (bool, error) {
	text := c.header(f, names...)
	if text == "" {
		return otherwise, nil
	}
	value, err := convert.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("header %s: %w", strings.Join(names, " or "), err)
	}
	return value, nil
}

func (c *client) connect(f *frame.Frame) error {
	listener := c.conn.Listener()
	if c.traits = dialect.Of(listener.Dialect); c.traits.EscapedConnect {
		unescapeConnect(f)
	}
	version, err := negotiate(c.header(f, "accept-version"))
	if err != nil {
		return err
	}
	c.version, c.parser.Version = version, version
	c.peer = convert.Peer{Dialect: convert.Dialect(listener.Dialect), Version: string(version), Token: rand.Text()}
	c.id = strings.Clone(c.header(f, "client-id"))
	if c.transport, err = c.chooseTransport(f); err != nil {
		return err
	}
	attachesSender, err := c.flag(f, false, convert.AttachSender)
	if err != nil {
		return err
	}
	var expectEvery, idleLimit time.Duration
	if version != frame.V10 {
		if expectEvery, c.beatEvery, err = parseHeartBeat(c.header(f, "heart-beat")); err != nil {
			return err
		}
	}
	if expectEvery > 0 {
		idleLimit = 2*expectEvery + listener.HeartbeatGrace
	}
	claimed := strings.Clone(c.header(f, "login")) // nothing may keep the head, which has the passcode
	user, err := c.conn.LogIn(c.id, claimed, c.header(f, "passcode"))
	if err != nil {
		return err
	}
	c.login, c.verified = cmp.Or(user, claimed), user != ""
	if err := c.conn.KeepName(c.login); err != nil {
		return err
	}
	hello := door.Hello{ClientID: c.id, Protocol: "STOMP " + string(version), Token: c.peer.Token, StopOnRefusal: true, AttachesSender: attachesSender}
	welcome, err := c.conn.Attach(hello, idleLimit)
	if err != nil {
		return err
	}
	c.incarnation, c.peer.Token = welcome.Incarnation, cmp.Or(welcome.Token, c.peer.Token)
	c.parser.MaxHeaderBytes, c.parser.MaxBodyBytes = int(c.conn.Limits().MaxHeaderBytes), int(listener.MaxMessageSize)
	c.connected = c.encodeConnected(expectEvery)
	return nil
}

func (c *client) encodeConnected(expectEvery time.Duration) []byte {
	return c.version.Append(nil, &frame.Frame{Command: "CONNECTED", Headers: []frame.Header{
		{Name: "version", Value: string(c.version)},
		{Name: "server", Value: cmp.Or(c.conn.Listener().ServerName, c.traits.ServerPrefix+c.serverName)},
		{Name: "session", Value: c.peer.Token},
		{Name: "heart-beat", Value: fmt.Sprintf("%d,%d", c.beatEvery.Milliseconds(), expectEvery.Milliseconds())},
	}})
}

func negotiate(accepted string) (frame.Version, error) {
	if accepted == "" {
		return frame.V10, nil
	}
	offered := strings.Split(strings.ReplaceAll(accepted, " ", ""), ",")
	for _, version := range versions {
		if slices.Contains(offered, string(version)) {
			return version, nil
		}
	}
	return "", errNoCommonVersion
}

func (c *client) chooseTransport(f *frame.Frame) (qos.Transport, error) {
	transport := qos.Transport(strings.ToLower(cmp.Or(strings.Clone(c.header(f, "transport")), c.conn.Listener().Transport)))
	switch transport {
	case qos.TransportAuto, qos.TransportDirect:
	case qos.TransportGuaranteed:
		if !c.hasStore {
			return "", errors.New("transport guaranteed needs the store, and this gateway has store.enabled: false")
		}
	default:
		return "", fmt.Errorf("transport %.100q is not direct, guaranteed or auto", transport)
	}
	return transport, nil
}

// alwaysGuaranteed reports whether a destination is Guaranteed on any transport, as a queue is. A
// temporary queue is not if there is no store, so that request and reply work there too.
func (c *client) alwaysGuaranteed(name string) bool {
	return convert.HoldsMessages(name) && (c.hasStore || !topic.IsTemporary(name))
}

// parseHeartBeat returns how often the client will beat, and how often it wants the gateway to.
func parseHeartBeat(header string) (sends, wants time.Duration, err error) {
	if header == "" {
		return 0, 0, nil
	}
	var intervals [2]time.Duration
	first, second, _ := strings.Cut(header, ",")
	for i, text := range [...]string{first, second} {
		ms, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return 0, 0, fmt.Errorf("heart-beat %.100q is not two numbers of milliseconds, such as 10000,10000", header)
		}
		if ms > 0 {
			intervals[i] = max(time.Duration(ms)*time.Millisecond, minHeartBeat)
		}
	}
	return intervals[0], intervals[1], nil
}
