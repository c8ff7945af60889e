package packet

import (
	"bytes"
	"reflect"
	"testing"
	"unicode/utf8"

	paho "github.com/eclipse/paho.golang/packets"
)

// FuzzDecode decodes a stream of packets. A level that is no version is a new connection.
func FuzzDecode(f *testing.F) {
	for _, v := range all {
		w := wire(v)
		f.Add(uint8(0), []byte(w.connect(0x06, text("id"), w.will())+w.subscribe(text("#"), "\x01")+w.publish("t")+"\xe0\x00"))
		for _, e := range w.examples() {
			f.Add(uint8(decoderFor(v, e.data).Version), []byte(e.data))
		}
	}
	for _, e := range propertyExamples() {
		if e.code != MalformedPacket {
			f.Add(uint8(decoderFor(V5, e.data).Version), []byte(e.data))
		}
	}
	f.Fuzz(func(t *testing.T, level uint8, data []byte) {
		d := newDecoder(0)
		if v := Version(level); v >= V31 && v <= V5 {
			d.Version = v
		}
		for {
			before := *d
			decoded, size, err := decode(d, data)
			if err != nil && (!codeOf(err).Failed() || err.Error() == "" || !utf8.ValidString(err.Error())) {
				t.Fatalf("%q is not a reason to give a client", err)
			}
			if err != nil || size == 0 {
				return
			}
			if _, short, err := decode(&before, data[:size-1]); short != 0 || err != nil {
				t.Fatalf("without its last byte: got size %d and %v", short, err)
			}
			if alone, _, err := decode(&before, data[:size:size]); err != nil || !reflect.DeepEqual(alone, decoded) {
				t.Fatalf("without the bytes after it: got %+v and %v, want %+v", alone, err, decoded)
			}
			if p, ok := decoded.(*Publish); ok && d.Version == V5 {
				comparePublish(t, data[:size], p)
			}
			data = data[size:]
		}
	})
}

func comparePublish(t *testing.T, data []byte, got *Publish) {
	t.Helper()
	read, err := paho.ReadPacket(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("accepted what paho refuses with %v", err)
	}
	want := read.Content.(*paho.Publish)
	if string(got.Topic) != want.Topic || !bytes.Equal(got.Payload, want.Payload) || got.ID != want.PacketID ||
		got.Properties.TopicAlias != orZero(want.Properties.TopicAlias) || len(orZero(got.Properties.Message).User) != len(want.Properties.User) {
		t.Fatalf("got %+v, but paho reads %v", got, want)
	}
}
