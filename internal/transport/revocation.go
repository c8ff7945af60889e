package transport

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"time"
)

// revocationList is a CRL whose signature has been checked.
type revocationList struct {
	issuer     *x509.Certificate
	serials    map[string]struct{}
	nextUpdate time.Time
}

// CertificateError is a client certificate that is missing or refused.
type CertificateError struct {
	// CommonName is what the certificate claims, if there is one.
	CommonName string
	Reason     string
}

func (e *CertificateError) Error() string { return e.Reason }

// readRevocations uses the older of Go's two parsers, since the newer refuses lists of version 1, which
// openssl ca writes unless it is told to number them.
//
//nolint:staticcheck // as above
func readRevocations(path string, authorities []*x509.Certificate) (lists []revocationList, err error) {
	der, err := readDER(path, "X509 CRL")
	if err != nil {
		return nil, err
	}
	for len(der) > 0 {
		var parsed pkix.CertificateList
		if der, err = asn1.Unmarshal(der, &parsed); err != nil {
			return nil, fmt.Errorf("%s does not hold revocation lists in PEM or DER", path)
		}
		serials := map[string]struct{}{}
		for _, entry := range parsed.TBSCertList.RevokedCertificates {
			serials[entry.SerialNumber.Text(16)] = struct{}{}
		}
		before := len(lists)
		for _, authority := range authorities { // several may share a key
			if authority.CheckCRLSignature(&parsed) == nil {
				lists = append(lists, revocationList{authority, serials, parsed.TBSCertList.NextUpdate})
			}
		}
		if len(lists) == before {
			return nil, fmt.Errorf("the list of %q in %s is not signed by a certificate in client_ca; if that is an intermediate, add it there",
				parsed.TBSCertList.Issuer, path)
		}
	}
	return lists, nil
}

func issued(issuer, certificate *x509.Certificate) bool {
	return bytes.Equal(certificate.RawIssuer, issuer.RawSubject) &&
		issuer.CheckSignature(certificate.SignatureAlgorithm, certificate.RawTBSCertificate, certificate.Signature) == nil
}

func (t *TLS) isRevoked(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(t.revocations, func(list revocationList) bool {
		_, listed := list.serials[certificate.SerialNumber.Text(16)]
		return listed && issued(list.issuer, certificate)
	})
}

// dropRevokedAuthorities also drops those below them. A chain ends at any certificate of client_ca, so
// it need not pass through the one that is revoked.
func (t *TLS) dropRevokedAuthorities() {
	var dropped []*x509.Certificate
	for before := -1; before < len(dropped); {
		before = len(dropped)
		t.authorities = slices.DeleteFunc(t.authorities, func(authority *x509.Certificate) bool {
			drop := t.isRevoked(authority) || slices.ContainsFunc(dropped, func(above *x509.Certificate) bool { return issued(above, authority) })
			if drop {
				dropped = append(dropped, authority)
			}
			return drop
		})
	}
}

// checkChains refuses a certificate if anything on any of its paths is revoked.
func (t *TLS) checkChains(chains [][]*x509.Certificate) error {
	for _, chain := range chains {
		switch i, name := slices.IndexFunc(chain, t.isRevoked), chain[0].Subject.CommonName; {
		case i == 0:
			return &CertificateError{name, fmt.Sprintf("the client's certificate is revoked (serial %X)", chain[0].SerialNumber)}
		case i > 0:
			return &CertificateError{name, fmt.Sprintf("the authority %.100q above the client's certificate is revoked", chain[i].Subject.CommonName)}
		}
	}
	return nil
}
