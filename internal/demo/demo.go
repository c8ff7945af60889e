// Package demo runs a throwaway gateway with a simulated plant on it. The plant's devices and
// applications are ordinary clients, on sockets of their own.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"pontoon/bridge"
	"pontoon/configs"
	"pontoon/internal/logging"
)

//go:embed gateway.yaml
var gatewayConfig string

// Port is a port on loopback.
type Port struct {
	// Number is 0 for any that is free.
	Number uint16
	// Required forbids another in its place, if it is taken.
	Required bool
}

// Options say where a demo listens.
type Options struct{ MQTT, STOMP, Admin Port }

// addresses are those of a gateway's ports.
type addresses struct{ mqtt, stomp, admin string }

// Run tells out where the gateway is and what to try, and returns when ctx ends. It leaves no file behind.
func Run(ctx context.Context, options Options, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "pontoon-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary directory, which TMPDIR names: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	at, err := options.choose()
	if err != nil {
		return err
	}
	source := configs.Source{File: filepath.Join(dir, "pontoon.yaml"), DataDir: filepath.Join(dir, "data")}
	gateway, err := startGateway(source, at)
	if err != nil {
		return err
	}
	plant := openPlant(ctx, at, out)
	_, _ = fmt.Fprintf(out, welcome, at.admin, at.mqtt, at.stomp, source.File) // the demo runs even if nobody reads
	select {
	case <-ctx.Done():
	case <-gateway.Failed():
	}
	plant.close()
	return gateway.Close()
}

const welcome = `Pontoon is running, with a simulated plant on it.

  Console  http://%[1]s/
  MQTT     mqtt://%[2]s
  STOMP    stomp://%[3]s
  Config   %[4]s

Things to try, in the console or in another terminal:

  1. Follow each message to its subscribers.
       pontoon trace 'plant/#' --admin %[1]s
  2. Within 20 seconds a slow application blocks a topic. Find out which.
       pontoon explain plant/line-1/vibration --admin %[1]s
  3. An order keeps failing, and becomes a dead letter. Replay it, and it goes through.
       pontoon dlq replay --all --admin %[1]s
  4. Read the MQTT devices as a STOMP application.
       pontoon sub stomp://%[3]s '/topic/meters/#'

Ctrl-C stops it, and removes its data.
`

// choose holds each port until all are chosen, so that they differ.
func (o Options) choose() (at addresses, err error) {
	for _, each := range []struct {
		Port
		address *string
	}{{o.MQTT, &at.mqtt}, {o.STOMP, &at.stomp}, {o.Admin, &at.admin}} {
		listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(each.Number)))
		if err != nil && !each.Required {
			listener, err = net.Listen("tcp4", "127.0.0.1:0")
		}
		if err != nil {
			return at, fmt.Errorf("the demo cannot have the port %d: %w", each.Number, cmp.Or(errors.Unwrap(err), err))
		}
		defer func() { _ = listener.Close() }() // it has accepted nothing
		*each.address = listener.Addr().String()
	}
	return at, nil
}

func startGateway(source configs.Source, at addresses) (*bridge.Gateway, error) {
	text := strings.NewReplacer("MQTT_ADDRESS", at.mqtt, "STOMP_ADDRESS", at.stomp, "ADMIN_ADDRESS", at.admin).Replace(gatewayConfig)
	if err := os.WriteFile(source.File, []byte(text), 0o600); err != nil {
		return nil, err
	}
	files := bridge.Follow(source)
	config, err := configs.Load(source)
	if err != nil {
		return nil, err
	}
	log, err := logging.New(config.Log, os.Stderr)
	if err != nil {
		return nil, err
	}
	return files.Start(config, log)
}
