package bench

import (
	"testing"

	"pontoon/internal/mqtt/packet"
)

const stompMessage = "MESSAGE\r\nack:a\\c1\nack:2\ncontent-length:3\n\nb\x00y\x00"

func connectedMQTT() *mqtt {
	return &mqtt{encoder: packet.Encoder{Version: packet.V5}, qos: 1, connected: true}
}

func TestDecodingWaitsForTheLastByteAndDoesNotAllocate(t *testing.T) {
	for _, test := range []struct {
		protocol
		input, body, replies string
	}{
		{&stomp{guaranteed: true}, stompMessage, "b\x00y", "ACK\nid:a\\c1\n\n\x00"},
		{&stomp{}, "MESSAGE\n\nbody\x00", "body", ""},
		{connectedMQTT(), "\x32\x0a\x00\x01t\x00\x07\x02\x01\x01hi", "hi", "\x40\x02\x00\x07"},
	} {
		input := []byte(test.input)
		test.prepare(outline{[]levels{{"a"}, {"b"}}, [][2]string{{"name", "value"}}, len(test.body)})
		var e event
		for end := 1; end < len(input); end++ {
			if size, err := test.decode(input[:end], &e); size != 0 || err != nil {
				t.Fatalf("%q gives %d, %v", input[:end], size, err)
			}
		}
		var batch []byte
		allocations := testing.AllocsPerRun(100, func() {
			e.replies = e.replies[:0]
			size, err := test.decode(input, &e)
			if size != len(input) || err != nil || string(e.data) != test.body || string(e.replies) != test.replies {
				t.Fatalf("%q gives %d, %v, %+v", input, size, err, e)
			}
			batch = test.publish(batch[:0], 1000, e.data)
		})
		if allocations > 0 {
			t.Errorf("%q takes %v allocations", input, allocations)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{stompMessage, "\n\n", "ERROR\nmessage:no\n\n\x00", "\x20\x06\x00\x00\x03\x21\x00\x01", "\x40\x04\x00\x01\x97\x7f"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, p := range []protocol{&stomp{guaranteed: true}, connectedMQTT(), &mqtt{encoder: packet.Encoder{Version: packet.V5}}} {
			if len(data) == 0 {
				return
			} else if size, _ := p.decode(data, new(event)); size < 0 || size > len(data) {
				t.Fatalf("it used %d of %d bytes", size, len(data))
			}
		}
	})
}
