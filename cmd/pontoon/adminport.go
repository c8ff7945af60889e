package main

import (
	"cmp"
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
)

// adminPort has the flags with which a command finds a gateway.
type adminPort struct {
	source *configs.Source
	url    string
}

func (p *adminPort) addFlags(command *cobra.Command) {
	p.source = newSource()
	command.PersistentFlags().StringVarP(&p.source.File, "config", "c", p.source.File, "YAML configuration `file`")
	command.PersistentFlags().StringVar(&p.url, "admin", "", "`URL` of the admin port (default: admin.address of the configuration)")
}

func (p *adminPort) baseURL() (string, error) {
	if strings.Contains(p.url, "://") {
		return strings.TrimSuffix(p.url, "/"), nil
	} else if p.url != "" {
		return "http://" + strings.TrimSuffix(p.url, "/"), nil
	}
	config, err := loadForTool(p.source)
	if err != nil {
		return "", err
	}
	host, port, err := net.SplitHostPort(config.Admin.Address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port), err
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
	base, err := a.baseURL()
	if err != nil {
		return nil, err
	}
	token := cmp.Or(a.token, os.Getenv("PONTOON_TOKEN"))
	if token == "" {
		// With --admin, a configuration that cannot be read matters only if the gateway wants a token.
		if config, err := loadForTool(a.source); err == nil {
			token = cmp.Or(config.Admin.Token, config.Admin.ReadToken)
		}
	}
	return remote.New(base, token)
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
	return err
}
