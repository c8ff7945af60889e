package bridge

import (
	"net"
	"testing"

	"pontoon/configs"
	"pontoon/internal/admin"
)

func TestAdminAccessGoesByTheBoundAddress(t *testing.T) {
	settings := configs.Admin{Address: "localhost:8161", Token: "full", ReadToken: "read"}
	for ip, loopback := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		want := admin.Access{Token: "full", ReadToken: "read", Loopback: loopback, Host: "localhost"}
		if got := adminAccess(&generation{config: &configs.Config{Admin: settings}}, &net.TCPAddr{IP: net.ParseIP(ip)}); got != want {
			t.Errorf("on %s, got %+v", ip, got)
		}
	}
}
