package configs

import (
	"cmp"
	"fmt"
	"slices"

	"pontoon/configs/internal/schema"
)

// Problem returns err in the form of Load's problems, for a fault that shows only when a key is used.
func (c *Config) Problem(key string, err error) error {
	if c.written != nil {
		if origin, found := c.written.Nearest(key); found {
			return fmt.Errorf("%s: %s: %w", origin, key, err)
		}
	}
	return fmt.Errorf("%s: %w", key, err)
}

// AdminPort returns what can be made out of the admin section of a configuration that may be invalid,
// as that of a running gateway can be.
func (s Source) AdminPort() Admin {
	report := schema.NewReport()
	c, _ := s.decode(report) // Load tells of problems
	if c == nil {
		s.File = ""
		c, _ = s.decode(report)
	}
	c = cmp.Or(c, new(Config))
	host, _ := bindHost(s.Bind)
	c.completeListeners(host, report)
	return c.Admin
}

// Files returns the paths that the configuration names and the gateway reads: secrets, certificates,
// users and keys. It does its best with one that is invalid, which may only lack one of those files.
func (s Source) Files() []string {
	report := schema.NewReport()
	c, _ := s.decode(report) // Load tells of problems
	c = cmp.Or(c, new(Config))
	paths := append(report.Files(), c.Auth.UsersFile, c.Auth.LDAP.CA, c.Auth.OAuth.JWKSFile, c.Auth.OAuth.CA, c.Auth.LTPA.KeysFile)
	for _, l := range append(c.Listeners, Listener{TLS: c.Admin.TLS}) {
		paths = append(paths, l.TLS.Cert, l.TLS.Key, l.TLS.ClientCA, l.TLS.CRL)
	}
	for _, l := range c.Links {
		paths = append(paths, l.TLS.CA, l.TLS.Cert, l.TLS.Key)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}
