package admin_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/admin"
	"pontoon/internal/admin/admintest"
	"pontoon/internal/manage"
)

// pipes is a listener whose connections have no buffer, and follow the clock of a synctest bubble.
type pipes struct {
	net.Listener
	accepted chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.close()
	return nil
}

func (p *pipes) dial() net.Conn {
	near, far := net.Pipe()
	p.accepted <- far
	return near
}

// watchedEngine says when its trace has ended.
type watchedEngine struct {
	admintest.Engine
	ended chan struct{}
}

func (e *watchedEngine) Trace(ctx context.Context, query manage.TraceQuery, tell func([]manage.TraceEvent) error) error {
	defer close(e.ended)
	return e.Engine.Trace(ctx, query, tell)
}

type tracing struct {
	t      *testing.T
	engine watchedEngine
	port   pipes
	server *admin.Server
	lines  *bufio.Reader
}

// traceOf runs a test on a trace that has begun.
func traceOf(t *testing.T, events []manage.TraceEvent, test func(*tracing)) {
	synctest.Test(t, func(t *testing.T) {
		tr := &tracing{t: t, port: pipes{accepted: make(chan net.Conn)}}
		tr.port.closed, tr.port.close = context.WithCancel(t.Context())
		tr.engine.Events, tr.engine.ended = events, make(chan struct{})
		tr.server = admin.Serve(&tr.port, admin.Options{Access: admin.Access{ReadToken: "old"}, Engine: func() manage.Engine { return &tr.engine }})
		defer func() { _ = tr.server.Close() }()
		conn := tr.port.dial()
		_, _ = io.WriteString(conn, "GET /api/v1/trace?topic=/queue/q&client_id=c HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer old\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // That would read it to its end.
		if err != nil || response.Header.Get("Content-Type") != "text/event-stream" || tr.engine.Calls() != `Trace {"$queue/q" "c"}` {
			t.Fatalf("got %v, %v, after %s", response, err, tr.engine.Calls())
		}
		tr.lines = bufio.NewReader(response.Body)
		tr.next(": tracing")
		test(tr)
	})
}

func (tr *tracing) next(phrases ...string) {
	tr.t.Helper()
	line, err := tr.lines.ReadString('\n')
	blank, _ := tr.lines.ReadString('\n')
	for _, phrase := range phrases {
		if !strings.Contains(line, phrase) || blank != "\n" {
			tr.t.Fatalf("got %q and %q (%v), want %s", line, blank, err, phrase)
		}
	}
}

func TestTraceHasOneLineForEachEvent(t *testing.T) {
	traceOf(t, []manage.TraceEvent{
		{Message: &manage.TracedMessage{Topic: "a\n\ndata: b", Body: []byte("é€")[:4], Size: 5}},
		{Message: &manage.TracedMessage{Topic: "$queue/q", Guaranteed: true, Body: []byte{0xff}, Size: 1}},
		{Member: new(2), Step: &manage.TracedStep{MessageID: "m", TracedFate: manage.TracedFate{Fate: "acknowledged"}}},
		{Gap: &manage.TraceGap{Skipped: 3}},
	}, func(tr *tracing) {
		tr.next(`data: {"type":"message"`, `"topic":"a\n\ndata: b"`, `"class":"direct"`, `"body":"é","truncated":true`, `"subscriptions":[]`)
		tr.next(`"destination":"/queue/q"`, `"class":"guaranteed"`, `"body_base64":"/w=="`)
		tr.next(`"type":"step"`, `"member":2`, `"fate":"acknowledged"`)
		tr.next(`"type":"gap"`, `"skipped":3`)
	})
}

func TestQuietTraceOutlastsTheTimeLimitsAndACrowd(t *testing.T) {
	traceOf(t, nil, func(tr *tracing) {
		for began := time.Now(); time.Since(began) < time.Minute; tr.next(": tracing") {
			for range 100 {
				tr.port.dial()
			}
		}
		go func() { _ = tr.server.Close() }()
		tr.next(`"type":"end"`, "the gateway is stopping")
	})
}

func TestTraceDropsAReaderThatIsStuck(t *testing.T) {
	traceOf(t, []manage.TraceEvent{{Gap: new(manage.TraceGap)}}, func(tr *tracing) {
		began := time.Now()
		if <-tr.engine.ended; time.Since(began) != 10*time.Second {
			t.Errorf("it was dropped after %v", time.Since(began))
		}
	})
}

func TestStuckTraceDoesNotHoldUpAStop(t *testing.T) {
	traceOf(t, []manage.TraceEvent{{Gap: new(manage.TraceGap)}}, func(tr *tracing) {
		began := time.Now()
		if _ = tr.server.Close(); time.Since(began) > time.Second {
			t.Errorf("the stop took %v", time.Since(began))
		}
	})
}

func TestTraceEndsWhenItsTokenIsWithdrawn(t *testing.T) {
	traceOf(t, nil, func(tr *tracing) {
		tr.next(": tracing") // for the stand-in's empty batch
		tr.server.SetAccess(admin.Access{ReadToken: "new"})
		tr.next(`"type":"end"`, "the token is wrong")
	})
}
