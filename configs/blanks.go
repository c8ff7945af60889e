package configs

import "pontoon/configs/internal/schema"

// checkBlanks refuses a key that guards something, and is written but sets nothing. To take it as
// absent would switch the guard off, as when a variable in it is empty. It comes after the checks
// that have more to say about these keys.
func (c *Config) checkBlanks(report *schema.Report) {
	refuse := func(key string, blank bool, advice string) {
		if _, written := report.Origin(key); written && blank && !report.HasProblemAt(key) {
			blame(report, key, "%s", advice)
		}
	}
	const giveFile = "is empty; name a file, or remove the key"
	checkTLS := func(key string, t TLS) {
		refuse(key, t.Cert == "", "has no cert; add cert and key, or remove it for a port without TLS")
		refuse(key+".client_ca", t.ClientCA == "", giveFile)
		refuse(key+".crl", t.CRL == "", giveFile)
	}
	for i, l := range c.Listeners {
		checkTLS(entryKey("listeners", i)+".tls", l.TLS)
	}
	checkTLS("admin.tls", c.Admin.TLS)
	a := &c.Auth
	refuse("auth.users_file", a.UsersFile == "", giveFile)
	refuse("auth.ldap", a.LDAP.URL == "", "has no url; add one, or remove the section")
	refuse("auth.oauth", a.OAuth.Issuer+a.OAuth.JWKSFile+a.OAuth.IntrospectionURL == "", "has no issuer, jwks_file or introspection_url; add one, or remove the section")
	refuse("auth.ltpa", a.LTPA.KeysFile == "", "has no keys_file; add one, or remove the section")
}
