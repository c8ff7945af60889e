package external

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"pontoon/configs"
	"pontoon/internal/dial"
)

// Check reads the credentials and certificates that a configuration names for NATS. It asks no server.
func Check(config *configs.Config) error {
	if !config.UsesNATS() {
		return nil
	}
	_, err := loginOptions(config)
	return err
}

// loginOptions read a creds file and a client's certificate again for each connection, since both expire.
func loginOptions(config *configs.Config) (options []nats.Option, err error) {
	n := config.Store.NATS
	options = []nats.Option{nats.UserInfo(n.User, n.Password), nats.Token(n.Token)}
	if n.Credentials != "" {
		option, credentialsErr := credentialsOption(n.Credentials)
		if options = append(options, option); credentialsErr != nil {
			err = config.Problem("store.nats.credentials", credentialsErr)
		}
	}
	if n.TLS != (configs.LinkTLS{}) {
		secure, tlsErr := tlsConfig(n.TLS)
		if options = append(options, nats.Secure(secure)); tlsErr != nil {
			err = errors.Join(err, config.Problem("store.nats.tls", tlsErr))
		}
	}
	return options, err
}

func tlsConfig(written configs.LinkTLS) (*tls.Config, error) {
	files := dial.TLSFiles{CA: written.CA, Cert: written.Cert, Key: written.Key}
	config, err := files.Load()
	if err != nil {
		return nil, err
	}
	if first := config.GetClientCertificate; first != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if latest, err := files.Load(); err == nil {
				return latest.GetClientCertificate(request)
			}
			return first(request) // the files are being replaced
		}
	}
	config.ServerName = written.ServerName
	return config, nil
}

var inlineCredentials = regexp.MustCompile(`(?m)^\s*SU[A-Z2-7]{56}\s*$`)

// credentialsOption never repeats the value, which may be a secret where a path was expected.
func credentialsOption(value string) (_ nats.Option, err error) {
	text, isInline := []byte(value), inlineCredentials.MatchString(value)
	if !isInline {
		if text, err = os.ReadFile(value); err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return nil, fmt.Errorf("cannot read the file: %w", err)
		}
	}
	key, err := nkeys.ParseDecoratedUserNKey(bytes.Clone(text))
	switch hasJWT := bytes.Contains(text, []byte("NATS USER JWT")); {
	case err != nil:
		return nil, errors.New("holds no user's seed; give a creds file, or a file with an NKey seed that starts with SU")
	case hasJWT && isInline:
		return nats.UserCredentialBytes(text), nil
	case hasJWT:
		return nats.UserCredentials(value), nil
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}
