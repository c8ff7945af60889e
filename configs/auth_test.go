package configs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAuthKeysThatCannotWorkAreRefused(t *testing.T) {
	const directory = `ldap: {user_base: dc=a, url: "ldap://h", `
	for keys, want := range map[string]string{
		`users: [{name: a, password_hash: hunter2}]`:           "auth.users[0].password_hash: is not a hash in a supported format",
		`users: [{name: a, password_hash: ""}]`:                "auth.users[0].password_hash: is empty",
		`users: [{name: a}, {name: a}]`:                        `auth.users[1].name: "a" is also the name of auth.users[0]`,
		`ldap: {url: "ldap://h"}`:                              "auth.ldap.user_base: is needed",
		`ldap: {url: "h:389", user_base: dc=a}`:                "auth.ldap.url: is not a URL",
		`ldap: {url: "ldap://u:hunter2@h", user_base: dc=a}`:   "auth.ldap.url: must not hold",
		directory + `ca: f}`:                                   "auth.ldap.ca: needs ldaps://",
		directory + `bind_dn: cn=a}`:                           "auth.ldap.bind_password: is needed",
		directory + `bind_password: hunter2}`:                  "auth.ldap.bind_dn: is needed",
		directory + `user_filter: "(uid=a)"}`:                  "auth.ldap.user_filter: must hold {user}",
		directory + `group_attribute: ou}`:                     "auth.ldap.group_base: is needed",
		`oauth: {issuer: "https://h"}`:                         "auth.oauth.audience: is needed",
		`oauth: {issuer: h, audience: a}`:                      "auth.oauth.issuer: is not a URL",
		`oauth: {jwks_file: f, audience: a, client_id: c}`:     "auth.oauth.client_id: is used only",
		`ltpa: {keys_file: f}`:                                 "auth.ltpa.password: is needed",
		`oauth: {jwks_file: f, issuer: any-name, audience: a}`: "",
		`oauth: {introspection_url: "https://h/i"}`:            "",
	} {
		path := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(path, []byte("auth: {"+keys+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(Source{File: path})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), "a.yaml:1: "+want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
