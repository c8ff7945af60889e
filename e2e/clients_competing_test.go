package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestMosquittoSubscribersShareAGroup(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	need(t, outsideMosquitto("5").probe...)
	var members []*transcript
	for _, version := range []string{"311", "5"} {
		members = append(members, outsideMosquitto(version).receive(t, g, "$share/g/t/#", "1"))
	}
	g.admin(t).await("/subscriptions/g", "consumers:2")
	var want []string
	for _, n := range numbered(10, 29) {
		stompConnect(t, g).send("/topic/t/"+n, n)
		want = append(want, outsideLine("t/"+n, 1, []byte(n)))
	}
	all := func() string { return members[0].String() + members[1].String() }
	eventually(t, "all messages have come", func() bool { return strings.Count(all(), "\n") >= len(want) })
	wantList(t, "the messages", slices.Sorted(strings.Lines(all())), want...)
	if members[0].String() == "" || members[1].String() == "" {
		t.Error("one member got every message")
	}
}

func TestPythonMovesAMessageBetweenQueuesInATransaction(t *testing.T) {
	t.Parallel()
	python := outsidePython("1.2").probe
	need(t, python...)
	g := startGateway(t, "queues: [{name: in, redelivery_delay: 0s}]")
	mqttConnect(t, g, mqttHello{}).send("$queue/in", 1, "order")
	host, port := outsideAddress(t, g, "stomp")
	outsideRun(t, exec.Command(python[0], "testdata/clients/stomp_transaction.py", host, port, "/queue/in", "/queue/out"))
	g.crash()
	stompDrain(t, g, "/queue/in")
	stompDrain(t, g, "/queue/out", "committed order")
}
