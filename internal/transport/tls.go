package transport

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"pontoon/configs"
)

// maxFileBytes has room for a revocation list of a million certificates.
const maxFileBytes = 64 << 20

// TLS is what the files of one port's tls section held when they were read. It does not change.
type TLS struct {
	config      *tls.Config
	leaf        *x509.Certificate
	authorities []*x509.Certificate // of client_ca, less those that are revoked
	revocations []revocationList
}

// LoadTLS reads the files that settings name, under a key such as "listeners[0].tls". It returns nil
// for a port that is plain.
func LoadTLS(config *configs.Config, key string, settings configs.TLS) (*TLS, error) {
	if settings.Cert == "" {
		return nil, nil
	}
	t := &TLS{config: &tls.Config{MinVersion: tls.VersionTLS12}}
	chain, err := readCertificates(settings.Cert)
	if err != nil {
		return nil, config.Problem(key+".cert", err)
	}
	if err := t.loadKey(chain, settings.Key); err != nil {
		return nil, config.Problem(key+".key", err)
	}
	if settings.ClientCA == "" {
		t.resumeOnlyTLS12()
		return t, nil
	}
	if t.authorities, err = readCertificates(settings.ClientCA); err != nil {
		return nil, config.Problem(key+".client_ca", err)
	}
	if settings.CRL != "" {
		if t.revocations, err = readRevocations(settings.CRL, t.authorities); err != nil {
			return nil, config.Problem(key+".crl", err)
		}
		t.dropRevokedAuthorities()
	}
	t.config.ClientAuth, t.config.ClientCAs = tls.RequireAndVerifyClientCert, poolOf(t.authorities)
	t.config.VerifyConnection = func(state tls.ConnectionState) error { return t.checkChains(state.VerifiedChains) }
	t.config.SessionTicketsDisabled = true // every connection proves its certificate anew
	return t, nil
}

// resumeOnlyTLS12 sends no ticket in TLS 1.3, where it comes after the handshake. A client that reads and
// writes with OpenSSL on two threads, as stomp.py does, can lose its CONNECT while it takes that in.
func (t *TLS) resumeOnlyTLS12() {
	ticketless := t.config.Clone()
	ticketless.SessionTicketsDisabled = true
	t.config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedVersions, tls.VersionTLS13) {
			return ticketless, nil
		}
		return t.config, nil
	}
}

// Config returns a server's configuration, which verifies client certificates and their revocation.
func (t *TLS) Config() *tls.Config { return t.config.Clone() }

// Warnings returns what is out of date in the files, and still in use. A nil TLS has none.
func (t *TLS) Warnings(now time.Time) (warnings []string) {
	if t == nil {
		return nil
	}
	if now.After(t.leaf.NotAfter) {
		warnings = append(warnings, fmt.Sprintf("the certificate in tls.cert expired on %s, so clients will refuse it", t.leaf.NotAfter.Format(time.DateOnly)))
	}
	for _, list := range t.revocations {
		if !list.nextUpdate.IsZero() && now.After(list.nextUpdate) {
			warnings = append(warnings, fmt.Sprintf("the list of %q in tls.crl was due to be replaced on %s; it still applies",
				list.issuer.Subject, list.nextUpdate.Format(time.DateOnly)))
		}
	}
	return warnings
}

// Review returns why a connection that was made under other files would not be admitted under these.
// Either may be nil, for a plain port and a plain connection.
func (t *TLS) Review(stream *Stream) error {
	var chains [][]*x509.Certificate
	if stream != nil {
		chains = stream.chains
	}
	switch asks := t != nil && t.config.ClientCAs != nil; {
	case !asks && chains == nil:
		return nil
	case !asks:
		return errors.New("the listener no longer takes certificates as logins")
	case chains == nil:
		return errors.New("the listener now needs a client certificate")
	}
	// Most reloads change no authority, and then no signature need be checked again.
	if !slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool {
		return slices.ContainsFunc(t.authorities, chain[len(chain)-1].Equal)
	}) {
		var err error
		chains, err = chains[0][0].Verify(x509.VerifyOptions{
			Roots: t.config.ClientCAs, Intermediates: poolOf(slices.Concat(chains...)), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		})
		if err != nil {
			return errors.New("the client's certificate is no longer trusted")
		}
	}
	return t.checkChains(chains)
}

func (t *TLS) loadKey(chain []*x509.Certificate, path string) error {
	keyPEM, err := readFile(path)
	if err != nil {
		return err
	}
	if strings.Contains(string(keyPEM), "ENCRYPTED") {
		return fmt.Errorf("the key in %s has a passphrase; remove it with openssl pkey", path)
	}
	if block, _ := pem.Decode(keyPEM); block == nil {
		keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyPEM})
	}
	var chainPEM []byte
	for _, certificate := range chain {
		chainPEM = append(chainPEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	pair, err := tls.X509KeyPair(chainPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("%s does not hold the key of the first certificate in cert: %w", path, err)
	}
	t.config.Certificates, t.leaf = []tls.Certificate{pair}, chain[0]
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func readCertificates(path string) ([]*x509.Certificate, error) {
	der, err := readDER(path, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certificates, err := x509.ParseCertificates(der)
	if err != nil {
		return nil, fmt.Errorf("%s does not hold certificates in PEM or DER: %w", path, err)
	}
	return certificates, nil
}

// readDER returns a file's PEM blocks of one type end to end, or all of a file that is not PEM.
func readDER(path, blockType string) (der []byte, err error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	block, rest := pem.Decode(data)
	if block == nil {
		der = data
	}
	found := 0
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type == blockType {
			der, found = append(der, block.Bytes...), found+1
		}
	}
	// The decoder skips a damaged block, which could be the one that revokes a certificate.
	if found < strings.Count(string(data), "-----BEGIN "+blockType+"-----") {
		return nil, fmt.Errorf("%s has a PEM block that is damaged or cut short", path)
	} else if len(der) == 0 {
		return nil, fmt.Errorf("%s has no %s", path, blockType)
	}
	return der, nil
}

func readFile(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") { // the error would otherwise quote it, and it may be a key
		return nil, errors.New("must be the path of a file, not its contents")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}
