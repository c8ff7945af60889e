package wire

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"pontoon/convert"
	"pontoon/internal/link/mapping"
	"pontoon/internal/stomp/frame"
)

const (
	// Receipts are a publish's id, or else one of these.
	subscriptionReceipt = "s" // and the subscription's id
	farewellReceipt     = "bye"
)

type stompPeer struct {
	*line
	options Options
	began   time.Time
	// The login sets these.
	version frame.Version
	peer    convert.Peer
	// wantsJavaText says that the peer takes the bytes of a text for Java's modified UTF-8.
	wantsJavaText bool

	parser  frame.Parser   // the reader's
	headers []frame.Header // for Publish
	// unanswered counts the publishes that await a receipt.
	unanswered atomic.Int64
	brake      *brake // nil unless the peer is ActiveMQ
}

func newSTOMP(l *line, options Options) *stompPeer {
	parser := frame.Parser{MaxHeaders: options.MaxHeaders, MaxHeaderBytes: options.MaxHeaderBytes, MaxBodyBytes: options.MaxMessageBytes}
	parser.Lenient = true // a message that cannot be read would come again for ever, before all others
	s := &stompPeer{line: l, options: options, parser: parser, began: time.Now()}
	if s.is(mapping.RabbitMQ) && options.Sends {
		l.conn = rabbitConn{l.conn, s}
	} else if s.is(mapping.ActiveMQ) {
		s.brake = &brake{line: l}
	}
	return s
}

func (s *stompPeer) is(naming mapping.Naming) bool { return s.options.Naming == naming }

// newFrame takes names and values in turn, and leaves out those with no value.
func newFrame(command string, headers ...string) *frame.Frame {
	f := &frame.Frame{Command: command}
	addHeaders(f, headers...)
	return f
}

func addHeaders(f *frame.Frame, headers ...string) {
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			f.Headers = append(f.Headers, frame.Header{Name: headers[i], Value: headers[i+1]})
		}
	}
}

func (s *stompPeer) send(f *frame.Frame) {
	s.add(func(b []byte) []byte { return s.version.Append(b, f) })
}

func (s *stompPeer) hello() []byte {
	o := &s.options
	host, _, _ := net.SplitHostPort(o.Target.Address)
	if s.is(mapping.RabbitMQ) || o.Target.VirtualHost != "/" {
		host = o.Target.VirtualHost
	}
	f := newFrame("CONNECT", "accept-version", "1.0,1.1,1.2", "host", cmp.Or(o.Host, host), "login", o.Login, "passcode", o.Password,
		"heart-beat", fmt.Sprintf("%[1]d,%[1]d", o.Heartbeat.Milliseconds()))
	if o.Receives { // ActiveMQ allows a client id on one connection only
		addHeaders(f, "client-id", o.ClientID)
	}
	return frame.V12.Append(nil, f)
}

func (s *stompPeer) ping() []byte { return []byte{'\n'} }

func (s *stompPeer) farewell() []byte {
	return s.version.Append(nil, newFrame("DISCONNECT", "receipt", farewellReceipt))
}

func (s *stompPeer) parse(data []byte) (int, error) {
	f, size, err := s.parser.Parse(data)
	switch {
	case err != nil:
		return 0, fmt.Errorf("cannot read what the peer sent, where max_inbound_size bounds a body: %w", err)
	case f == nil:
	case f.Command == "ERROR":
		err = s.refusal(f)
	case s.welcome == nil:
		err = s.connected(f)
	case f.Command == "MESSAGE":
		s.newcomers = append(s.newcomers, s.arrival(f))
	case f.Command == "RECEIPT":
		err = s.receipt(s.header(f, "receipt-id"))
	}
	return size, err
}

func (s *stompPeer) connected(f *frame.Frame) error {
	s.version = cmp.Or(frame.Version(strings.TrimSpace(f.Get("version"))), frame.V10) // which has no such header
	if f.Command != "CONNECTED" {
		return fmt.Errorf("the peer answered CONNECT with %s", f.Command)
	} else if s.version != frame.V10 && s.version != frame.V11 && s.version != frame.V12 {
		return fmt.Errorf("the peer chose STOMP %.20q, and the link speaks 1.0, 1.1 and 1.2", s.version)
	}
	s.parser.Version, s.peer = s.version, convert.Peer{Dialect: convert.Standard, Version: string(s.version)}
	s.wantsJavaText = s.is(mapping.ActiveMQ) && keepsJavaText(s.header(f, "server"))
	w := &welcome{Terms: Terms{Window: s.options.Window, IsNewSession: true, AcksAreCumulative: s.version == frame.V10}}
	w.IsPontoon = strings.HasPrefix(strings.ToLower(f.Get("server")), "pontoon/")
	if s.is(mapping.RabbitMQ) {
		w.Patience = rabbitPatience
	}
	var sendsMs, wantsMs uint32
	if s.version != frame.V10 {
		_, _ = fmt.Sscanf(f.Get("heart-beat"), "%d,%d", &sendsMs, &wantsMs) // without the header there are none
	}
	if wantsMs > 0 {
		w.pingEvery = max(s.options.Heartbeat, time.Duration(wantsMs)*time.Millisecond) / 2
	} else {
		w.probeEvery = s.options.Heartbeat / 2
	}
	if sendsMs > 0 {
		w.silenceLimit = 2*max(s.options.Heartbeat, time.Duration(sendsMs)*time.Millisecond) + time.Second
	}
	s.welcome = w
	return nil
}

func (s *stompPeer) receipt(text string) error {
	if text == farewellReceipt {
		return errClosed
	} else if id, found := subscriptionOf(text); found {
		s.newcomers = append(s.newcomers, Arrival{Kind: Subscribed, Subscription: id})
	} else if id, _ := strconv.ParseUint(text, 10, 16); id != 0 && s.options.Sends {
		s.countAnswer()
		s.newAnswers = append(s.newAnswers, Answer{ID: uint16(id)})
	}
	return nil
}

func subscriptionOf(receipt string) (uint32, bool) {
	number, found := strings.CutPrefix(receipt, subscriptionReceipt)
	id, err := strconv.ParseUint(number, 10, 32)
	return uint32(id), found && err == nil
}

// Release is never needed, as Terms has no QoS 2.
func (s *stompPeer) Release(uint16) {}
