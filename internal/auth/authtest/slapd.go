// Package authtest gives tests a directory, an OAuth provider and LTPA tokens, all made on the spot.
package authtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"pontoon/internal/certtest"
)

// Need returns a program's path. Without it a test is skipped, or fails in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing", program)
	}
	t.Skipf("%s is missing", program)
	return ""
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// BindPassword is the gateway's own in a Slapd.
const BindPassword = "gateway-bind-secret"

// Slapd is an OpenLDAP server on loopback. It takes a bind with an empty password for an anonymous
// one, as Active Directory does.
type Slapd struct {
	// URL has StartTLS, and CA is the file that both URLs' certificate is verified with.
	URL, SecureURL, CA string

	t       testing.TB
	config  string
	process *exec.Cmd
}

// Person is an entry whose password is "secret-of-" and its UID.
type Person struct {
	UID, Unit string
	Groups    []string
}

// StartSlapd returns once the server answers.
func StartSlapd(t testing.TB, people ...Person) *Slapd {
	t.Helper()
	slapadd, ca := Need(t, "slapadd"), certtest.NewCA(t, "directory")
	server := ca.Server("127.0.0.1")
	s := &Slapd{t: t, CA: ca.CertFile(), config: filepath.Join(t.TempDir(), "slapd.conf")}
	plain, secure := listen(t), listen(t)
	s.URL, s.SecureURL = "ldap://"+plain.Addr().String(), "ldaps://"+secure.Addr().String()
	check(t, os.WriteFile(s.config, fmt.Appendf(nil, `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile %q
TLSCertificateKeyFile %q
database mdb
dbnosync
suffix "dc=test"
rootdn "cn=gateway,dc=test"
rootpw %s
directory %q
`, server.CertFile(), server.KeyFile(), BindPassword, filepath.Dir(s.config)), 0o600))
	load := exec.Command(slapadd, "-q", "-f", s.config)
	load.Stdin = strings.NewReader(entries(people))
	if output, err := load.CombinedOutput(); err != nil {
		t.Fatalf("slapadd: %v: %s", err, output)
	}
	_, _ = plain.Close(), secure.Close()
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

func entries(people []Person) string {
	text := "dn: dc=test\nobjectClass: domain\ndc: test\n\n"
	for _, unit := range []string{"people", "guests", "groups"} {
		text += fmt.Sprintf("dn: ou=%s,dc=test\nobjectClass: organizationalUnit\nou: %[1]s\n\n", unit)
	}
	members := map[string]string{}
	for i, p := range people {
		dn := fmt.Sprintf("uid=%s,ou=%s,dc=test", ldap.EscapeDN(p.UID), p.Unit)
		text += fmt.Sprintf("dn: %s\nobjectClass: inetOrgPerson\nuid: %s\ncn: x\nsn: x\nmail: person%d@example.com\nuserPassword: secret-of-%[2]s\n\n", dn, p.UID, i)
		for _, group := range p.Groups {
			members[group] += "member: " + dn + "\n"
		}
	}
	for group, lines := range members {
		text += fmt.Sprintf("dn: cn=%s,ou=groups,dc=test\nobjectClass: groupOfNames\ncn: %[1]s\n%s\n", group, lines)
	}
	return text
}

// Keys returns those of auth.ldap other than url, for a YAML flow mapping.
func (s *Slapd) Keys() string {
	return `bind_dn: "cn=gateway,dc=test", bind_password: ` + BindPassword + `, user_base: "dc=test", group_base: "ou=groups,dc=test"`
}

// Start runs a server that was stopped, on the same ports.
func (s *Slapd) Start() {
	s.t.Helper()
	s.process = exec.Command(Need(s.t, "slapd"), "-d", "0", "-f", s.config, "-h", s.URL+" "+s.SecureURL)
	check(s.t, s.process.Start())
	deadline := time.Now().Add(30 * time.Second)
	for now := range time.Tick(10 * time.Millisecond) {
		conn, err := ldap.DialURL(s.URL)
		if err == nil {
			err = conn.Bind("cn=gateway,dc=test", BindPassword)
			_ = conn.Close()
		}
		if err == nil {
			return
		} else if now.After(deadline) {
			s.t.Fatalf("slapd does not answer: %v", err)
		}
	}
}

// Stop kills the server.
func (s *Slapd) Stop() {
	if s.process != nil && s.process.Process != nil {
		_, _ = s.process.Process.Kill(), s.process.Wait()
		s.process = nil
	}
}
