package stomp

import (
	"math"
	"time"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/socket"
	"pontoon/internal/stomp/dialect"
	"pontoon/internal/stomp/frame"
	"pontoon/qos"
)

// Sent returns the message of a SEND in STOMP 1.2 and the standard dialect, or the cause of the ERROR that its client
// would get. The caller sets the publisher and the level.
func Sent(headers []frame.Header, body []byte, limits *configs.Limits) (m *message.Message, persistent bool, err error) {
	parser := frame.Parser{Version: frame.V12, MaxHeaders: limits.MaxHeaders, MaxHeaderBytes: int(limits.MaxHeaderBytes), MaxBodyBytes: math.MaxInt32}
	if _, _, err := parser.Parse(frame.V12.Append(nil, &frame.Frame{Command: "SEND", Headers: headers})); err != nil {
		return nil, false, err
	}
	peer := convert.Peer{Dialect: convert.Standard, Version: string(frame.V12)}
	return peer.FromSTOMP(headers, body, time.Now().UnixMilli())
}

// Seen returns the MESSAGE that a connected subscriber gets in STOMP 1.2, without the headers that name its subscription.
func Seen(m *message.Message, in convert.Dialect) (*frame.Frame, error) {
	c := client{
		version: frame.V12, traits: dialect.Of(string(in)), peer: convert.Peer{Dialect: in, Version: string(frame.V12)},
		latest: new(subscription),
	}
	var out socket.Output
	c.deliver(&out, &door.Event{Message: m, QoS: m.Level.Delivery(qos.Subscriber{Granted: 1}), Attempt: 1})
	parser := frame.Parser{Version: frame.V12, Lenient: true, MaxHeaders: math.MaxInt32, MaxHeaderBytes: len(out.Bytes), MaxBodyBytes: len(out.Bytes)}
	f, _, err := parser.Parse(out.Bytes)
	return f, err
}
