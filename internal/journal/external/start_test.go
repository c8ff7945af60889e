package external

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/certtest"
	"pontoon/internal/journal"
	"pontoon/internal/natstest"
)

func refusal(t *testing.T, config *configs.Config) error {
	t.Helper()
	var log bytes.Buffer
	c, err := Connect(t.Context(), config, zerolog.New(zerolog.SyncWriter(&log)))
	if err == nil {
		c.Close()
	} else if all := err.Error() + log.String(); strings.Contains(all, "hunter") || strings.Contains(all, "is not ready after") {
		t.Errorf("it waited, or showed a secret: %s", all)
	}
	return err
}

func TestOnOneServer(t *testing.T) {
	t.Parallel()
	servers := natstest.StartWith(t, natstest.Options{Servers: 1, Config: "max_payload: 8KB"})
	js := operator(t, servers)
	config := func(name string, settings ...string) *configs.Config {
		return configOf(t, servers, append(settings, "CLUSTER__NAME="+name)...)
	}

	t.Run("three replicas are refused with the cure", func(t *testing.T) {
		three := config("three")
		three.Store.NATS.Replicas = 3
		wantError(t, refusal(t, three), nil, "set store.nats.replicas: 1")
	})
	t.Run("commits keep to max_payload, and members share max_size", func(t *testing.T) {
		c, data := connect(t, config("small", "STORE__MAX_SIZE=8MiB", "CLUSTER__MEMBERS=2")), bytes.Repeat([]byte("x"), 100<<10)
		mustCommit(t, fenced(t, c, 1), data)
		s := open(t, c, 1)
		if wantReplay(t, s, data); s.MaxBytes != 4<<20 {
			t.Errorf("a member has %d bytes", s.MaxBytes)
		}
	})
	t.Run("another member count or hash version is a mismatch", func(t *testing.T) {
		c := connect(t, config("count", "CLUSTER__MEMBERS=2"))
		wantError(t, refusal(t, config("count")), journal.ErrMismatch, "has 2 members, and cluster.members is 1")
		next := c.header
		next.HashVersion++
		check(t, c.writeHeader(next))
		wantError(t, refusal(t, config("count", "CLUSTER__MEMBERS=2")), journal.ErrMismatch, "hash version")
	})
	t.Run("a journal that is deleted or emptied is damaged", func(t *testing.T) {
		running := fenced(t, connect(t, config("gone", "CLUSTER__MEMBERS=3")), 2)
		check(t, js.DeleteStream(t.Context(), "gone_journal_0"))
		check(t, streamOf(t, js, "gone_journal_1").Purge(t.Context()))
		check(t, js.DeleteStream(t.Context(), "gone_journal_2"))
		_, err := js.CreateStream(t.Context(), streamConfig("gone_journal_2", "gone.journal.2", 1))
		check(t, err)
		_, err = commit(running, []byte("a"))
		wantError(t, err, nil, "emptied or replaced")
		c := connect(t, config("gone", "CLUSTER__MEMBERS=3"))
		for member := range 3 {
			_, err := c.Open(t.Context(), member)
			wantError(t, err, journal.ErrDamaged, "pontoon store verify")
		}
	})
	t.Run("a deleted header is made again from the journals", func(t *testing.T) {
		mustCommit(t, fenced(t, connect(t, config("headless")), 0), []byte("kept"))
		check(t, js.DeleteStream(t.Context(), "headless_header"))
		wantError(t, refusal(t, config("headless", "CLUSTER__MEMBERS=2")), journal.ErrMismatch, "")
		wantReplay(t, open(t, connect(t, config("headless")), 0), []byte("kept"))
	})
	t.Run("a stream that is set to drop records is refused", func(t *testing.T) {
		c, edited := connect(t, config("aging")), streamConfig("aging_journal_0", "aging.journal.0", 1)
		edited.MaxAge = time.Hour
		_, err := js.UpdateStream(t.Context(), edited)
		check(t, err)
		_, err = c.Open(t.Context(), 0)
		wantError(t, err, journal.ErrMismatch, "drop old records")
	})
	t.Run("an import keeps nodes away, and leaves a whole store or none", func(t *testing.T) {
		_, err := Inspect(t.Context(), config("built"))
		wantError(t, err, ErrNoStore, "")
		failed, refused := errors.New("failed"), errors.New("refused")
		build := func(outcome error) error {
			return Build(t.Context(), config("built"), 7, func(*Cluster) error { return refused }, func(stores []*Store) error {
				wantError(t, refusal(t, config("built")), nil, "did not finish")
				return errors.Join(stores[0].Log.Adopt(7), stores[0].Log.Fence(), outcome)
			})
		}
		wantError(t, build(failed), failed, "")
		_, err = Inspect(t.Context(), config("built"))
		wantError(t, err, ErrNoStore, "")
		check(t, build(nil))
		fenced(t, connect(t, config("built")), 0)
		wantError(t, build(nil), refused, "")
	})
	t.Run("a server that starts late is waited for", func(t *testing.T) {
		servers.Kill(0)
		restart := sync.OnceFunc(func() { servers.Restart(0) })
		log := zerolog.New(zerolog.NewTestWriter(t)).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, text string) {
			if text == "waiting for NATS" {
				restart()
			}
		}))
		c, err := Connect(t.Context(), config("late"), log)
		check(t, err)
		c.Close()
	})
}

func TestTheAccountsLimitAndServersThatDoNotSyncAreSeen(t *testing.T) {
	t.Parallel()
	servers := natstest.StartWith(t, natstest.Options{Servers: 1, SyncInterval: "2m", Client: []nats.Option{nats.UserInfo("a", "a")}, Config: `
system_account: SYS
accounts {
  SYS {exports: [{service: "$SYS.REQ.SERVER.PING.JSZ", response_type: stream}]}
  A {jetstream: {max_file: 100MB}, imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ"}}]
     users: [{user: a, password: a}, {user: b, password: b, permissions: {publish: ["pontoon.>"]}}
       {user: c, password: c, permissions: {publish: ["pontoon.>", "$JS.API.>"], subscribe: ["_INBOX.>"]}}]}
}`})
	login := func(name string) *configs.Config {
		return configOf(t, servers, "STORE__NATS__USER="+name, "STORE__NATS__PASSWORD="+name, "STORE__MAX_SIZE=1GiB")
	}
	fenced(t, connect(t, login("c")), 0)
	var log bytes.Buffer
	c, err := Connect(t.Context(), login("a"), zerolog.New(&log))
	check(t, err)
	defer c.Close()
	if room := open(t, c, 0).MaxBytes; room != 80<<20 || !strings.Contains(log.String(), "acknowledges before fsync") {
		t.Errorf("%d bytes, and the log:\n%s", room, &log)
	}
	wantError(t, refusal(t, login("b")), nats.ErrPermissionViolation, "$JS.API")
}

func TestLoginsAndTLS(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t, "nats")
	server, client := ca.Server("nats.test"), ca.Client("node")
	secure := ca.ClientConfig(client)
	secure.ServerName = "nats.test"
	trust := []string{"TLS__CA=" + ca.CertFile(), "TLS__SERVER_NAME=nats.test"}
	user, seed := newKey(t, nkeys.CreateUser)
	_, otherSeed := newKey(t, nkeys.CreateUser)
	operatorConfig, creds := newOperator(t)
	_, otherCreds := newOperator(t)
	byKey, err := credentialsOption(seed)
	check(t, err)
	file := func(text string) string { return "CREDENTIALS=" + certtest.File(t, []byte(text)) }

	for name, test := range map[string]struct {
		servers   natstest.Options
		good, bad [][]string
		advice    string
	}{
		"password": {natstest.Options{User: "u", Password: "hunter2"},
			[][]string{{"USER=u", "PASSWORD=hunter2"}, {"@u:hunter2"}}, [][]string{{}, {"@u:hunter3"}, {"USER=u", "PASSWORD=hunter3"}}, "check the login"},
		"token": {natstest.Options{Token: "hunter2"}, [][]string{{"TOKEN=hunter2"}, {"@hunter2"}}, [][]string{{"@hunter3"}, {"CREDENTIALS=hunter2"}, {file("hunter2")}}, "store.nats.credentials"},
		"nkey": {natstest.Options{Config: fmt.Sprintf("authorization {users: [{nkey: %s}]}", user), Client: []nats.Option{byKey}},
			[][]string{{file(seed + "\n")}, {"CREDENTIALS=" + seed}}, [][]string{{file(otherSeed)}}, "check the login"},
		"creds": {natstest.Options{Config: operatorConfig, Client: []nats.Option{nats.UserCredentialBytes([]byte(creds))}},
			[][]string{{file(creds)}, {"CREDENTIALS=" + creds}}, [][]string{{file(otherCreds)}}, "check the login"},
		"tls": {natstest.Options{Cert: server.CertFile(), Key: server.KeyFile(), ClientCA: ca.CertFile(), Client: []nats.Option{nats.Secure(secure)}},
			[][]string{append([]string{"TLS__CERT=" + client.CertFile(), "TLS__KEY=" + client.KeyFile()}, trust...)}, [][]string{{}, trust[:1], trust}, "store.nats.tls"},
	} {
		t.Run(name, func(t *testing.T) {
			test.servers.Servers = 1
			servers := natstest.StartWith(t, test.servers)
			config := func(keys []string) *configs.Config {
				var settings []string
				for _, key := range keys {
					if login, inURL := strings.CutPrefix(key, "@"); inURL {
						key = "URLS=" + strings.Replace(servers.URLs()[0], "//", "//"+login+"@", 1)
					}
					settings = append(settings, "STORE__NATS__"+key)
				}
				return configOf(t, servers, settings...)
			}
			for _, keys := range test.good {
				mustCommit(t, fenced(t, connect(t, config(keys)), 0), []byte("a"))
			}
			for _, keys := range test.bad {
				wantError(t, refusal(t, config(keys)), nil, test.advice)
			}
		})
	}
}

func newKey(t *testing.T, create func() (nkeys.KeyPair, error)) (public, seed string) {
	t.Helper()
	key, err := create()
	check(t, err)
	public, err = key.PublicKey()
	check(t, err)
	text, err := key.Seed()
	check(t, err)
	return public, string(text)
}

// newOperator returns a server's settings for an account with JetStream, and the creds of a user in it.
func newOperator(t *testing.T) (config, creds string) {
	t.Helper()
	sign := func(claims jwt.Claims, seed string) string {
		key, err := nkeys.FromSeed([]byte(seed))
		check(t, err)
		token, err := claims.Encode(key)
		check(t, err)
		return token
	}
	operator, operatorSeed := newKey(t, nkeys.CreateOperator)
	system, _ := newKey(t, nkeys.CreateAccount)
	account, accountSeed := newKey(t, nkeys.CreateAccount)
	user, userSeed := newKey(t, nkeys.CreateUser)
	claims := jwt.NewAccountClaims(account)
	claims.Limits.DiskStorage = -1
	text, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user), accountSeed), []byte(userSeed))
	check(t, err)
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%s: %q, %s: %q}", sign(jwt.NewOperatorClaims(operator), operatorSeed),
		system, system, sign(jwt.NewAccountClaims(system), operatorSeed), account, sign(claims, operatorSeed)), string(text)
}
