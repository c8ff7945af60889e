package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	jmsActiveMQHome = "/usr/share/activemq"
	// jmsStartPatience is for a virtual machine that starts beside all other tests.
	jmsStartPatience = 3 * time.Minute
)

// jmsBroker is a real ActiveMQ or RabbitMQ, on ports and data that outlast a kill.
type jmsBroker struct {
	*process
	owner                testing.TB
	dialect, host        string
	stomp, openWire, dir string
	mqtt                 string // only of RabbitMQ
	command              func() *exec.Cmd
	readyText            string
	failsWhenFull        bool // is for ActiveMQ's next start
}

// jmsFreeAddresses returns loopback addresses that all differ.
func jmsFreeAddresses(t testing.TB, count int) (addresses []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (b *jmsBroker) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.owner.Fatal(err)
	}
	return path
}

func (b *jmsBroker) start(t testing.TB) {
	t.Helper()
	b.process = spawn(b.owner, b.command())
	ticker, deadline := time.NewTicker(20*time.Millisecond), time.After(jmsStartPatience)
	defer ticker.Stop()
	for {
		select {
		case <-b.exited:
			t.Fatalf("%s exited: %s", b.dialect, b.output)
		case <-deadline:
			t.Fatalf("%s did not start", b.dialect)
		case <-ticker.C:
		}
		if !strings.Contains(b.output.String(), b.readyText) {
			continue
		} else if conn, err := net.Dial("tcp", b.stomp); err == nil {
			_ = conn.Close()
			return
		}
	}
}

// jmsActiveMQConfig takes whether a send to a full queue fails, and the addresses of OpenWire and STOMP.
// The link's user may use only some queues.
const jmsActiveMQConfig = `<s:beans xmlns:s="http://www.springframework.org/schema/beans" xmlns="http://activemq.apache.org/schema/core"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd
      http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd">
  <broker brokerName="test" dataDirectory="data" useJmx="false">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="test.blocks" memoryLimit="8kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
      <policyEntry queue="test.fails" memoryLimit="8kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <plugins>
      <simpleAuthenticationPlugin><users>
        <authenticationUser username="application" password="application" groups="application,all"/>
        <authenticationUser username="pontoon" password="change-me" groups="all"/>
      </users></simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue=">" read="application" write="application" admin="all"/>
        <authorizationEntry queue="orders.>" write="all"/>
        <authorizationEntry queue="readings" write="all"/>
        <authorizationEntry queue="legacy.>" read="all"/>
        <authorizationEntry queue="test.>" read="all" write="all"/>
        <authorizationEntry topic=">" read="all" write="all" admin="all"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>
    <systemUsage><systemUsage sendFailIfNoSpace="%t"/></systemUsage>
    <transportConnectors>
      <transportConnector uri="tcp://%s"/>
      <transportConnector uri="stomp://%s?transport.tcpNoDelay=true"/>
    </transportConnectors>
  </broker>
</s:beans>`

var jmsActiveMQProbe = []string{"ls", jmsActiveMQHome + "/bin/activemq.jar", "/usr/share/java/xstream.jar", "/usr/share/java/jettison.jar"}

func jmsActiveMQ(t testing.TB, javaFlags ...string) *jmsBroker {
	t.Helper()
	addresses := jmsFreeAddresses(t, 2)
	b := &jmsBroker{owner: t, dialect: "activemq", host: "localhost", dir: t.TempDir(), openWire: addresses[0], stomp: addresses[1]}
	classes := strings.Join(append([]string{jmsActiveMQHome + "/lib/*", jmsActiveMQHome + "/lib/optional/*"}, jmsActiveMQProbe[1:]...), ":")
	b.command = func() *exec.Cmd {
		config := b.write("broker.xml", fmt.Sprintf(jmsActiveMQConfig, b.failsWhenFull, b.openWire, b.stomp))
		command := exec.Command("java", append(javaFlags, "-Xmx1G", "-classpath", classes, "-Djava.net.preferIPv4Stack=true",
			// It writes an ObjectMessage as JSON only if it may read its classes.
			"--add-opens=java.base/java.util=ALL-UNNAMED",
			"-Dorg.apache.activemq.SERIALIZABLE_PACKAGES=java.lang,java.util,org.apache.activemq,org.fusesource.hawtbuf,com.thoughtworks.xstream.mapper",
			"-Dactivemq.home="+jmsActiveMQHome, "-Dactivemq.base="+b.dir, "org.apache.activemq.console.Main", "start", "xbean:file:"+config)...)
		command.Dir = b.dir
		return command
	}
	b.start(t)
	return b
}

const jmsRabbitDefinitions = `{
  "vhosts": [{"name": "plant"}],
  "users": [{"name": "application", "password": "application", "tags": []}, {"name": "pontoon", "password": "change-me", "tags": []}],
  "permissions": [
    {"user": "application", "vhost": "plant", "configure": ".*", "read": ".*", "write": ".*"},
    {"user": "pontoon", "vhost": "plant", "configure": "^(?!store)", "read": ".*", "write": ".*"}],
  "exchanges": [{"name": "events", "vhost": "plant", "type": "topic", "durable": true, "auto_delete": false, "arguments": {}}],
  "queues": [
    {"name": "invoices", "vhost": "plant", "durable": true, "auto_delete": false, "arguments": {"x-max-length": 1000}},
    {"name": "jobs", "vhost": "plant", "durable": true, "auto_delete": false, "arguments": {}},
    {"name": "narrow", "vhost": "plant", "durable": true, "auto_delete": false, "arguments": {"x-max-length": 5, "x-overflow": "reject-publish"}},
    {"name": "closed", "vhost": "plant", "durable": true, "auto_delete": false, "arguments": {"x-max-length": 0, "x-overflow": "reject-publish"}}],
  "bindings": [{"source": "events", "vhost": "plant", "destination": "jobs", "destination_type": "queue", "routing_key": "jobs.*", "arguments": {}}]
}`

// jmsRabbitServer returns the script that starts RabbitMQ, and the directory that may have its Erlang. It
// looks under RABBITMQ_PREFIX, where .ci/run installs it, and where Debian does. The command on PATH is a
// wrapper for the system's own broker.
func jmsRabbitServer() (script, bin string) {
	home, _ := os.UserHomeDir()
	installed := filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "pontoon-ci", "rabbitmq")
	prefix := cmp.Or(os.Getenv("RABBITMQ_PREFIX"), installed)
	if script, err := exec.LookPath(filepath.Join(prefix, "lib/rabbitmq/sbin/rabbitmq-server")); err == nil {
		return script, filepath.Join(prefix, "bin")
	}
	return "/usr/lib/rabbitmq/bin/rabbitmq-server", "/usr/bin"
}

func jmsRabbitMQ(t testing.TB) *jmsBroker {
	t.Helper()
	addresses := jmsFreeAddresses(t, 4)
	port := func(i int) string { return strings.TrimPrefix(addresses[i], "127.0.0.1:") }
	b := &jmsBroker{owner: t, dialect: "rabbitmq", host: "plant", dir: t.TempDir(), stomp: addresses[0], mqtt: addresses[3], readyText: "completed with"}
	script, bin := jmsRabbitServer()
	variables := []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + b.dir, "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + port(1),
		"RABBITMQ_DIST_PORT=" + port(2), "RABBITMQ_NODENAME=test@localhost", "RABBITMQ_CONF_ENV_FILE=" + b.write("env.conf", ""),
		"RABBITMQ_CONFIG_FILE=" + b.write("rabbitmq.conf", fmt.Sprintf(
			"listeners.tcp = none\nstomp.listeners.tcp.1 = %s\nmqtt.listeners.tcp.1 = %s\nmqtt.vhost = %s\nload_definitions = %s\n",
			b.stomp, b.mqtt, b.host, b.write("definitions.json", jmsRabbitDefinitions))),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + b.write("plugins", "[rabbitmq_stomp,rabbitmq_mqtt].\n"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(b.dir, "data"), "RABBITMQ_LOG_BASE=" + filepath.Join(b.dir, "logs"),
		"RABBITMQ_ALLOW_INPUT=true", // the script then becomes the broker, so a kill reaches that
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -noinput -kernel inet_dist_use_interface {127,0,0,1}",
	}
	spawn(t, opsWithEnv(exec.Command(filepath.Join(bin, "epmd")), variables...)) // Erlang's own would outlive the test
	b.command = func() *exec.Cmd {
		command := opsWithEnv(exec.Command(script), variables...)
		command.Dir, command.WaitDelay = b.dir, time.Second
		return command
	}
	b.start(t)
	return b
}

// client connects an application that speaks STOMP.
func (b *jmsBroker) client(t *testing.T) *stompClient {
	t.Helper()
	socket, err := net.Dial("tcp", b.stomp)
	opsCheck(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	c := &stompClient{t: t, socket: socket, reader: bufio.NewReader(socket)}
	c.write("CONNECT", "", "accept-version:1.2", "host:"+b.host, "login:application", "passcode:application")
	c.expect("CONNECTED")
	c.version = "1.2"
	return c
}

// link returns a configuration with a link to the broker, which has further keys.
func (b *jmsBroker) link(keys string) string {
	return fmt.Sprintf("links: [{name: erp, url: 'stomp://%s', dialect: %s, host: %s, login: pontoon, password: change-me, %s}]\n", b.stomp, b.dialect, b.host, keys)
}

// jmsExample runs the example configuration for a dialect, with nothing changed but its ports.
func jmsExample(t *testing.T, dialect, address string) *gateway {
	t.Helper()
	config, err := os.ReadFile("../configs/link-" + dialect + ".yaml")
	opsCheck(t, err)
	return startGateway(t, strings.NewReplacer("127.0.0.1:61613", address, "127.0.0.1:1883", "127.0.0.1:0").Replace(string(config)))
}

// jmsAwaitLink waits until a gateway's one link is as wanted.
func jmsAwaitLink(t *testing.T, g *gateway, what string, holds func(link object) bool) (link object) {
	t.Helper()
	done := false
	defer func() {
		if !done {
			t.Logf("the link was %v", link)
		}
	}()
	eventually(t, "the link "+what, func() bool {
		link = g.admin(t).list("/links")[0]
		done = holds(link)
		return done
	})
	return link
}

func jmsLinkHas(t *testing.T, g *gateway, fields ...string) object {
	t.Helper()
	return jmsAwaitLink(t, g, fmt.Sprintf("has %q", fields), func(link object) bool { return len(link.lacks(fields...)) == 0 })
}

// jmsNumbered returns messages whose bodies count from a number.
func jmsNumbered(topic string, first int) func(int) mqttMessage {
	return func(i int) mqttMessage { return mqttMessage{topic: topic, qos: 1, body: strconv.Itoa(first + i)} }
}

// jmsCountTo reads numbered bodies until it has had them all. One may come again, but none before its turn.
func jmsCountTo(t *testing.T, count int, next func() string) (repeats int) {
	t.Helper()
	for due := 0; due < count; {
		switch n, err := strconv.Atoi(next()); {
		case err != nil || n > due:
			t.Fatalf("got message %d (%v) when %d was due", n, err, due)
		case n == due:
			due++
		default:
			repeats++
		}
	}
	return repeats
}

// jmsGather reads numbered bodies until it has had them all. A queue that is drained just as it overflows may
// take a message that was in flight behind one that it has turned down.
func jmsGather(t *testing.T, count int, application *stompClient) {
	t.Helper()
	for seen := map[string]bool{}; len(seen) < count; {
		seen[application.expect("MESSAGE").body] = true
	}
}

// jmsSurvivesKill kills a broker while a link carries a load each way.
func jmsSurvivesKill(t *testing.T, b *jmsBroker) {
	const count = 1500
	g := startGateway(t, b.link("window: 50, out: [{from: up, to: /queue/test.up}], in: [{from: /queue/test.down, to: down}]")+
		"topics: [{topic: down, max_messages: 200, max_messages_behavior: reject_new, usedlq: false}]\n")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "device"), "down", 1)
	application := b.client(t)
	for i := range count / 3 {
		application.send("/queue/test.down", strconv.Itoa(i), "persistent:true", "amqp-message-id:"+strconv.Itoa(i))
	}
	jmsAwaitLink(t, g, "holds messages that it has not acknowledged", func(link object) bool { return link.number("held") > 0 })
	sender := mqttConnect(t, g, mqttHello{})
	sender.pour(count, jmsNumbered("up", 0))
	jmsAwaitLink(t, g, "has sent some", func(link object) bool { return link.number("sent") > 0 })
	b.kill()
	t.Logf("%d messages were waiting", jmsLinkHas(t, g, "state:disconnected").number("backlog"))
	sender.pour(count, jmsNumbered("up", count))
	b.start(t)

	application = b.client(t).subscribe("1", "/queue/test.up")
	t.Logf("%d repeats went out", jmsCountTo(t, 2*count, func() string { return application.expect("MESSAGE").body }))
	device := mqttResume(t, g, "device")
	mqttEqual(t, "the number of repeats that came in", jmsCountTo(t, count/3, func() string {
		p := device.delivery()
		device.settle(p)
		return p.body
	}), 0)
	jmsLinkHas(t, g, "backlog:0", "refused:0")
	g.admin(t).deadLetters("#")
}
