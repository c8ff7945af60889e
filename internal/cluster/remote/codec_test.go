package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/fields"
	"pontoon/internal/message"
	"pontoon/internal/selector"
)

// fill gives random values to all exported fields, so a field that is added and not carried fails the test.
func fill(random *rand.Rand, v reflect.Value) {
	isAbsent := random.IntN(4) == 0
	switch target := v.Addr().Interface().(type) {
	case **budget.Account:
		return
	case *error:
		*target = []error{nil, errors.New("plain"), door.Refuse(door.TooLarge, "refused")}[random.IntN(3)]
		return
	case **selector.Selector:
		*target = must(selector.Parse([]string{"", "a = 'b' AND c > 1"}[random.IntN(2)], selector.Limits{}))
		return
	case *netip.Addr:
		*target = []netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0")}[random.IntN(3)]
		return
	case *[]byte:
		*target = [][]byte{nil, {}, {0, 255, 1}}[random.IntN(3)]
		return
	case *[]door.Outcome:
		for random.IntN(3) == 0 {
			var part door.Outcome
			fill(random, reflect.ValueOf(&part).Elem())
			part.Parts = nil
			*target = append(*target, part)
		}
		return
	}
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				fill(random, v.Field(i))
			}
		}
		mend(v.Addr().Interface())
	case isAbsent:
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(random, v.Index(0))
		fill(random, v.Index(1))
	case v.Kind() == reflect.Bool:
		v.SetBool(random.IntN(3) > 0)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("\x00é", random.Uint32()))
	case v.Kind() == reflect.Uint8:
		v.SetUint(random.Uint64N(30))
	case v.CanUint():
		v.SetUint(random.Uint64())
	case v.CanInt():
		v.SetInt(int64(random.Uint64()))
	default:
		panic("no values for " + v.Type().String())
	}
}

// mend adds what a value cannot do without.
func mend(value any) {
	switch v := value.(type) {
	case *message.Properties:
		v.CorrelationIsHeader = v.CorrelationIsHeader && v.Correlation != nil
	case *door.Will:
		if v.Message == nil {
			v.Message = new(message.Message)
		}
	case *door.Request:
		if v.Message == nil || v.Consume == nil || v.Parting == nil {
			v.Op = door.OpFence
		}
	case *door.Event:
		if v.Message == nil || v.Outcome == nil {
			v.Kind = door.KindBrowsed
		}
	}
}

func sample[T any](seed int) (value T) {
	fill(rand.New(rand.NewPCG(uint64(seed), 0)), reflect.ValueOf(&value).Elem())
	return value
}

func crosses[T any](write func([]byte, *T) []byte, read func(*decoder) T) func(*testing.T) {
	return func(t *testing.T) {
		for seed := range 300 {
			want := sample[T](seed)
			data := write(nil, &want)
			d := &decoder{Reader: fields.NewReader(data)}
			got := read(d)
			if clear(data); d.err() != nil || d.hasMore() {
				t.Fatalf("seed %d: %d bytes are left, and the error is %v", seed, len(d.Rest()), d.err())
			}
			for i, g, w := 0, reflect.ValueOf(got), reflect.ValueOf(want); i < g.NumField(); i++ {
				if !reflect.DeepEqual(g.Field(i).Interface(), w.Field(i).Interface()) {
					t.Fatalf("seed %d: %s is %+v, want %+v", seed, g.Type().Field(i).Name, g.Field(i), w.Field(i))
				}
			}
			for data = write(nil, &want); seed < 10 && len(data) > 0; {
				data = data[:len(data)-1]
				d = &decoder{Reader: fields.NewReader(data)}
				if read(d); d.err() == nil {
					t.Fatalf("seed %d: the first %d bytes pass for all", seed, len(data))
				}
			}
		}
	}
}

func TestEveryFieldCrosses(t *testing.T) {
	t.Run("Hello", crosses(appendHello, (*decoder).hello))
	t.Run("Welcome", crosses(appendWelcome, (*decoder).welcome))
	t.Run("Request", crosses(
		func(to []byte, r *door.Request) []byte { return appendRequest(to, r, new(keptErrors)) },
		func(d *decoder) door.Request { return withoutStandIns(d.request(1)) }))
	t.Run("Event", crosses(
		func(to []byte, e *door.Event) []byte { return appendEvent(to, e, 1, new(sentMessages)) },
		func(d *decoder) door.Event {
			return d.event(new(receivedMessages), func(errorToken) error { return nil })
		}))
}

func withoutStandIns(r door.Request) door.Request {
	for i := range r.Subscriptions {
		r.Subscriptions[i].Refusal = errors.Unwrap(r.Subscriptions[i].Refusal)
	}
	if r.Consume != nil {
		r.Consume.Refusal = errors.Unwrap(r.Consume.Refusal)
	}
	if r.Parting != nil {
		r.Parting.Cause = errors.Unwrap(r.Parting.Cause)
	}
	return r
}

func TestTablesOfSharedMessagesAgreeBeyondTheirLimits(t *testing.T) {
	var sent sentMessages
	var received receivedMessages
	messages := make([]*message.Message, 3*maxShared)
	for i := range messages {
		messages[i] = &message.Message{TimestampMs: int64(i), Shared: i%7 > 0}
		for _, m := range []*message.Message{messages[i], messages[rand.IntN(i+1)]} {
			d := &decoder{Reader: fields.NewReader(sent.append(nil, m))}
			if got := received.read(d); d.err() != nil || got.TimestampMs != m.TimestampMs {
				t.Fatalf("message %d came as %+v: %v", m.TimestampMs, got, d.err())
			}
		}
	}
}

func frameOf(kind frameKind, id uint64, content []byte) []byte {
	w := newWriter(nil)
	w.end(append(w.begin(kind, id), content...))
	return *w.pending
}

// script is a conn that gives some input, and then, once it has been written to, the rest.
type script struct {
	net.Conn
	first, rest io.Reader
	written     chan struct{}
}

func newScript(first, rest []byte) *script {
	return &script{first: bytes.NewReader(first), rest: bytes.NewReader(rest), written: make(chan struct{}, 1)}
}

func (s *script) Read(to []byte) (int, error) {
	if s.first != nil {
		if n, _ := s.first.Read(to); n > 0 {
			return n, nil
		}
		s.first = nil
		<-s.written
	}
	return s.rest.Read(to)
}

func (s *script) Write(data []byte) (int, error) {
	if len(data) > len(frameOf(frameVersion, formatVersion, nil)) || len(data) > lengthBytes && frameKind(data[lengthBytes]) != frameVersion {
		select {
		case s.written <- struct{}{}:
		default:
		}
	}
	return len(data), nil
}

func (*script) Close() error                     { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

// sink is an attachment that takes anything.
type sink struct{}

func (sink) Submit([]door.Request) ([]door.Request, <-chan struct{}) { return nil, nil }
func (sink) WaitsForClients(<-chan struct{}) bool                    { return false }
func (sink) Take(events []door.Event) []door.Event                   { return events }

// FuzzEitherEnd gives both ends input that follows a good attach.
func FuzzEitherEnd(f *testing.F) {
	for seed := range 8 {
		hello, request, event := sample[door.Hello](seed), sample[door.Request](seed), sample[door.Event](seed)
		f.Add(frameOf(frameAttach, uint64(seed), appendHello(nil, &hello)))
		f.Add(frameOf(frameRequests, 1, appendRequest([]byte{1}, &request, new(keptErrors))))
		f.Add(frameOf(frameEvents, 1, appendEvent([]byte{1}, &event, 1, new(sentMessages))))
	}
	for kind := range frameForget + 2 {
		f.Add(frameOf(kind, 1, nil))
		f.Add(frameOf(kind, 2, []byte{1, 1}))
		f.Add(frameOf(kind, 1, bytes.Repeat([]byte{0xff}, 20)))
	}
	f.Add(frameOf(frameRequests, 1, appendRequest([]byte{1}, &door.Request{Op: door.OpDetach}, nil)))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0xff, 0xff, 0xff, 0x7f, 1})
	f.Add([]byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		greeting := append(frameOf(frameVersion, formatVersion, nil), frameOf(frameAttach, 1, appendHello(nil, new(door.Hello)))...)
		NewServer(newScript(greeting, input), engineFunc(func(door.Hello, door.Watcher) (door.Attachment, door.Welcome, error) {
			return sink{}, door.Welcome{}, nil
		}), zerolog.Nop()).Serve()

		client, u := NewClient(newScript(nil, append(frameOf(frameWelcome, 1, appendWelcome(nil, new(door.Welcome))), input...))), newUser(t)
		var err error
		if u.Attachment, _, err = client.Attach(door.Hello{}, u); err != nil {
			t.Fatal(err)
		}
		_ = u.last()
		client.Close()
	})
}

func TestAnotherFormatIsRefusedAndLogged(t *testing.T) {
	var log bytes.Buffer
	NewServer(newScript(frameOf(frameVersion, formatVersion+1, nil), nil), nil, zerolog.New(&log)).Serve()
	if !bytes.Contains(log.Bytes(), []byte("the same release")) {
		t.Errorf("the log says %s", &log)
	}
}
