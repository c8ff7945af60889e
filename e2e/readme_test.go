//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// The container's lines of the README, which TestImage runs with buildah.
const (
	imageBuildLine = "docker build -t pontoon ."
	imageRunLine   = "docker run -p 1883:1883 -p 61613:61613 -v pontoon:/data pontoon serve --allow-anonymous"
)

// readmeYAML stands for a block of YAML among the README's commands.
const readmeYAML = "(YAML)"

// readmeStep is one command, without its comment, or one block of YAML.
type readmeStep struct{ name, text string }

// readmeSteps reads every code block but those marked as text.
func readmeSteps(t *testing.T) (steps []readmeStep) {
	t.Helper()
	text, err := os.ReadFile("../README.md")
	opsCheck(t, err)
	comment := regexp.MustCompile(`(^|\s+)#( .*)?$`)
	for _, block := range regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```").FindAllStringSubmatch(string(text), -1) {
		switch block[1] {
		case "text":
		case "yaml":
			steps = append(steps, readmeStep{readmeYAML, block[2]})
		default:
			for line := range strings.Lines(block[2]) {
				if line = comment.ReplaceAllString(strings.TrimSpace(line), ""); line != "" {
					steps = append(steps, readmeStep{line, line})
				}
			}
		}
	}
	return steps
}

// reader follows the README in a clone, on a host where the default ports are free.
type reader struct {
	t    *testing.T
	host opsHost
	dir  string
	// What is left running in other terminals, and the lines that started it.
	gateway, sub, trace *process
	serveLine, subLine  string
}

// start gives a command a process group, as a terminal does.
func (r *reader) start(line string) *process {
	r.t.Helper()
	command := opsWithEnv(r.host.command("bash", "-ec", line), staticBuild...)
	command.Dir, command.SysProcAttr = r.dir, &syscall.SysProcAttr{Setpgid: true}
	p := spawn(r.t, command)
	r.t.Cleanup(func() { r.signal(p, syscall.SIGKILL) })
	return p
}

func (r *reader) signal(p *process, signal syscall.Signal) {
	if !p.hasExited() {
		opsCheck(r.t, syscall.Kill(-p.Process.Pid, signal))
		p.wait(r.t)
	}
}

func (r *reader) prints(phrases ...string) func(string) {
	return func(line string) { opsExits(r.t, r.start(line), 0, phrases...) }
}

func (r *reader) serve(line string) {
	if r.gateway != nil {
		r.signal(r.gateway, syscall.SIGINT)
	}
	r.gateway, r.serveLine = r.start(line), line
	mqttEqual(r.t, "the addresses", r.gateway.awaitReady(r.t), map[string]string{"mqtt": "127.0.0.1:1883", "stomp": "127.0.0.1:61613", "admin": "127.0.0.1:8161"})
	opsOutput(r.t, inShell(r.dir, "ls data/jetstream"))
}

func (r *reader) demo(line string) {
	demo := r.start(line)
	demo.awaitOutput(r.t, demoLastWords)
	demo.awaitOutput(r.t, "http://127.0.0.1:8161/")
	opsRun(r.t, r.host.command(binary, "sub", "stomp://127.0.0.1", "plant/#", "--count", "1"), 0, "{")
	r.signal(demo, syscall.SIGINT)
}

func (r *reader) subscribe(line string) {
	r.sub, r.subLine = r.start(line), line
	r.sub.awaitOutput(r.t, "subscribed")
}

func (r *reader) follow(line string) {
	r.trace = r.start(line)
	r.trace.awaitOutput(r.t, "tracing")
}

// publish goes on to do what the text after the command invites.
func (r *reader) publish(line string) {
	r.prints()(line)
	r.sub.awaitOutput(r.t, "  unit: boiler\n")
	r.sub.awaitOutput(r.t, `{"celsius": 21}`)
	r.trace.awaitOutput(r.t, "plant/1/temp")
	r.trace.awaitOutput(r.t, "durable.erp")
	r.signal(r.trace, syscall.SIGINT)
	r.signal(r.sub, syscall.SIGINT)
	r.prints()(strings.Replace(line, "21", "22", 1))
	r.signal(r.gateway, syscall.SIGKILL)
	r.serve(r.serveLine)
	r.subscribe(r.subLine)
	r.sub.awaitOutput(r.t, `{"celsius": 22}`)
	r.prints()(r.inText("mosquitto_pub "))
	r.sub.awaitOutput(r.t, "\n21\n")
	r.prints("lost:")(strings.Replace(r.inText("pontoon bench "), "pontoon", "./pontoon", 1) + " --duration 200ms --rate 100")
}

// inText returns the command in the README's running text that has a certain start.
func (r *reader) inText(start string) string {
	found := regexp.MustCompile("`(" + start + "[^`]*)`").FindStringSubmatch(opsOutput(r.t, exec.Command("cat", "../README.md")))
	if found == nil {
		r.t.Fatalf("the README's text has no `%s…`", start)
	}
	return found[1]
}

// actions has what to do for each step. It is nil for those that another test runs.
func (r *reader) actions() map[string]func(text string) {
	return map[string]func(string){
		"go run ./cmd/pontoon demo":  r.demo,
		"go run ./cmd/pontoon serve": r.serve,
		"go build ./cmd/pontoon":     r.prints(),
		"./pontoon sub stomp://127.0.0.1:61613 '/topic/plant/#' --client-id erp --verbose": r.subscribe,
		"./pontoon trace 'plant/#'": r.follow,
		`./pontoon pub mqtt://127.0.0.1:1883 plant/1/temp '{"celsius": 21}' -H unit=boiler`: r.publish,

		"./pontoon pub mqtt://127.0.0.1:1883 '$queue/jobs' 'job 1'": r.prints(),
		"./pontoon queues": r.prints("queue.jobs  jobs  0          1 "),
		"./pontoon sub stomp://127.0.0.1:61613 /queue/jobs --count 1": r.prints("job 1\n"),

		readmeYAML:                          func(text string) { replaceFile(r.t, filepath.Join(r.dir, "try.yaml"), text) },
		"./pontoon serve --config try.yaml": r.serve,
		"for n in 1 2 3; do ./pontoon pub mqtt://127.0.0.1:1883 alarms $n; done": r.prints(),
		"./pontoon dlq list": r.prints("full", "pager", "  3\n"),
		"./pontoon sub mqtt://127.0.0.1:1883 alarms --client-id pager --count 2": func(line string) {
			mqttEqual(r.t, "the bodies", opsPrinted(r.t, r.start(line), "alarms"), "1\n2\n")
		},
		"./pontoon dlq replay --all": r.prints("replayed 1, remaining 0"),
		"./pontoon sub mqtt://127.0.0.1:1883 alarms --client-id pager --count 1": r.prints("3\n"),

		installLine: nil, distLine: nil, imageBuildLine: nil, imageRunLine: nil,
		"make test": nil, // which is what runs this
	}
}

func TestEveryCommandOfTheREADMEHasATest(t *testing.T) {
	t.Parallel()
	actions, seen := new(reader).actions(), map[string]bool{}
	for _, step := range readmeSteps(t) {
		if _, known := actions[step.name]; !known {
			t.Errorf("add %q to reader.actions", step.name)
		}
		seen[step.name] = true
	}
	for name := range actions {
		if !seen[name] {
			t.Errorf("the README no longer has %q", name)
		}
	}
}

func TestTheREADMEWorksFromTopToBottom(t *testing.T) {
	t.Parallel()
	need(t, "sh", "-c", "command -v mosquitto_pub")
	r := &reader{t: t, host: opsNewHost(t), dir: cloneSource(t, publishSource(t))}
	actions := r.actions()
	for _, step := range readmeSteps(t) {
		if action := actions[step.name]; action != nil {
			t.Log(step.name)
			action(step.text)
		}
	}
}
