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
)

// pipeListener has connections whose deadlines follow synctest's clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// startReplay begins a replay that takes an hour.
func startReplay(t *testing.T, r *rig) (*admin.Server, net.Conn) {
	r.engine.Count = 5
	r.engine.Work = func(ctx context.Context) error {
		select {
		case <-time.After(time.Hour):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	listener := make(pipeListener)
	server := admin.Serve(listener, r.options())
	near, far := net.Pipe()
	listener <- far
	if _, err := io.WriteString(near, "POST /api/v1/dead-letters/replay HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\n{\"all\":true}"); err != nil {
		t.Fatal(err)
	}
	return server, near
}

func TestLongReplayIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, conn := startReplay(t, newRig())
		defer func() { _ = server.Close() }()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), `"replayed":5`) {
			t.Errorf("got %s, %v", body, err)
		}
	})
}

func TestCloseEndsAReplayAndLogsWhatItDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		server, _ := startReplay(t, r)
		synctest.Wait()
		if err := server.Close(); err != nil {
			t.Error(err)
		}
		if log := r.log.String(); !strings.Contains(log, `"action":"replay-dead-letters","count":5`) || !strings.Contains(log, "canceled") {
			t.Errorf("the log is %s", log)
		}
	})
}
