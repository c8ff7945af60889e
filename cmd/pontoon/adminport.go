package main

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/dial"
)

// adminPort has the flags with which a command finds a gateway.
type adminPort struct {
	source *configs.Source
	url    string
	files  dial.TLSFiles
	// tolerant goes on although the configuration is invalid, and keeps its problems in invalid.
	tolerant bool
	invalid  error
}

func (p *adminPort) addFlags(command *cobra.Command) {
	p.source = newSource()
	command.PersistentFlags().StringVarP(&p.source.File, "config", "c", p.source.File, "YAML configuration `file`")
	command.PersistentFlags().StringVar(&p.url, "admin", "", "`URL` of the admin port (default: admin.address of the configuration)")
	addTLSFlags(command, &p.files)
}

// configured returns the admin section. With --admin, or if p is tolerant and the file exists, as much of it as can be read will do.
func (p *adminPort) configured() (configs.Admin, error) {
	config, err := loadForTool(p.source)
	if err == nil {
		return config.Admin, nil
	} else if p.url == "" {
		if _, missing := os.Stat(p.source.File); !p.tolerant || missing != nil {
			return configs.Admin{}, err
		}
		p.invalid = err
	}
	return p.source.AdminPort(), nil
}

// open returns a client of the admin port. The token may be empty.
func (p *adminPort) open(token string) (*remote.Client, error) {
	configured, err := p.configured()
	if err != nil {
		return nil, err
	}
	base, flagged := p.baseURL(configured), p.files != dial.TLSFiles{}
	var config *tls.Config
	if address, err := url.Parse(base); err == nil && address.Scheme == "https" {
		if config, err = p.loadTLS(configured.TLS, address.Hostname()); err != nil {
			return nil, err
		}
	} else if err == nil && flagged { // or the token would go in the clear, against its owner's wish
		return nil, errors.New("--ca, --cert and --key need an admin port with TLS: --admin https://HOST:PORT")
	}
	return remote.New(base, token, config)
}

func (p *adminPort) baseURL(configured configs.Admin) string {
	if strings.Contains(p.url, "://") {
		return strings.TrimSuffix(p.url, "/")
	}
	scheme := "http://"
	if configured.TLS.Cert != "" || p.files != (dial.TLSFiles{}) {
		scheme = "https://"
	}
	if p.url != "" {
		return scheme + strings.TrimSuffix(p.url, "/")
	}
	host, port, _ := net.SplitHostPort(configured.Address) // the connection fails if it is not valid
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return scheme + net.JoinHostPort(host, port)
}

// loadTLS takes from the environment, and then from the gateway's configuration, what the flags leave
// out. A container's health check has no flags.
func (p *adminPort) loadTLS(configured configs.TLS, host string) (*tls.Config, error) {
	files := p.files
	files.CA = cmp.Or(files.CA, os.Getenv("PONTOON_ADMIN_CA"))
	if files.Cert == "" && files.Key == "" {
		files.Cert, files.Key = os.Getenv("PONTOON_ADMIN_CERT"), os.Getenv("PONTOON_ADMIN_KEY")
	}
	if files.Cert == "" && files.Key == "" && p.url == "" && configured.ClientCA != "" {
		// The port's own certificate serves, if its key can be read here and client_ca vouches for it.
		if _, err := tls.LoadX509KeyPair(configured.Cert, configured.Key); err == nil {
			files.Cert, files.Key = configured.Cert, configured.Key
		}
	}
	config, err := files.Load()
	if err != nil || files.CA != "" || configured.Cert == "" {
		return config, err
	} else if p.url == "" {
		return config, remote.Pin(config, configured.Cert, "")
	}
	_ = remote.Pin(config, configured.Cert, host) // if the file is on another machine, the system's roots remain
	return config, nil
}

// api has the flags that the commands on the admin API share with their subcommands.
type api struct {
	adminPort
	token string
	json  bool
}

func (a *api) addFlags(command *cobra.Command) {
	a.addAccessFlags(command)
	command.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, as the admin API gives it")
}

func (a *api) addAccessFlags(command *cobra.Command) {
	a.adminPort.addFlags(command)
	command.PersistentFlags().StringVar(&a.token, "token", "", "admin `token` (default: PONTOON_TOKEN, or admin.token of the configuration)")
}

func (a *api) connect() (*remote.Client, error) {
	token := cmp.Or(a.token, os.Getenv("PONTOON_TOKEN"))
	if token == "" {
		configured, _ := a.configured() // open returns the error
		token = cmp.Or(configured.Token, configured.ReadToken)
	}
	return a.open(token)
}

// ask makes one request, and prints its reply as JSON or with show.
func ask[T any](a *api, command *cobra.Command, request remote.Request, show func(*strings.Builder, T)) error {
	gateway, err := a.connect()
	if err != nil {
		return err
	}
	raw, err := gateway.Do(command.Context(), request)
	if err != nil {
		return printableError(err)
	} else if a.json {
		return printJSON(command.OutOrStdout(), raw)
	}
	var reply T
	if err := json.Unmarshal(raw, &reply); err != nil {
		return fmt.Errorf("the gateway's reply is not understood: %w", err)
	}
	var text strings.Builder
	show(&text, reply)
	_, err = io.WriteString(command.OutOrStdout(), text.String())
	return err
}

// listing is a list of the API, with the flags that narrow it.
type listing[T any] struct {
	columns []column[T]
	query   url.Values
	limit   uint
}

func (l *listing[T]) addLimitFlag(command *cobra.Command) {
	command.Flags().UintVarP(&l.limit, "limit", "n", 0, "print only the first `N` (default: all)")
}

func (l *listing[T]) addSearchFlag(command *cobra.Command) {
	command.Flags().Func("search", "list only those with this `text` in an id, name, client id, filter or address", func(text string) error {
		l.query = url.Values{"search": {text}}
		return nil
	})
}

func (l *listing[T]) print(a *api, command *cobra.Command, path ...string) error {
	gateway, err := a.connect()
	if err != nil {
		return err
	}
	list, err := gateway.List(command.Context(), path, l.query, int(min(l.limit, math.MaxInt)))
	if err != nil {
		return printableError(err)
	} else if a.json {
		return printJSON(command.OutOrStdout(), list)
	}
	items := make([]T, len(list.Items))
	for i, raw := range list.Items {
		if err := json.Unmarshal(raw, &items[i]); err != nil {
			return fmt.Errorf("the gateway's reply is not understood: %w", err)
		}
	}
	return printTable(command.OutOrStdout(), l.columns, items)
}

// printableError guards against the names that a gateway's error repeats.
func printableError(err error) error {
	if problem, ok := errors.AsType[*admin.Error](err); ok {
		return errors.New(printable(problem.Text, ""))
	}
	return withTLSAdvice(err)
}
