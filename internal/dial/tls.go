package dial

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLSFiles are the paths of a client's PEM files. Each may be empty.
type TLSFiles struct {
	// CA has the certificates to trust in place of the system's.
	CA string
	// Cert is the client's own. Without Key, it holds the key too.
	Cert, Key string
}

// Load reads the files, for Dial or any other TLS client.
func (f TLSFiles) Load() (*tls.Config, error) {
	config := new(tls.Config)
	if f.CA != "" {
		text, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("the CA file %s holds no certificate in PEM form", f.CA)
		}
	}
	if f.Cert == "" && f.Key != "" {
		return nil, errors.New("a key is of no use without its certificate")
	} else if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, cmp.Or(f.Key, f.Cert))
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate %s with the key in %s: %w", f.Cert, cmp.Or(f.Key, f.Cert), err)
		}
		// Go would hold back a certificate from a CA that the server does not name, and the server
		// would then give the wrong reason: that it got none.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
