package remote

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// Pin makes config trust the first certificate in a file, whatever its names and its issuer. That
// lets a command beside a gateway reach it on loopback, for which its certificate is seldom made.
// The handshake still proves that the server holds the key.
//
// With a host, a certificate that the system trusts for that host will do too.
func Pin(config *tls.Config, file, orHost string) error {
	rest, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("cannot read the admin port's certificate: %w", err)
	}
	var pinned *pem.Block
	for pinned == nil || pinned.Type != "CERTIFICATE" {
		if pinned, rest = pem.Decode(rest); pinned == nil {
			return fmt.Errorf("%s holds no certificate in PEM form", file)
		}
	}
	config.InsecureSkipVerify = true // VerifyConnection takes the place of the usual check
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chain := state.PeerCertificates // never empty for a client
		if bytes.Equal(chain[0].Raw, pinned.Bytes) {
			return nil
		} else if orHost == "" {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain,
				Err: fmt.Errorf("it is not the one in %s; if that is new, see the gateway's log, or trust its CA with --ca", file)}
		}
		options := x509.VerifyOptions{DNSName: orHost, Intermediates: x509.NewCertPool()}
		for _, certificate := range chain[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		return nil
	}
	return nil
}
