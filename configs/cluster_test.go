package configs

import (
	"strings"
	"testing"
	"time"
)

func TestNATSAloneIsAClusterOfOneMember(t *testing.T) {
	config := mustLoad(t, "store: {nats: {urls: [nats://a:1, 'b:2, TLS://c/']}}", Source{})
	wantEqual(t, config.Store.NATS, &NATS{URLs: []string{"nats://a:1", "nats://b:2", "tls://c"}, Replicas: 3})
	wantEqual(t, config.Cluster, Cluster{Name: "pontoon", Node: config.Cluster.Node, Members: 1, Lease: 5 * time.Second})
	wantEqual(t, checkClusterName(config.Cluster.Node), nil)
	wantEqual(t, mustLoad(t, "cluster: {}", Source{}).UsesNATS(), false)
}

func TestVariablesAloneMakeACluster(t *testing.T) {
	config := mustLoad(t, "", Source{Environ: []string{
		"PONTOON_STORE__NATS__URLS=nats://a:1, nats://b:2", "PONTOON_STORE__NATS__TLS__CA=ca.pem", "PONTOON_CLUSTER__NODE=b", "PONTOON_CLUSTER__MEMBERS=3",
	}})
	wantEqual(t, config.Store.NATS, &NATS{URLs: []string{"nats://a:1", "nats://b:2"}, Replicas: 3, TLS: LinkTLS{CA: "ca.pem"}})
	wantEqual(t, []any{config.Cluster.Node, config.Cluster.Members}, []any{"b", 3})
	_, err := Load(Source{Environ: []string{"PONTOON_STORE__NATS__REPLICAS=1"}})
	wantProblems(t, err, "PONTOON_STORE__NATS__REPLICAS: store.nats.replicas: needs store.nats.urls…")
}

func TestAHostNameBecomesASafeNodeName(t *testing.T) {
	for host, want := range map[string]string{"gw-1": "gw-1", "gw.example.com": "gw-example-com", "": "localhost", strings.Repeat("a", 99): strings.Repeat("a", 64)} {
		wantEqual(t, nodeNameOf(host), want)
	}
}

func TestBadClusterSettingsAreExplained(t *testing.T) {
	nats := func(keys string) string { return "store: {nats: {" + keys + "}}" }
	cluster := func(keys string) string { return "{" + nats("urls: a") + ", cluster: {" + keys + "}}" }
	wantEachProblem(t, map[string]string{
		"cluster: {members: 3, node: a}":           "cluster.members: a cluster needs NATS servers…",
		cluster("name: a.b"):                       `cluster.name: "a.b" is not 1 to 64 letters…`,
		cluster("node: 'a>'"):                      `cluster.node: "a>" is not 1 to 64 letters…`,
		cluster("members: 0"):                      "cluster.members: …",
		cluster("lease: 10ms"):                     "cluster.lease: …",
		"store: {enabled: false, nats: {urls: a}}": "store.nats: NATS holds the store, but store.enabled is false…",
		"store: {nats: }":                          "store.nats: is empty…",
		nats(""):                                   "store.nats: needs store.nats.urls…",
		nats("url: a"):                             "store.nats.url: unknown key…urls…",
		nats("urls: []"):                           "store.nats.urls: is empty…",
		nats("urls: [a, 'http://b']"):              "store.nats.urls: URL 2 does not start with nats://…",
		nats("urls: ['a:70000']"):                  "store.nats.urls: URL 1 has a port that is not…",
		nats("urls: [a, 'ws://b']"):                "store.nats.urls: mixes WebSocket…",
		nats("urls: a, replicas: 6"):               "store.nats.replicas: …",
		nats("urls: a, password: p"):               "store.nats.password: needs user",
		nats("urls: 'u:p@a', token: t"):            "store.nats.token: is a second login, since a URL has one…",
		nats("urls: a, tls: {key: k}"):             "store.nats.tls.key: needs cert…",
		nats("urls: a, tls: {}"):                   "store.nats.tls: sets nothing…",
	})
}

func TestNoProblemRepeatsTheLoginOfNATS(t *testing.T) {
	for _, keys := range []string{
		"urls: ['nats://u:hunter2@']", "urls: ['nats://u:hunter2/x@a']", "urls: ['u:hunter2%@a']", "urls: nats://u:hunter2@a nats://b",
		"urls: ['nats://u:hunter2@${env:ABSENT}']", "urls: a, token: a,hunter2", "urls: a, credentials: hunter2, token: hunter2",
	} {
		if _, err := loadText(t, "store: {nats: {"+keys+"}}", Source{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestTheClusterChangesOnlyWithARestart(t *testing.T) {
	const before = "store: {nats: {urls: a}}\n"
	for after, key := range map[string]string{
		"":                                      "store.nats",
		"store: {nats: {urls: b}}":              "store.nats.urls",
		"store: {nats: {urls: a, token: t}}":    "store.nats.token",
		"store: {nats: {urls: a, replicas: 1}}": "store.nats.replicas",
		before + "cluster: {name: b}":           "cluster.name",
		before + "cluster: {node: other-node}":  "cluster.node",
		before + "cluster: {members: 2}":        "cluster.members",
		before + "cluster: {lease: 9s}":         "cluster.lease",
	} {
		next, restart, err := succeed(t, before, after)
		if err != nil {
			t.Fatal(err)
		}
		next.written = nil
		wantEqual(t, []any{restart, next}, []any{[]string{key}, mustLoad(t, before, Source{})})
	}
}

func TestForwardingIsInherited(t *testing.T) {
	config := mustLoad(t, `
templates: [{name: hot, forwarding: Partitioned}]
topics: [{topic: a, template: hot}, {topic: a/b, load_balancing: round_robin}]
queues: [{name: q, load_balancing: random}]`, Source{})
	a := config.AttributesFor("a/b/c")
	wantEqual(t, []string{a.Forwarding, a.LoadBalancing, config.AttributesFor("b").Forwarding}, []string{"partitioned", "round_robin", "replicated"})
}
