package demo

import (
	"net"
	"strings"
	"testing"
)

func TestATakenPortIsReplacedUnlessItIsRequired(t *testing.T) {
	holder, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = holder.Close() }()
	taken := Port{Number: holder.Addr().(*net.TCPAddr).AddrPort().Port()}
	at, err := Options{MQTT: taken, STOMP: taken, Admin: taken}.choose()
	if distinct := map[string]bool{holder.Addr().String(): true, at.mqtt: true, at.stomp: true, at.admin: true}; err != nil || len(distinct) != 4 {
		t.Errorf("got %+v, %v", at, err)
	}
	taken.Required = true
	if _, err := (Options{Admin: taken}).choose(); err == nil || !strings.Contains(err.Error(), "cannot have the port") {
		t.Errorf("got %v", err)
	}
}
