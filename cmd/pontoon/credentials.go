package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/dial"
)

// credentials has the flags with which pub, sub and bench reach a secured server.
type credentials struct {
	files          dial.TLSFiles
	user, password string
}

func addTLSFlags(command *cobra.Command, files *dial.TLSFiles) {
	flags := command.PersistentFlags()
	flags.StringVar(&files.CA, "ca", "", "PEM `file` of the certificates to trust, in place of the system's")
	flags.StringVar(&files.Cert, "cert", "", "PEM `file` of a client certificate, for a port that asks for one")
	flags.StringVar(&files.Key, "key", "", "PEM `file` of that certificate's key (default: the same file)")
}

func (c *credentials) addFlags(command *cobra.Command) {
	addTLSFlags(command, &c.files)
	command.Flags().StringVarP(&c.user, "user", "u", "", "user `name`, in place of the URL's")
	command.Flags().StringVarP(&c.password, "password", "P", "", "`password` or token (default: the URL's, or PONTOON_PASSWORD)")
}

// resolve returns a target for each URL, and the TLS settings of all.
func (c *credentials) resolve(urls ...string) (targets []dial.Target, config *tls.Config, err error) {
	secured := false
	for _, text := range urls {
		target, err := dial.Parse(text)
		if err != nil {
			return nil, nil, err
		}
		if target.User, err = c.login(target.User); err != nil {
			return nil, nil, err
		}
		targets, secured = append(targets, target), secured || target.TLS
	}
	if !secured && c.files != (dial.TLSFiles{}) { // or a password would go in the clear, against its owner's wish
		return nil, nil, errors.New("--ca, --cert and --key need a URL with TLS: mqtts://, wss://, stomp+ssl:// or stomp+wss://")
	}
	config, err = c.files.Load()
	return targets, config, err
}

// login sends the environment's password only with a user, so that it does not go to every server.
func (c *credentials) login(inURL *url.Userinfo) (*url.Userinfo, error) {
	if c.user == "" && inURL == nil {
		if c.password != "" {
			return nil, errors.New("--password needs a user, from --user or the URL")
		}
		return nil, nil
	}
	user := cmp.Or(c.user, inURL.Username())
	password, given := inURL.Password()
	if c.password != "" || !given {
		password = cmp.Or(c.password, os.Getenv("PONTOON_PASSWORD"))
	}
	if password == "" && !given {
		return url.User(user), nil
	}
	return url.UserPassword(user, password), nil
}

// withTLSAdvice names the flag that mends a failed handshake.
func withTLSAdvice(err error) error {
	if _, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return fmt.Errorf("%w; give the certificate of its CA with --ca", err)
	} else if _, is := errors.AsType[tls.RecordHeaderError](err); is {
		return fmt.Errorf("%w; the port seems to have no TLS", err)
	} else if alert, is := errors.AsType[*net.OpError](err); is && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return fmt.Errorf("%w; the port wants a client certificate that it trusts, from --cert and --key", err) // an alert has no exported type
	}
	return err
}
