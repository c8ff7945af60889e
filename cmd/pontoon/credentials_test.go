package main

import (
	"strings"
	"testing"

	"pontoon/internal/dial"
)

func TestALoginComesFromFlagsThenTheURLThenTheEnvironment(t *testing.T) {
	t.Setenv("PONTOON_PASSWORD", "env")
	for _, test := range []struct {
		flags     credentials
		url, want string
	}{
		{credentials{}, "mqtt://h", ""},
		{credentials{}, "mqtt://u@h", "u:env"},
		{credentials{}, "mqtt://u:@h", "u:"},
		{credentials{}, "mqtt://u:url@h", "u:url"},
		{credentials{user: "f"}, "mqtt://h", "f:env"},
		{credentials{user: "f", password: "flag"}, "mqtt://u:url@h", "f:flag"},
	} {
		if targets, _, err := test.flags.resolve(test.url); err != nil || targets[0].User.String() != test.want {
			t.Errorf("%v and %s give %#v and %v, want %s", test.flags, test.url, targets, err, test.want)
		}
	}
}

func TestFlagsThatWouldHaveNoEffectAreRefused(t *testing.T) {
	for flags, want := range map[credentials]string{
		{password: "p"}: "needs a user", {files: dial.TLSFiles{CA: "ca.crt"}}: "need a URL with TLS",
	} {
		if _, _, err := flags.resolve("mqtt://h"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", flags, err)
		}
	}
}
