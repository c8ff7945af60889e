// Package certtest makes certificate authorities, certificates and revocation lists for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Cert is a certificate with its key. One from NewCA or Intermediate can issue others.
type Cert struct {
	X509 *x509.Certificate
	Key  *ecdsa.PrivateKey

	t      testing.TB
	issuer *Cert // nil for a root
}

// NewCA returns a root authority.
func NewCA(t testing.TB, name string) *Cert {
	t.Helper()
	return issue(t, nil, authority(name))
}

// Intermediate returns an authority below c.
func (c *Cert) Intermediate(name string) *Cert { return c.Issue(authority(name)) }

func authority(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
}

// Server returns a server's certificate for some hosts, or else for localhost and its addresses.
func (c *Cert) Server(hosts ...string) *Cert {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	return c.leaf(hosts[0], hosts, x509.ExtKeyUsageServerAuth)
}

// Client returns a client's certificate. Each alternative name is an IP address, a URI, an e-mail
// address or a DNS name, by its look.
func (c *Cert) Client(commonName string, alternativeNames ...string) *Cert {
	return c.leaf(commonName, alternativeNames, x509.ExtKeyUsageClientAuth)
}

func (c *Cert) leaf(commonName string, names []string, usage x509.ExtKeyUsage) *Cert {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
	for _, name := range names {
		switch ip := net.ParseIP(name); {
		case ip != nil:
			template.IPAddresses = append(template.IPAddresses, ip)
		case strings.Contains(name, ":"):
			uri, err := url.Parse(name)
			check(c.t, err)
			template.URIs = append(template.URIs, uri)
		case strings.Contains(name, "@"):
			template.EmailAddresses = append(template.EmailAddresses, name)
		default:
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return c.Issue(template)
}

// Issue signs any template. Without NotAfter it is valid from an hour ago for a day.
func (c *Cert) Issue(template *x509.Certificate) *Cert { return issue(c.t, c, template) }

func issue(t testing.TB, issuer *Cert, template *x509.Certificate) *Cert {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	parent, signer := template, key
	if issuer != nil {
		parent, signer = issuer.X509, issuer.Key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(t, err)
	parsed, err := x509.ParseCertificate(der)
	check(t, err)
	return &Cert{X509: parsed, Key: key, t: t, issuer: issuer}
}

// TLS returns the certificate with its intermediates and its key.
func (c *Cert) TLS() tls.Certificate {
	chain := [][]byte{c.X509.Raw}
	for above := c.issuer; above != nil && above.issuer != nil; above = above.issuer {
		chain = append(chain, above.X509.Raw)
	}
	return tls.Certificate{Certificate: chain, PrivateKey: c.Key, Leaf: c.X509}
}

// PEM returns the certificate, followed by its intermediates.
func (c *Cert) PEM() (text []byte) {
	for _, der := range c.TLS().Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

// KeyPEM returns the private key.
func (c *Cert) KeyPEM() []byte {
	der, err := x509.MarshalPKCS8PrivateKey(c.Key)
	check(c.t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// CertFile writes PEM to a new file, and returns its path.
func (c *Cert) CertFile() string { return File(c.t, c.PEM()) }

// KeyFile writes KeyPEM to a new file, and returns its path.
func (c *Cert) KeyFile() string { return File(c.t, c.KeyPEM()) }

// CRL returns an authority's revocation list in PEM, good for a day.
func (c *Cert) CRL(revoked ...*Cert) []byte {
	return c.CRLUntil(time.Now().Add(24*time.Hour), revoked...)
}

// CRLUntil is CRL with the time of the next update, which may be past.
func (c *Cert) CRLUntil(nextUpdate time.Time, revoked ...*Cert) []byte {
	list := &x509.RevocationList{Number: big.NewInt(time.Now().UnixNano()), ThisUpdate: nextUpdate.Add(-25 * time.Hour), NextUpdate: nextUpdate}
	for _, cert := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: cert.X509.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, c.X509, c.Key)
	check(c.t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})
}

// Pool returns a pool that trusts only c.
func (c *Cert) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.X509)
	return pool
}

// ClientConfig trusts c for the server localhost. It shows own, unless that is nil, whichever
// authorities the server asks for.
func (c *Cert) ClientConfig(own *Cert) *tls.Config {
	config := &tls.Config{RootCAs: c.Pool(), ServerName: "localhost", MinVersion: tls.VersionTLS12}
	if own != nil {
		certificate := own.TLS()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return config
}

// File writes parts to a new file that lasts as long as the test, and returns its path.
func File(t testing.TB, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	Replace(t, path, parts...)
	return path
}

// Replace gives a file new contents in one step.
func Replace(t testing.TB, path string, parts ...[]byte) {
	t.Helper()
	var all []byte
	for _, part := range parts {
		all = append(all, part...)
	}
	check(t, os.WriteFile(path+".new", all, 0o600))
	check(t, os.Rename(path+".new", path))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
