package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// describe answers each message with its subprotocol, type and size, until one says bye.
func describe(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/closed":
		http.Error(w, "not today", http.StatusForbidden)
		return
	case "/broken":
		panic(http.ErrAbortHandler)
	}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mqtt", "v12.stomp"}})
	if err != nil {
		return
	}
	defer func() { _ = ws.Close(websocket.StatusNormalClosure, "") }()
	for {
		kind, data, err := ws.Read(r.Context())
		if err != nil || string(data) == "bye" {
			return
		}
		_ = ws.Write(r.Context(), kind, fmt.Append(nil, ws.Subprotocol(), " ", kind, len(data))) // if it fails, so does the next read
	}
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server) (address string, trust *tls.Config) {
	server := start(http.HandlerFunc(describe))
	t.Cleanup(server.Close)
	if server.TLS != nil {
		trust = &tls.Config{RootCAs: x509.NewCertPool()}
		trust.RootCAs.AddCert(server.Certificate())
	}
	return server.Listener.Addr().String(), trust
}

func dialURL(t *testing.T, url string, config *tls.Config) (net.Conn, error) {
	target, err := Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the connection must outlive it
	conn, err := target.Dial(ctx, config)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func TestAWebSocketIsAStreamThatOutlivesADeadline(t *testing.T) {
	plain, _ := serve(t, httptest.NewServer)
	secure, trust := serve(t, httptest.NewTLSServer)
	for _, test := range []struct{ url, send, want string }{
		{"ws://" + plain, "abc", "mqtt MessageBinary 3"},
		{"wss://" + secure, "abc", "mqtt MessageBinary 3"},
		{"stomp+ws://" + plain, "é\x00", "v12.stomp MessageText 3"},
		{"stomp+wss://" + secure, "\xff", "v12.stomp MessageBinary 1"},
	} {
		conn, err := dialURL(t, test.url, trust)
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: a read past its deadline gives %v", test.url, err)
		}
		_ = conn.SetDeadline(time.Time{})
		for _, text := range []string{test.send, "", "bye"} {
			_, _ = io.WriteString(conn, text) // if it fails, so does the read
		}
		if got, err := io.ReadAll(conn); err != nil || string(got) != test.want {
			t.Errorf("%s: got %q and %v, want %q", test.url, got, err, test.want)
		}
	}
}

func TestMessagesThatArriveTogetherAreReadTogether(t *testing.T) {
	type socketKey struct{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = ws.CloseNow() }()
		_, _, _ = ws.Read(r.Context()) // if it fails, so does the client's read
		_, _ = io.WriteString(r.Context().Value(socketKey{}).(net.Conn), "\x82\x01a\x81\x01b\x82\x01c\x88\x00")
		_, _, _ = ws.Read(r.Context())
	}))
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, socketKey{}, c) }
	server.Start()
	t.Cleanup(server.Close)
	conn, err := dialURL(t, "ws://"+server.Listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(conn, "go") // if it fails, so does the read
	got := make([]byte, 10)
	if n, err := conn.Read(got); string(got[:n]) != "abc" {
		t.Errorf("got %q and %v", got[:n], err)
	}
}

func TestAFailedHandshakeNamesItsCauseAndNoSecret(t *testing.T) {
	plain, _ := serve(t, httptest.NewServer)
	secure, trust := serve(t, httptest.NewTLSServer)
	otherName := trust.Clone()
	otherName.ServerName = "other.test"
	for _, test := range []struct {
		url    string
		config *tls.Config
		want   string
	}{
		{"mqtts://u:secret@" + secure, nil, "unknown authority"},
		{"mqtts://u:secret@" + secure, otherName, "not other.test"},
		{"stomp+ssl://u:secret@" + plain, trust, "does not look like a TLS handshake"},
		{"ws://u:secret@" + plain + "/closed?token=secret", nil, `status 403: "not today"`},
		{"ws://u:secret@" + plain + "/broken?token=secret", nil, "the WebSocket handshake with " + plain + " failed"},
	} {
		if _, err := dialURL(t, test.url, test.config); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v, want %q", test.url, err, test.want)
		}
	}
}

func TestUnusableFilesAreNamed(t *testing.T) {
	junk := filepath.Join(t.TempDir(), "junk")
	if err := os.WriteFile(junk, []byte("junk"), 0o600); err != nil {
		t.Fatal(err)
	}
	for files, want := range map[TLSFiles]string{
		{CA: junk + "2"}: "cannot read the CA", {CA: junk}: "holds no certificate",
		{Key: junk}: "without its certificate", {Cert: junk}: "cannot use the certificate " + junk,
	} {
		if _, err := files.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", files, err, want)
		}
	}
}
