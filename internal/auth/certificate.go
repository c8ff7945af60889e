package auth

import (
	"crypto/x509"

	"pontoon/internal/auth/names"
	"pontoon/internal/auth/source"
)

// certified returns the login of a certificate that TLS has verified.
func certified(certificate *x509.Certificate, userFrom string) (Login, error) {
	commonName := certificate.Subject.CommonName
	user, part := commonName, "common name"
	if userFrom == "san" {
		user, part = alternativeName(certificate), "subject alternative name"
	}
	if err := names.Check(user); err != nil {
		return Login{}, source.Reject("the certificate names no user: its %s %v", part, err)
	}
	if err := names.Check(commonName); err != nil && commonName != "" {
		return Login{}, source.Reject("the certificate's common name %v", err)
	}
	return Login{User: user, Certified: true, CommonName: commonName, Expires: certificate.NotAfter, method: byCertificate}, nil
}

func alternativeName(c *x509.Certificate) string {
	switch {
	case len(c.DNSNames) > 0:
		return c.DNSNames[0]
	case len(c.EmailAddresses) > 0:
		return c.EmailAddresses[0]
	case len(c.URIs) > 0:
		return c.URIs[0].String()
	case len(c.IPAddresses) > 0:
		return c.IPAddresses[0].String()
	}
	return ""
}
