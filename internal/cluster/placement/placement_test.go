package placement

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pontoon/configs"
	"pontoon/internal/topic"
)

func of(members int) *Map { return New(&configs.Config{Cluster: configs.Cluster{Members: members}}) }

// Stores depend on these, so another result needs another HashVersion.
func TestNamesHashAsTheyAlwaysHave(t *testing.T) {
	m := of(61)
	if got := fmt.Sprint(m.OfKey(""), m.OfKey("erp"), m.OfKey("meter-000001"), m.OfKey("$queue/orders")); got != "40 50 40 46" {
		t.Fatalf("got %s", got)
	}
}

func TestNumberedDevicesSpreadEvenly(t *testing.T) {
	for _, members := range []int{2, 3, 8, 64} {
		m, counts := of(members), make([]int, members)
		for i := range members * 1000 {
			counts[m.OfClient(fmt.Sprintf("meter-%06d", i*8), "")]++
		}
		for member, count := range counts {
			if count < 850 || count > 1150 {
				t.Errorf("member %d of %d has %d devices, for 1000 on average", member, members, count)
			}
		}
	}
}

func TestEachMemberHasItsOwnTemporaryNamesAndPacketIDs(t *testing.T) {
	m := of(64)
	_, previous := m.PacketIDs(0, true)
	for member := range m.Members() {
		if got := m.OfName(topic.TemporaryPrefix + m.Token("ABC234", member) + "/queue/m1"); got != member {
			t.Errorf("a name of member %d leads to %d", member, got)
		}
		first, last := m.PacketIDs(member, false)
		if first <= previous || last < first {
			t.Errorf("member %d has %d to %d, after %d", member, first, last, previous)
		}
		previous = last
	}
}

func TestAGroupIsSpreadIfAnyOfItsTopicsIsPartitioned(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pontoon.yaml")
	text := "store: {nats: {urls: [nats://127.0.0.1:4222]}}\ncluster: {members: 3}\n" +
		"topics: [{topic: hot/+/data, forwarding: partitioned}, {topic: hot/calm/data, forwarding: replicated}]"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := configs.Load(configs.Source{File: path})
	if err != nil {
		t.Fatal(err)
	}
	for filter, want := range map[string]bool{
		"hot/a/data": true, "hot/+/data/#": true, "hot/#": true, "#": true, "+/a/+/x": true,
		"hot/calm/data/#": false, "hot/a": false, "hot/+/other": false, "cold/#": false,
	} {
		if got := New(config).IsSpread("$share/g/" + filter); got != want {
			t.Errorf("%s: got %t", filter, got)
		}
	}
}
