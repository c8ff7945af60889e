package transport

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/budget"
	"pontoon/internal/certtest"
)

func derOf(text []byte) []byte {
	block, _ := pem.Decode(text)
	return block.Bytes
}

// versionOneCRL is what openssl ca writes when it has no crlnumber.
func versionOneCRL(t *testing.T, ca, revoked *certtest.Cert) []byte {
	t.Helper()
	ecdsaWithSHA256 := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}}
	list := pkix.TBSCertificateList{ //nolint:staticcheck // only this can be of version 1
		Signature: ecdsaWithSHA256, Issuer: ca.X509.Subject.ToRDNSequence(), ThisUpdate: time.Now().UTC(),
		RevokedCertificates: []pkix.RevokedCertificate{{SerialNumber: revoked.X509.SerialNumber, RevocationTime: time.Now().UTC()}},
	}
	signed, _ := asn1.Marshal(list)
	digest := sha256.Sum256(signed)
	signature, _ := ca.Key.Sign(rand.Reader, digest[:], nil)
	der, err := asn1.Marshal(pkix.CertificateList{
		TBSCertList: list, SignatureAlgorithm: ecdsaWithSHA256, SignatureValue: asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return der
}

// openWith opens a stream to a TLS client, and returns once the client has taken in all that was sent.
func openWith(t *testing.T, server *TLS, client *tls.Config) (*Stream, error) {
	t.Helper()
	near, far := net.Pipe()
	var reader sync.WaitGroup
	defer reader.Wait()
	defer func() { _ = near.Close() }()
	reader.Go(func() { _, _ = tls.Client(far, client).Read(make([]byte, 1)) })
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	// A pipe has no buffer, so the alert would wait for a client that is still writing.
	return Layers{Listener: new(configs.Listener), TLS: server}.Open(t.Context(), alertless{near}, &budget.New(budget.Limits{}).Open(nil).Reading)
}

type alertless struct{ net.Conn }

func (c alertless) Write(p []byte) (int, error) {
	if len(p) < 32 {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestRevocationReachesNewAndLiveConnections(t *testing.T) {
	root := certtest.NewCA(t, "root")
	upper := root.Intermediate("upper")
	lower := upper.Intermediate("lower")
	server, client, other := root.Server(), lower.Client("client"), lower.Client("other")
	load := func(authorities []byte, lists ...[]byte) *TLS {
		settings := configs.TLS{Cert: server.CertFile(), Key: server.KeyFile(), ClientCA: certtest.File(t, authorities)}
		if lists != nil {
			settings.CRL = certtest.File(t, lists...)
		}
		loaded, err := LoadTLS(new(configs.Config), "tls", settings)
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	all := append(lower.PEM(), root.PEM()...)
	stale := load(all, lower.CRLUntil(time.Now().Add(-time.Hour), client))
	if len(stale.Warnings(time.Now())) != 1 {
		t.Error("a stale list has no warning")
	}
	for name, test := range map[string]struct {
		files    *TLS
		admitted bool
	}{
		"another is revoked":                  {load(all, root.CRL(), lower.CRL(other)), true},
		"only the intermediate is trusted":    {load(lower.X509.Raw), true},
		"the second of two lists":             {load(all, root.CRL(), lower.CRL(other, client)), false},
		"two lists in DER":                    {load(all, derOf(root.CRL()), derOf(lower.CRL(client))), false},
		"a list of version 1":                 {load(all, versionOneCRL(t, lower, client)), false},
		"a stale list":                        {stale, false},
		"an intermediate that the client has": {load(root.PEM(), root.CRL(upper)), false},
		"an intermediate in client_ca":        {load(all, root.CRL(upper)), false},
		"another root of the same name":       {load(certtest.NewCA(t, "root").PEM()), false},
	} {
		if _, err := openWith(t, test.files, root.ClientConfig(client)); (err == nil) != test.admitted {
			t.Errorf("%s: a handshake gives %v", name, err)
		}
		for _, before := range [][]byte{root.PEM(), all} {
			live, err := openWith(t, load(before), root.ClientConfig(client))
			if err != nil {
				t.Fatal(err)
			}
			if err := test.files.Review(live); (err == nil) != test.admitted {
				t.Errorf("%s: a review gives %v", name, err)
			}
		}
	}
	if len(turns)+len(lobby) != 0 {
		t.Error("a handshake has kept its turn")
	}
}

func TestAFaultyFileIsNamedByItsKey(t *testing.T) {
	ca := certtest.NewCA(t, "root")
	server, crl := ca.Server(), ca.CRL()
	for want, change := range map[string]func(*configs.TLS){
		"tls.cert: open":        func(s *configs.TLS) { s.Cert += ".missing" },
		"has no CERTIFICATE":    func(s *configs.TLS) { s.Cert = s.Key },
		"does not hold the key": func(s *configs.TLS) { s.Key = ca.KeyFile() },
		"not its contents":      func(s *configs.TLS) { s.Key = string(server.KeyPEM()) },
		"tls.client_ca: ":       func(s *configs.TLS) { s.ClientCA = certtest.File(t, []byte("text")) },
		"is not signed by":      func(s *configs.TLS) { s.CRL = certtest.File(t, certtest.NewCA(t, "root").CRL()) },
		"damaged or cut short":  func(s *configs.TLS) { s.CRL = certtest.File(t, crl, crl[:100]) },
		"has no X509 CRL":       func(s *configs.TLS) { s.CRL = certtest.File(t) },
	} {
		settings := configs.TLS{Cert: server.CertFile(), Key: server.KeyFile(), ClientCA: ca.CertFile()}
		change(&settings)
		if _, err := LoadTLS(new(configs.Config), "tls", settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "BEGIN") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyTLS12WithoutClientCertificatesIsResumed(t *testing.T) {
	ca := certtest.NewCA(t, "root")
	server := ca.Server()
	for _, clientCA := range []string{"", ca.CertFile()} {
		files, err := LoadTLS(new(configs.Config), "tls", configs.TLS{Cert: server.CertFile(), Key: server.KeyFile(), ClientCA: clientCA})
		if err != nil {
			t.Fatal(err)
		}
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			client := ca.ClientConfig(ca.Client("client"))
			client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			var stream *Stream
			for range 2 {
				if stream, err = openWith(t, files, client); err != nil {
					t.Fatal(err)
				}
			}
			if resumed := stream.tls.ConnectionState().DidResume; resumed != (version == tls.VersionTLS12 && clientCA == "") {
				t.Errorf("%s, client_ca %q: resumed is %v", tls.VersionName(version), clientCA, resumed)
			}
		}
	}
}
