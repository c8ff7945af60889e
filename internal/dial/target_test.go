package dial

import (
	"fmt"
	"strings"
	"testing"
)

func TestAURLNamesATarget(t *testing.T) {
	for _, test := range []struct{ url, want string }{
		{"mqtt://h", "mqtt://h:1883  / "},
		{"TCP://h:1", "mqtt://h:1  / "},
		{"mqtts://[::1]", "mqtts://[::1]:8883  / "},
		{"ssl://u@h", "mqtts://h:8883  / u"},
		{"ws://h", "mqtt+ws://h:80 /mqtt / "},
		{"wss://h/a%20b?token=secret", "mqtt+wss://h:443 /a%20b?token=secret / "},
		{"stomp://u:p%2Fq@h/vhost", "stomp://h:61613  vhost u:p%2Fq"},
		{"stomp+ssl://u:p@q@h", "stomp+ssl://h:61614  / u:p%40q"},
		{"stomp+ws://h:2", "stomp+ws://h:2 /stomp / "},
		{"stomp+wss://h/", "stomp+wss://h:443 / / "},
	} {
		target, err := Parse(test.url)
		if got := fmt.Sprintf("%v %s %s %v", target, target.Resource, target.VirtualHost, target.User); err != nil || got != test.want {
			t.Errorf("%s gives %q and %v, want %q", test.url, got, err, test.want)
		}
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"", "u:secret@h", "http://u:secret@h", "mqtt://u:secret@", "mqtt://u:secret%zz@h", "mqtt://u:secret",
		"mqtt://u:1/secret@h", "mqtt://u:a@secret/b@h", "ws://u:1?secret@h", "stomp://u:1#secret@h"} {
		if _, err := Parse(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}
