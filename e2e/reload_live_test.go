package e2e

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"pontoon/internal/certtest"
)

func reloadHash(t *testing.T, password string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	opsCheck(t, err)
	return string(hash)
}

func TestAReloadReachesExistingSubscriptionsAndQueues(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", max_messages: 1, usedlq: false}]`)
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{})
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "slow"), "a", 1)
	for _, name := range []string{"a", "$queue/q"} {
		c.send(name, 1, "1")
		mqttEqual(t, "the answer when full", c.tryPublish(mqttMessage{topic: name, qos: 1}).code, 0x97)
	}
	g.reload(`topics: [{topic: "#", template: roomy}]
templates: [{name: roomy, max_messages: 2, max_messages_behavior: discard_old}]`)
	c.send("a", 1, "2", "3")
	c.send("$queue/q", 1, "2", "3")
	admin.holds("/subscriptions/slow", "2", "3")
	admin.holds("/queues/q", "2", "3")
}

func TestAReloadDeclaresQueuesSubscriptionsAndRules(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin := g.admin(t)
	deadReject(t, g, "jobs", "failed")
	g.reload(`queues: [{name: orders, topics: shop/#}]
subscriptions: [{client_id: erp, name: all, topic: shop/#}]
dead_letter: {rules: [{action: forward, to: /queue/late}]}`)
	mqttConnect(t, g, mqttHello{}).send("shop/1", 1, "order")
	admin.await("/queues/late", "buffered:1")
	g.crash()
	admin.holds("/queues/orders", "order")
	admin.holds("/subscriptions/durable.erp.all", "order")
}

func TestAReloadChangesAListenerForNewConnections(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("max_message_size: 1KiB"))
	g.reload(mqttListener("max_message_size: 2KiB"))
	mqttEqual(t, "the maximum size", mqttConnect(t, g, mqttHello{}).connack.properties.get(mqttMaximumSize), 2048)
}

func TestAUserWhoIsRemovedFromTheFileIsDisconnected(t *testing.T) {
	t.Parallel()
	ann, bob := []byte("ann:"+reloadHash(t, "a")+"\n"), []byte("bob:"+reloadHash(t, "b")+"\n")
	file := certtest.File(t, ann, bob)
	g := startGateway(t, fmt.Sprintf("auth: {users_file: %q}", file))
	stays, goes := mqttConnect(t, g, mqttHello{user: "ann", password: "a"}), mqttConnect(t, g, mqttHello{user: "bob", password: "b"})
	opsCheck(t, os.WriteFile(file, ann, 0o600))
	goes.dismissed(0x87, "")
	mqttRefused(t, g, mqttHello{user: "bob", password: "b"})
	stays.sync()
	g.logged(t, "reloaded", "trigger:file", "logins_ended:1")
}

func TestACertificateAndItsKeyMayBeWrittenOneAfterTheOther(t *testing.T) {
	t.Parallel()
	old, renewed := certtest.NewCA(t, "old"), certtest.NewCA(t, "renewed")
	first, second := old.Server(), renewed.Server()
	cert, key := first.CertFile(), first.KeyFile()
	g := startGateway(t, mqttListener(fmt.Sprintf("tls: {cert: %q, key: %q}", cert, key)))
	connect := func(ca *certtest.Cert) *mqttClient {
		return mqttConnect(t, g, mqttHello{wrap: tlsWrap(ca.ClientConfig(nil))})
	}
	certtest.Replace(t, cert, second.PEM())
	g.logged(t, "the reload failed", "trigger:file")
	earlier := connect(old)
	certtest.Replace(t, key, second.KeyPEM())
	g.logged(t, "reloaded", "trigger:file")
	connect(renewed)
	earlier.sync()
}

func TestReloadsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 20, 100
	config := func(round int) string {
		return fmt.Sprintf(`topics: [{topic: load, max_messages: %d}]
policies: {messaging: [{name: p%[1]d, topic: "load/#", allow: [publish, subscribe]}]}`, 10_000+round)
	}
	g := startGateway(t, config(0))
	subscriber, publisher := mqttResume(t, g, "reader"), mqttConnect(t, g, mqttHello{})
	subscriber.subscribe("load/#", 1)
	for round := range rounds {
		var packets string
		for i := range perRound {
			packets += mqttMessage{topic: "load/a", qos: 1, id: i + 1, body: strconv.Itoa(round*perRound + i + 1)}.encode(mqtt5)
		}
		g.writeConfig(config(round + 1))
		publisher.write(packets)
		g.admin(t).post("/reload", "")
		for i := range perRound {
			mqttEqual(t, "the acknowledgement", publisher.await(mqttPUBACK, i+1).code, 0)
		}
		subscriber.receive(numbered(round*perRound+1, (round+1)*perRound)...)
	}
	g.admin(t).await("/subscriptions/reader", "buffered:0", "published:2000", "policy:p10020")
}
