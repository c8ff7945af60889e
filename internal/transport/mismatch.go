package transport

import (
	"bytes"
	"fmt"
)

// openings are how the clients of each layer and protocol begin.
var openings = []struct{ start, speech, advice string }{
	{"\x16\x03", "TLS", "give the listener tls.cert and tls.key, or turn TLS off in the client"},
	{"GET ", "HTTP or WebSocket", "the client's URL and the listener's tls and websocket must agree"},
	{"PROXY", "the PROXY protocol", "set proxy_protocol: true"},
	{"\r\n\r\n\x00", "the PROXY protocol", "set proxy_protocol: true"},
	{"\x10", "plain MQTT", "the client's URL and the listener's protocol, tls and websocket must agree"},
	{"CONNE", "plain STOMP", "the client's URL and the listener's protocol, tls and websocket must agree"},
	{"STOMP", "plain STOMP", "the client's URL and the listener's protocol, tls and websocket must agree"},
}

var firstWords = map[string]string{"mqtt": "an MQTT packet", "stomp": "a STOMP command"}

// layerOpenings is how many of openings belong to layers.
const layerOpenings = 4

// mismatch words a client's start that is not what was expected. It quotes nothing, since a CONNECT
// has a password.
func mismatch(expected string, start []byte) error {
	for _, o := range openings {
		if bytes.HasPrefix(start, []byte(o.start)) {
			return fmt.Errorf("the listener expects %s, and the client speaks %s: %s", expected, o.speech, o.advice)
		}
	}
	return fmt.Errorf("the listener expects %s, and the client sent something else", expected)
}

// Unexpected returns an error if what should start a protocol starts a layer that the listener lacks.
func Unexpected(protocol string, start []byte) error {
	for _, o := range openings[:layerOpenings] {
		if bytes.HasPrefix(start, []byte(o.start)) {
			return mismatch(firstWords[protocol], start)
		}
	}
	return nil
}
