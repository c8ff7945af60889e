package configs_test

import (
	"os"
	"path/filepath"
	"testing"

	"pontoon/configs"
)

func TestListenerAdminAndAuthCanBeCompared(t *testing.T) {
	load := func(text string) *configs.Config {
		file := filepath.Join(t.TempDir(), "pontoon.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := configs.Load(configs.Source{File: file})
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	const plain = "listeners: [{protocol: mqtt}]"
	a, b := load(plain), load(plain)
	if a.Listeners[0] != b.Listeners[0] || a.Admin != b.Admin || a.Auth != b.Auth {
		t.Errorf("one file gives %+v and %+v", a, b)
	}
	if other := load(plain + "\nauth: {users: [{name: ann, groups: staff}]}"); other.Auth == a.Auth {
		t.Error("a user makes no difference")
	}
}
