package e2e

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var meterCount = flag.Int("meters", 300, "how many meters TestTheMetersExample connects")

const meterNotAuthorized = 0x87

// meterSite is a directory in which the commands of docs/meters.md are run.
type meterSite struct {
	*gateway
	dir string
}

// follow runs the commands under a heading of the page.
func (s *meterSite) follow(heading string, phrases ...string) {
	s.t.Helper()
	page, err := os.ReadFile("../docs/meters.md")
	opsCheck(s.t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if block == nil {
		s.t.Fatalf("the page has no commands under %q", heading)
	}
	ports := strings.NewReplacer("127.0.0.1:8883", s.addresses["meters"], "127.0.0.1:61614", s.addresses["head-end"])
	command := exec.Command("sh", "-ec", ports.Replace(string(block[1])))
	command.Dir = s.dir
	opsRun(s.t, opsWithEnv(command, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH")), 0, phrases...)
}

// serve runs configs/meters.yaml on ports that the system picks.
func (s *meterSite) serve() {
	config, err := os.ReadFile("../configs/meters.yaml")
	opsCheck(s.t, err)
	command := opsPontoon("serve", "--config", opsFile(s.t, regexp.MustCompile(`0\.0\.0\.0:\d+`).ReplaceAllString(string(config), "127.0.0.1:0")))
	command.Dir = s.dir
	s.process = spawn(s.t, opsWithEnv(command, "PONTOON_ADMIN__ADDRESS=127.0.0.1:0"))
	s.addresses = s.awaitReady(s.t)
}

// logCost reports what Linux knows of the gateway's memory and processor time.
func (s *meterSite) logCost(when string) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Process.Pid))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		memory := strings.Fields(string(regexp.MustCompile(`VmHWM:.*\nVmRSS:.*`).Find(status)))
		s.t.Logf("the gateway %s: %s, %s0 ms user, %s0 ms system", when, memory, fields[13], fields[14])
	}
}

// dialSTOMP opens the head-end's port with one of openssl's certificates.
func (s *meterSite) dialSTOMP(f *meterFleet, name string) *stompClient {
	conn, err := f.dial(s.addresses["head-end"], nil, meterPair(s.t, s.dir, name))
	opsCheck(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return &stompClient{t: s.t, gateway: s.gateway, socket: conn, reader: bufio.NewReader(conn)}
}

// meterRound has every meter publish a reading, and the head-end answer each with a command.
func meterRound(f *meterFleet, headEnd *stompClient, round string) {
	f.t.Helper()
	f.each("publishes a reading", func(m *meter) error { return m.publish("meters/"+m.name+"/readings", round+" "+m.name, 0) })
	read := map[string]bool{}
	for range f.meters {
		reading := headEnd.expect("MESSAGE")
		read[reading.body] = true
		headEnd.write("ACK", "", "id:"+reading.get("ack"))
	}
	for _, m := range f.meters {
		if !read[round+" "+m.name] {
			f.t.Fatalf("the head-end lacks the reading of %s", m.name)
		}
		headEnd.write("SEND", round+" for "+m.name, "destination:/topic/meters/"+m.name+"/commands", "persistent:true")
	}
	f.each("gets its command", func(m *meter) error { return m.receive(round + " for " + m.name) })
}

func TestTheMetersExample(t *testing.T) {
	t.Parallel()
	need(t, "openssl", "version")
	site := &meterSite{&gateway{t: t}, t.TempDir()}
	site.follow("Make the CA")
	site.follow("Issue certificates")
	site.serve()
	site.follow("Send a reading", `{"kWh": 1204}`)

	fleet := meterNewFleet(t, site.dir, site.addresses["meters"], *meterCount)
	site.logCost("before the meters")
	fleet.each("connects and subscribes", func(m *meter) error {
		if err := fleet.connect(m, m.name, 0); err != nil {
			return err
		}
		return m.subscribe("meters/"+m.name+"/commands", 1)
	})
	site.logCost("with all connected")
	headEnd := site.dialSTOMP(fleet, "head-end").connect("1.2").subscribe("r", "/queue/readings", "ack:client-individual")
	meterRound(fleet, headEnd, "first")
	site.logCost("after a reading and a command each")

	// Had any of this worked, the second round would meet a message too many or a connection too few.
	fleet.each("is kept from others' topics", func(m *meter) error {
		return cmp.Or(
			m.publish("meters/"+m.neighbour+"/readings", "forged", meterNotAuthorized),
			m.publish("meters/"+m.neighbour+"/commands", "forged", meterNotAuthorized),
			m.subscribe("meters/"+m.neighbour+"/commands", meterNotAuthorized),
			m.subscribe("meters/+/readings", meterNotAuthorized),
			m.subscribe("$queue/readings", meterNotAuthorized))
	})
	fleet.each("is refused another's client id", func(m *meter) error {
		again := &meter{certificate: m.certificate, source: m.source}
		defer again.hangUp()
		return fleet.connect(again, m.neighbour, meterNotAuthorized)
	})
	stray := site.dialSTOMP(fleet, "meter-00001")
	stray.write("CONNECT", "", "accept-version:1.2", "host:/", "client-id:meter-00001")
	stray.expect("ERROR")

	revoked := fleet.meters[0]
	fleet.meters = fleet.meters[1:]
	site.follow("Revoke a meter")
	opsCheck(t, revoked.ask("", mqttDISCONNECT, meterNotAuthorized))
	revoked.hangUp()
	if err := fleet.connect(revoked, revoked.name, 0); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a revoked meter's new connection gives %v", err)
	}
	meterRound(fleet, headEnd, "second")
	site.logCost("at the end")
}
