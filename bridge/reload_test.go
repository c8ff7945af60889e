package bridge

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/certtest"
	"pontoon/internal/manage"
)

// rig is a gateway that follows a file.
type rig struct {
	*testing.T
	*Gateway
	source configs.Source
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(more string) {
	r.Helper()
	r.must(os.WriteFile(r.source.File, []byte("listeners: [{protocol: mqtt, address: '127.0.0.1:0'}]\nadmin: {address: '127.0.0.1:0'}\n"+more), 0o600))
}

// newRig calls meanwhile between the loading of the configuration and the start.
func newRig(t *testing.T, more string, log zerolog.Logger, meanwhile func(*rig)) *rig {
	r := &rig{T: t, source: configs.Source{File: filepath.Join(t.TempDir(), "p.yaml"), DataDir: t.TempDir()}}
	r.write(more)
	files := Follow(r.source)
	config, err := configs.Load(r.source)
	r.must(err)
	meanwhile(r)
	r.Gateway, err = files.Start(config, log)
	r.must(err)
	t.Cleanup(func() { r.must(r.Close()) })
	return r
}

// stepped stops the watcher, so that a test can take its place.
func (r *rig) stepped() *rig {
	r.stopBackground()
	r.background.Wait()
	return r
}

func TestAFileThatChangesDuringStartUpIsReloaded(t *testing.T) {
	r := newRig(t, "", zerolog.Nop(), func(r *rig) { r.write("queues: [{name: q}]") })
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(30 * time.Second); len(r.current.Load().config.Queues) == 0; <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatal("the change was missed")
		}
	}
}

func TestTheWatcherWaitsForAnEmptiedFileAndLogsAFailureOnce(t *testing.T) {
	users, log := filepath.Join(t.TempDir(), "users"), new(strings.Builder)
	if err := os.WriteFile(users, []byte("ann:$2a$04$"+strings.Repeat("a", 53)), 0o600); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, "auth: {users_file: '"+users+"'}", zerolog.New(zerolog.SyncWriter(log)).Level(zerolog.WarnLevel), func(*rig) {}).stepped()
	reloads := func(now snapshot, sameLooks int) bool {
		before := r.current.Load()
		r.reloadChanged(now, sameLooks)
		return r.current.Load() != before
	}
	r.must(os.Truncate(users, 0))
	if now := r.files.note(); reloads(now, settledLooks) || !reloads(now, emptiedLooks) {
		t.Error("an emptied users file applies too soon, or never")
	}
	r.write("queues: [{name: q}]")
	stale := r.files.note()
	r.write("")
	if reloads(stale, emptiedLooks) {
		t.Error("a file applies that has changed since it settled")
	}
	r.must(os.Truncate(r.source.File, 0))
	for range 2 {
		if reloads(r.files.note(), emptiedLooks) || strings.Count(log.String(), "has become empty") != 1 {
			t.Errorf("an emptied configuration applies, or the log is\n%s", log)
		}
	}
}

func TestAnExpiredAdminCertificateIsLoggedAtStartAndReload(t *testing.T) {
	expired := certtest.NewCA(t, "ca").Issue(&x509.Certificate{NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour)})
	config, err := configs.Load(configs.Source{DataDir: t.TempDir(), File: certtest.File(t, fmt.Appendf(nil,
		"listeners: [{protocol: mqtt, address: '127.0.0.1:0'}]\nadmin: {address: '127.0.0.1:0', tls: {cert: %q, key: %q}}", expired.CertFile(), expired.KeyFile()))})
	r, log := &rig{T: t}, new(strings.Builder)
	r.must(err)
	r.Gateway, err = Start(config, zerolog.New(zerolog.SyncWriter(log)))
	r.must(err)
	_, err = r.Reload(config)
	r.must(errors.Join(err, r.Close()))
	if strings.Count(log.String(), "a TLS file is out of date") != 2 {
		t.Errorf("the log is\n%s", log)
	}
}

func TestReloadsAreSafeAgainstEachOtherAndClose(t *testing.T) {
	r := newRig(t, "", zerolog.Nop(), func(*rig) {})
	r.write("queues: [{name: q}]")
	config, err := configs.Load(r.source)
	r.must(err)
	var all, once sync.WaitGroup
	for _, reload := range []func() (Reloaded, error){
		func() (Reloaded, error) { return r.Reload(config) },
		func() (Reloaded, error) { return r.ReloadFiles("test") },
	} {
		once.Add(1)
		all.Go(func() {
			_, err := reload()
			for once.Done(); err == nil; {
				_, err = reload()
			}
			if !errors.Is(err, admin.ErrNotRunning) {
				t.Error(err)
			}
		})
	}
	once.Wait()
	r.must(r.Close())
	all.Wait()
}

func TestAnEngineThatWasOpeningGetsTheLatestConfiguration(t *testing.T) {
	r := newRig(t, "", zerolog.Nop(), func(*rig) {}).stepped()
	m := r.core.(*member)
	opened, engine := m.config.Load(), m.engine.Swap(nil)
	r.write("queues: [{name: q}]")
	_, err := r.ReloadFiles("test")
	m.install(engine, opened)
	r.must(err)
	_, err = m.manager().Subscription(manage.Ref{Queue: true, ID: "q"})
	r.must(err)
}
