package admin_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"pontoon/internal/admin"
	"pontoon/internal/admin/admintest"
	"pontoon/internal/manage"
)

// rig is an admin port on loopback with no token, unless a test changes that.
type rig struct {
	engine admintest.Engine
	access admin.Access
	absent bool // there is no engine
	log    strings.Builder
}

func newRig() *rig { return &rig{access: admin.Access{Loopback: true}} }

func (r *rig) options() admin.Options {
	return admin.Options{NotReady: func() error { return nil }, Access: r.access, Log: zerolog.New(&r.log).Level(zerolog.InfoLevel),
		Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		Engine: func() manage.Engine {
			if r.absent {
				return nil
			}
			return &r.engine
		}}
}

// do takes a request as "METHOD PATH [BODY]", with a PATH under /api/v1 unless it is a health check.
func (r *rig) do(line string, headers ...string) *httptest.ResponseRecorder {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	if path != "/healthz" && path != "/readyz" {
		path = admin.Prefix + path
	}
	return r.request(method, path, body, headers...)
}

func (r *rig) request(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Host = "127.0.0.1:8161"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	reply := httptest.NewRecorder()
	admin.NewHandler(r.options()).ServeHTTP(reply, request)
	return reply
}

func decode[T any](t *testing.T, reply *httptest.ResponseRecorder, status int) (value T) {
	t.Helper()
	if err := json.Unmarshal(reply.Body.Bytes(), &value); err != nil || reply.Code != status {
		t.Fatalf("got %d %.300s (%v), want %d", reply.Code, reply.Body, err, status)
	}
	return value
}

func wantError(t *testing.T, reply *httptest.ResponseRecorder, status int, phrase string) {
	t.Helper()
	if text := decode[map[string]string](t, reply, status)["error"]; text == "" || !strings.Contains(text, phrase) {
		t.Errorf("the error is %q, want %q in it", text, phrase)
	}
}

func wantBody(t *testing.T, reply *httptest.ResponseRecorder, want string) {
	t.Helper()
	if got := strings.TrimSpace(reply.Body.String()); reply.Code != http.StatusOK || got != want {
		t.Errorf("got %d %s\nwant    %s", reply.Code, got, want)
	}
}
