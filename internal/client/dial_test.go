package client

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"pontoon/internal/dial"
)

func TestAServerThatClosesWithoutAnAnswerIsExplained(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var server sync.WaitGroup
	defer server.Wait()
	defer func() { _ = listener.Close() }()
	server.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1)) // the client must have begun
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	})
	for _, scheme := range []string{"mqtt", "stomp", "ws", "mqtts"} {
		target, _ := dial.Parse(scheme + "://" + listener.Addr().String())
		if _, err := Dial(t.Context(), Options{Target: target}, false); err == nil || !strings.Contains(err.Error(), "the URL's scheme") {
			t.Errorf("%s gives %v", scheme, err)
		}
	}
}
