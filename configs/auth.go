package configs

import "time"

// Auth says who may connect.
type Auth struct {
	Anonymous string `koanf:"anonymous" default:"loopback" enum:"true,false,loopback"`
	Users     []User `koanf:"users"`
	UsersFile string `koanf:"users_file" check:"text"`
	LDAP      LDAP   `koanf:"ldap"`
	OAuth     OAuth  `koanf:"oauth"`
	LTPA      LTPA   `koanf:"ltpa"`
	// ClockSkew is by how much a token may be early or late.
	ClockSkew time.Duration `koanf:"clock_skew" default:"30s"`
	// Timeout bounds one login, with its wait for a turn.
	Timeout time.Duration `koanf:"timeout" default:"5s" min:"1ms"`
}

// User gives a name a password, groups or both. The groups hold however the user logs in.
type User struct {
	Name         string   `koanf:"name" required:"true" check:"text"`
	PasswordHash string   `koanf:"password_hash" secret:"true"`
	Groups       []string `koanf:"groups" check:"text"`
}

// LDAP is a directory that checks passwords. Without URL there is none.
type LDAP struct {
	URL      string `koanf:"url" check:"text"`
	StartTLS bool   `koanf:"start_tls" default:"false"`
	// CA is a file of certificates to trust in place of the system's.
	CA             string `koanf:"ca" check:"text"`
	BindDN         string `koanf:"bind_dn" check:"text"`
	BindPassword   string `koanf:"bind_password" secret:"true"`
	UserBase       string `koanf:"user_base" check:"text"`
	UserFilter     string `koanf:"user_filter" default:"(uid={user})" check:"text"`
	GroupBase      string `koanf:"group_base" check:"text"`
	GroupFilter    string `koanf:"group_filter" default:"(member={dn})" check:"text"`
	GroupAttribute string `koanf:"group_attribute" default:"cn" check:"text"`
}

// OAuth says how access tokens are checked. Without Issuer, JWKSFile or IntrospectionURL they are not.
type OAuth struct {
	Issuer           string `koanf:"issuer" check:"text"`
	JWKSFile         string `koanf:"jwks_file" check:"text"`
	IntrospectionURL string `koanf:"introspection_url" check:"text"`
	// ClientID and ClientSecret are the gateway's own, for IntrospectionURL.
	ClientID     string `koanf:"client_id" check:"text"`
	ClientSecret string `koanf:"client_secret" secret:"true"`
	// CA is as in LDAP.
	CA          string `koanf:"ca" check:"text"`
	Audience    string `koanf:"audience" check:"text"`
	UserClaim   string `koanf:"user_claim" default:"sub" check:"text"`
	GroupsClaim string `koanf:"groups_claim" default:"groups" check:"text"`
}

// LTPA has the keys of WebSphere's LTPA2 tokens. Without KeysFile none is accepted.
type LTPA struct {
	KeysFile string `koanf:"keys_file" check:"text"`
	Password string `koanf:"password" secret:"true"`
}
