package socket

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/auth"
	"pontoon/internal/budget"
	"pontoon/internal/door"
)

// attachRecorder is an engine that admits nobody.
type attachRecorder struct {
	door.Engine
	asked bool
}

func (r *attachRecorder) Attach(door.Hello, door.Watcher) (door.Attachment, door.Welcome, error) {
	r.asked = true
	return nil, door.Welcome{}, errors.New("closed")
}

type tcpPipe struct{ net.Conn }

func (tcpPipe) RemoteAddr() net.Addr { return new(net.TCPAddr) }

func settingsWith(t *testing.T, anonymous string) Settings {
	config := &configs.Config{Auth: configs.Auth{Anonymous: anonymous}}
	logins, err := auth.Open(config, nil, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	return Settings{Listener: &configs.Listener{MaxConnections: 1}, Limits: &config.Limits, Logins: logins}
}

// greeted returns a connection that has got as far as its CONNECT.
func greeted(t *testing.T, settings Settings, options Options) *Conn {
	near, _ := net.Pipe()
	options.Tally = new(Tally)
	c := &Conn{server: &Server{options: options, conns: map[*Conn]struct{}{}}, settings: &settings, socket: tcpPipe{near}}
	c.server.settings.Store(&settings)
	c.account = budget.New(budget.Limits{}).Open(c)
	c.server.add(c)
	t.Cleanup(c.close)
	return c
}

func TestALoginThatIsWithdrawnBeforeItAttachesTakesNoSessionOver(t *testing.T) {
	engine := new(attachRecorder)
	c := greeted(t, settingsWith(t, "true"), Options{Engine: engine, Log: zerolog.Nop()})
	if _, err := c.LogIn("id", "", ""); err != nil {
		t.Fatal(err)
	}
	c.server.Reload(settingsWith(t, "false"))
	if _, err := c.Attach(door.Hello{}, 0); door.CauseOf(err) != door.NotAuthorized || engine.asked {
		t.Errorf("got %v, and the engine was asked: %v", err, engine.asked)
	}
}

func TestTheAuditLineHasANameButNoToken(t *testing.T) {
	const opaque = "2YotnFZFEjr1zCsicMWpAA"
	for _, test := range []struct {
		user, password string
		shown          bool
	}{
		{"erp", "wrong", true},
		{"erp", "", true},
		{"firstname.lastname@example.com", "wrong", true},
		{"IMA_OAUTH_ACCESS_TOKEN", "", true},
		{"eyJhbGciOiJub25lIn0.e30.", "x", false},
		{strings.Repeat(opaque, 4), "x", false},
		{opaque, "", false},
		{opaque, opaque, false},
		{opaque, "IMA_OAUTH_ACCESS_TOKEN", false},
	} {
		var log bytes.Buffer
		_, err := greeted(t, settingsWith(t, "false"), Options{Log: zerolog.New(&log)}).LogIn("id", test.user, test.password)
		if err == nil || !strings.Contains(log.String(), "refused a login") || strings.Contains(log.String(), test.user) != test.shown {
			t.Errorf("%+v got %v, and logged %s", test, err, &log)
		}
	}
}
