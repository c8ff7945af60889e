package configs

// TLS is a port's certificate, and whose certificates it trusts. Without Cert the port is plain.
type TLS struct {
	// Cert, Key, ClientCA and CRL are paths of files.
	Cert string `koanf:"cert" check:"text"`
	Key  string `koanf:"key" check:"text"`
	// ClientCA makes every client show a certificate, which on a listener is its login.
	ClientCA string `koanf:"client_ca" check:"text"`
	CRL      string `koanf:"crl" check:"text"`
	UserFrom string `koanf:"user_from" default:"common_name" enum:"common_name,san" alias:"cn=common_name"`
	// Groups are those of every client that logs in with a certificate.
	Groups []string `koanf:"groups" check:"text"`
}
