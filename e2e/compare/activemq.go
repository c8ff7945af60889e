//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// activeMQConfig takes the addresses for MQTT and STOMP. Without tcpNoDelay, its latency would be the
// kernel's delayed acknowledgement.
const activeMQConfig = `<s:beans xmlns:s="http://www.springframework.org/schema/beans" xmlns="http://activemq.apache.org/schema/core"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd
      http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd">
  <broker brokerName="compare" dataDirectory="data" persistent="true" useJmx="false">
    <transportConnectors>
      <transportConnector uri="mqtt://%s?transport.tcpNoDelay=true"/>
      <transportConnector uri="stomp://%s?transport.tcpNoDelay=true"/>
    </transportConnectors>
  </broker>
</s:beans>
`

// debianJars are what Debian's package needs for MQTT and STOMP, and does not link into its home.
var debianJars = []string{"hawtdispatch", "hawtdispatch-transport", "jettison", "mqtt-client", "xstream"}

func activeMQPeer() *product {
	return &product{name: activeMQ, title: "ActiveMQ", variable: "ACTIVEMQ_HOME", pathHelp: "the home directory of ActiveMQ Classic, if it is not Debian's",
		install: "apt install activemq libjettison-java libmqtt-client-java libxstream-java", locate: locateActiveMQ,
		protocols: []string{mqtt, stomp}, launch: launchActiveMQ, identify: greetedVersion, separator: "."}
}

func locateActiveMQ(given string) (string, error) {
	home := cmp.Or(given, "/usr/share/activemq")
	_, noJar := os.Stat(filepath.Join(home, "bin", "activemq.jar"))
	_, noJava := exec.LookPath("java")
	return home, cmp.Or(noJar, noJava)
}

func launchActiveMQ(s *server) error {
	if err := s.write("broker.xml", fmt.Sprintf(activeMQConfig, s.address(mqtt), s.address(stomp))); err != nil {
		return err
	}
	classes := []string{s.path + "/bin/activemq.jar", s.path + "/lib/*", s.path + "/lib/optional/*"}
	for _, jar := range debianJars {
		classes = append(classes, "/usr/share/java/"+jar+".jar") // Java skips one that is not there
	}
	return s.spawn(nil, "java", "-Xmx1G", "-classpath", strings.Join(classes, ":"), "-Djava.net.preferIPv4Stack=true",
		"-Dactivemq.home="+s.path, "-Dactivemq.base="+s.dir, "org.apache.activemq.console.Main", "start", "xbean:file:broker.xml")
}
