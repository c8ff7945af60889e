package pipe

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"pontoon/internal/natstest"
)

const (
	patience = 30 * time.Second
	// lossy has the server drop a tenth of the messages of the pipes on the subject "lossy".
	lossy = `mappings: {"lossy.*": [{destination: "lost.$1", weight: "10%"}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t testing.TB, urls ...string) *nats.Conn {
	t.Helper()
	options := nats.GetDefaultOptions()
	options.Servers, options.NoRandomize, options.MaxReconnect, options.ReconnectWait = urls, true, -1, 10*time.Millisecond
	connection := must(options.Connect())
	t.Cleanup(connection.Close)
	return connection
}

func listen(t testing.TB, connection *nats.Conn, subject string, silence time.Duration) net.Listener {
	l := must(Listen(connection, subject, silence))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// open returns both ends of a pipe, whose listener it has closed.
func open(t testing.TB, from, to *nats.Conn, subject string, silence time.Duration) (dialled, accepted net.Conn) {
	t.Helper()
	l := listen(t, to, subject, silence)
	dialled, err := Dial(t.Context(), from, subject, silence)
	for errors.Is(err, ErrNoListener) { // another server has yet to hear of it
		dialled, err = Dial(t.Context(), from, subject, silence)
	}
	accepted = must(l.Accept())
	if err = errors.Join(err, l.Close()); err != nil {
		t.Fatal(err)
	}
	for _, end := range []net.Conn{dialled, accepted} {
		_ = end.SetDeadline(time.Now().Add(patience))
		t.Cleanup(func() { _ = end.Close() })
	}
	return dialled, accepted
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// echo sends data there and back in writes of all sizes. It calls halfway when half has returned.
func echo(t *testing.T, near, far net.Conn, data []byte, halfway func()) {
	t.Helper()
	var group errgroup.Group
	group.Go(func() error {
		_, err := io.CopyN(far, far, int64(len(data)))
		return errors.Join(err, far.Close())
	})
	group.Go(func() error {
		for rest := data; len(rest) > 0; {
			n, err := near.Write(rest[:min(len(rest), 1+rand.IntN(1<<rand.IntN(20)))])
			if rest = rest[n:]; err != nil {
				return err
			}
		}
		return nil
	})
	var got bytes.Buffer
	_, err := io.CopyN(&got, near, int64(len(data)/2))
	halfway()
	_, lastErr := got.ReadFrom(near)
	if err = errors.Join(err, lastErr, group.Wait()); err != nil || !bytes.Equal(got.Bytes(), data) {
		t.Fatalf("%d of %d bytes came back, or others: %v", got.Len(), len(data), err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func readError(from net.Conn) error {
	_, err := from.Read(make([]byte, 1))
	return err
}

func TestPipe(t *testing.T) {
	url := natstest.StartWith(t, natstest.Options{Servers: 1, Config: "max_payload: 16384\n" + lossy}).URLs()[0]
	for name, test := range map[string]func(t *testing.T, here, there *nats.Conn){
		"carries more than its window and max_payload both ways": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "plain", patience)
			echo(t, near, far, noise(5*windowBytes), func() {})
		},
		"sends again what is lost, and its end too": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "lossy", patience)
			if echo(t, near, far, noise(2*windowBytes), func() {}); near.(*conn).out.round == 0 {
				t.Error("nothing was lost")
			}
		},
		"delivers what was written before NATS was closed too": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "plain", patience)
			must(near.Write([]byte("last words")))
			_ = near.Close()
			here.Close()
			if got := string(must(io.ReadAll(far))); got != "last words" {
				t.Errorf("got %q", got)
			}
			_, err := far.Write([]byte("too late"))
			wantError(t, err, io.ErrClosedPipe)
			wantError(t, readError(near), net.ErrClosed)
		},
		"holds a writer back until the other end reads": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "plain", patience)
			must(near.Write(make([]byte, windowBytes)))
			_ = near.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
			n, err := near.Write([]byte{1})
			if wantError(t, err, os.ErrDeadlineExceeded); n != 0 {
				t.Fatalf("wrote %d bytes beyond the window", n)
			}
			_ = near.SetWriteDeadline(time.Time{})
			must(io.CopyN(io.Discard, far, windowBytes))
			must(near.Write([]byte{1}))
		},
		"outlasts its silence while idle, by the shorter of the two": func(t *testing.T, here, there *nats.Conn) {
			l := listen(t, there, "idle", time.Hour)
			near, far := must(Dial(t.Context(), here, "idle", time.Second)), must(l.Accept())
			_ = near.SetReadDeadline(time.Now().Add(1500 * time.Millisecond))
			wantError(t, readError(near), os.ErrDeadlineExceeded)
			_ = near.Close()
			wantError(t, readError(far), io.EOF)
		},
		"fails when the other end has gone": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "plain", time.Second)
			there.Close()
			wantError(t, readError(near), ErrSilent)
			wantError(t, readError(far), nats.ErrConnectionClosed)
		},
		"fails to dial when nobody listens": func(t *testing.T, here, _ *nats.Conn) {
			_, err := Dial(t.Context(), here, "nobody", time.Hour)
			wantError(t, err, ErrNoListener)
		},
		"gives a dial up with its context or its silence": func(t *testing.T, here, there *nats.Conn) {
			must(there.SubscribeSync("frozen"))
			_ = there.Flush()
			_, err := Dial(t.Context(), here, "frozen", 20*time.Millisecond)
			wantError(t, err, ErrSilent)
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			_, err = Dial(ctx, here, "frozen", time.Hour)
			wantError(t, err, context.Canceled)
		},
		"dials past a frozen listener to one that comes later": func(t *testing.T, here, there *nats.Conn) {
			frozen := must(there.SubscribeSync("moved"))
			_ = there.Flush()
			dialled := make(chan net.Conn)
			go func() { dialled <- must(Dial(t.Context(), here, "moved", patience)) }()
			must(frozen.NextMsg(patience))
			far := must(listen(t, there, "moved", patience).Accept())
			echo(t, <-dialled, far, noise(100), func() {})
		},
		"is accepted by only one of two listeners": func(t *testing.T, here, there *nats.Conn) {
			listeners, accepted := []net.Listener{listen(t, here, "two", patience), listen(t, there, "two", patience)}, make(chan net.Conn, 2)
			for _, l := range listeners {
				go func() { far, _ := l.Accept(); accepted <- far }()
			}
			near := must(Dial(t.Context(), here, "two", patience))
			echo(t, near, <-accepted, noise(100), func() {})
			if _ = errors.Join(listeners[0].Close(), listeners[1].Close()); <-accepted != nil {
				t.Error("both have accepted it")
			}
		},
		"is reset if its listener closes without accepting it": func(t *testing.T, here, there *nats.Conn) {
			l := listen(t, there, "unwanted", patience)
			near := must(Dial(t.Context(), here, "unwanted", patience))
			_ = l.Close()
			wantError(t, readError(near), ErrReset)
		},
		"ignores strangers, and fails on a peer beyond its window": func(t *testing.T, here, there *nats.Conn) {
			near, far := open(t, here, there, "plain", patience)
			id, inbox := far.(*conn).id, far.LocalAddr().String()
			for _, packet := range [][]byte{nil, noise(10), noise(100), header{kind: kindReset, id: id + 1}.append(nil)} {
				_ = here.Publish(inbox, packet)
			}
			must(near.Write([]byte{1}))
			wantError(t, readError(far), nil)
			_ = here.Publish(inbox, header{kind: kindData, id: id, received: 1}.append(nil))
			wantError(t, readError(far), errOutOfBounds)
			wantError(t, readError(near), ErrReset)
		},
	} {
		t.Run(name, func(t *testing.T) {
			others := goleak.IgnoreCurrent()
			t.Cleanup(func() { goleak.VerifyNone(t, others) })
			test(t, connect(t, url), connect(t, url))
		})
	}
}

func TestPipeOutlivesTheServerOfEitherEnd(t *testing.T) {
	servers := natstest.Start(t, 3)
	urls := servers.URLs()
	here, there := connect(t, urls...), connect(t, slices.Concat(urls[1:], urls[:1])...)
	near, far := open(t, here, there, "plain", patience)
	echo(t, near, far, noise(16*windowBytes), func() { servers.Kill(0) })
	near, far = open(t, here, there, "plain", patience)
	echo(t, near, far, noise(16*windowBytes), func() { servers.Kill(1) })
	if here.Stats().Reconnects == 0 || there.Stats().Reconnects == 0 {
		t.Error("an end has not lost its server")
	}
}

func BenchmarkPipe(b *testing.B) {
	url := natstest.Start(b, 1).URLs()[0]
	b.Run("stream", func(b *testing.B) {
		near, far := open(b, connect(b, url), connect(b, url), "plain", patience)
		go func() { _, _ = io.Copy(io.Discard, far) }()
		data := noise(16 << 10)
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			must(near.Write(data))
		}
	})
	b.Run("round trip", func(b *testing.B) {
		near, far := open(b, connect(b, url), connect(b, url), "plain", patience)
		go func() { _, _ = io.Copy(far, far) }()
		data := noise(256)
		for b.Loop() {
			must(near.Write(data))
			must(io.ReadFull(near, data))
		}
	})
}
