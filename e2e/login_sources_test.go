package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pontoon/internal/auth/authtest"
)

func loginPasswd(t *testing.T, input string, args ...string) (string, error) {
	t.Helper()
	command := opsPontoon(append([]string{"passwd"}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	return strings.TrimSuffix(string(output), "\n"), err
}

func loginSet(t *testing.T, input string, args ...string) string {
	t.Helper()
	output, err := loginPasswd(t, input, args...)
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return output
}

func loginBoth(t *testing.T, g *gateway, user, secret string) (*mqttClient, *stompClient) {
	t.Helper()
	return mqttConnect(t, g, mqttHello{user: user, password: secret}), stompConnect(t, g, "login:"+user, "passcode:"+secret)
}

// loginRefused tries MQTT 5, MQTT 3.1.1 and STOMP.
func loginRefused(t *testing.T, g *gateway, user, secret string, code5, code3 int, words string) {
	t.Helper()
	mqttWantReason(t, mqttRefused(t, g, mqttHello{user: user, password: secret}), code5, words)
	mqttEqual(t, "the return code", mqttRefused(t, g, mqttHello{version: mqtt311, user: user, password: secret}).code, code3)
	c := stompDial(t, g, "stomp")
	c.write("CONNECT", "", "accept-version:1.2", "host:localhost", "login:"+user, "passcode:"+secret)
	c.refused(words)
}

func TestLoginByEverySourceOverBothProtocols(t *testing.T) {
	directory := authtest.StartSlapd(t, authtest.Person{UID: "d*(n)", Unit: "people", Groups: []string{"staff"}})
	issuer, websphere, users := authtest.StartIssuer(t), authtest.NewWebSphere(t), filepath.Join(t.TempDir(), "users")
	loginSet(t, "secret-of-file\r\n", users, "file")
	hash := loginSet(t, "secret-of-yaml")
	g := startGateway(t, fmt.Sprintf(`log: {level: trace}
auth:
  users: [{name: yaml, password_hash: %q}]
  users_file: %q
  ldap: {url: %q, %s}
  oauth: {issuer: %q, audience: pontoon, introspection_url: %q, client_id: gateway, client_secret: %s}
  ltpa: {keys_file: %q, password: %s}
policies:
  connection:
    - {name: yaml, match: {user: yaml}}
    - {name: file, match: {user: file}}
    - {name: ltpa, match: {user: lotus}}
    - {name: staff, match: {group: staff}}
`, hash, users, directory.URL, directory.Keys(), issuer.URL, issuer.URL+"/introspect", authtest.ClientSecret, websphere.KeysFile, authtest.LTPAPassword))

	secrets := []string{hash, "secret-of-", authtest.BindPassword, authtest.ClientSecret, authtest.LTPAPassword}
	for _, c := range []struct{ user, right, wrong, words string }{
		{"yaml", "secret-of-yaml", "secret-of-file", "password is wrong"},
		{"file", "secret-of-file", "secret-of-yaml", "password is wrong"},
		{"d*(n)", "secret-of-d*(n)", "", "password is wrong"},
		{"anybody", issuer.Token(authtest.Claims{"groups": "staff"}), issuer.Token(authtest.Claims{"aud": "other"}), "another audience"},
		{"IMA_OAUTH_ACCESS_TOKEN", `{"active":true,"sub":"opaque","groups":["staff"]}`, `{"active":false}`, "not active"},
		{"IMA_LTPA_TOKEN", websphere.Token(`u:user\:r/uid=lotus`, time.Now().Add(time.Hour)), websphere.Token(`u:user\:r/uid=lotus`, time.Unix(1, 0)), "expired"},
	} {
		loginRefused(t, g, c.user, c.wrong, 0x86, 4, c.words)
		loginBoth(t, g, c.user, c.right)
		if secrets = append(secrets, c.right); c.wrong != "" {
			secrets = append(secrets, c.wrong)
		}
	}
	loginRefused(t, g, "", "", 0x87, 5, "needs a login")

	device, application := loginBoth(t, g, "d*(n)", "secret-of-d*(n)")
	directory.Stop()
	issuer.Down.Store(true)
	loginRefused(t, g, "d*(n)", "secret-of-d*(n)", 0x88, 3, "LDAP login source is unavailable")
	loginRefused(t, g, "IMA_OAUTH_ACCESS_TOKEN", "secret-of-token", 0x88, 3, "OAuth login source is unavailable")
	application.subscribe("1", "/topic/t")
	device.send("t", 1, "still here")
	application.message("still here")

	g.stop()
	for _, secret := range secrets {
		if strings.Contains(g.output.String(), secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}

func TestLoginEndsWithItsPasswordOrToken(t *testing.T) {
	issuer, users := authtest.StartIssuer(t), filepath.Join(t.TempDir(), "users")
	for _, user := range []string{"kept", "changed", "removed"} {
		loginSet(t, "first", users, user)
	}
	g := startGateway(t, fmt.Sprintf("auth: {users_file: %q, clock_skew: 0s, oauth: {issuer: %q, audience: pontoon}}\n", users, issuer.URL))
	briefDevice, briefApplication := loginBoth(t, g, "token", issuer.Token(authtest.Claims{"exp": time.Now().Unix() + 4}))
	kept, _ := loginBoth(t, g, "kept", "first")
	changed, _ := loginBoth(t, g, "changed", "first")
	_, removed := loginBoth(t, g, "removed", "first")
	loginSet(t, "second", users, "changed")
	loginSet(t, "", "--delete", users, "removed")
	g.reload(g.config)
	changed.dismissed(0x87, "another password")
	removed.refused("has been removed")
	kept.sync()
	loginRefused(t, g, "changed", "first", 0x86, 4, "password is wrong")
	loginBoth(t, g, "changed", "second")
	briefApplication.refused("expired")
	briefDevice.next(mqttDISCONNECT)
}

func TestLoginPasswdEditsAFile(t *testing.T) {
	users := filepath.Join(t.TempDir(), "users")
	wantMode := func(want os.FileMode) {
		info, err := os.Stat(users)
		opsCheck(t, err)
		mqttEqual(t, "the mode", info.Mode().Perm(), want)
	}
	loginSet(t, " with spaces \nignored", users, "ann")
	wantMode(0o600)
	opsCheck(t, os.Chmod(users, 0o640))
	loginSet(t, strings.Repeat("x", 72), users, "bob")
	wantMode(0o640)
	for _, c := range []struct {
		input, words string
		args         []string
	}{
		{"\n", "is empty", nil},
		{strings.Repeat("x", 73), "longer than 72 bytes", []string{users, "ann"}},
		{"x", "cannot hold a colon", []string{users, "a:b"}},
		{"x", "never an argument", []string{users, "ann", "hunter2"}},
		{"", "has no user", []string{"--delete", users, "nobody"}},
	} {
		if output, err := loginPasswd(t, c.input, c.args...); err == nil || !strings.Contains(output, c.words) || strings.Contains(output, "hunter2") {
			t.Errorf("%v: got %q and %v, want %q", c.args, output, err, c.words)
		}
	}
	opsCheck(t, exec.Command(authtest.Need(t, "htpasswd"), "-vb", users, "ann", " with spaces ").Run())
}
