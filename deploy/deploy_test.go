// Package deploy has no code. Its tests give the configurations in its files to the programs that read them.
package deploy

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v3"

	"pontoon/configs"
	"pontoon/internal/natstest"
)

// secret stands for every secret. NATS would read it as a number, were it not in quotes.
const secret = "12345678901234567890"

const passwordHash = "$2a$04$......................FzMs0Z5Ikq6TsdMw0dTv5qT0xVmCS1e"

// container is what a program gets from either kind of file.
type container struct {
	name, image, config string
	env                 []string
	grace               time.Duration // between SIGTERM and SIGKILL
	hasDisk             bool
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var composeVariable = regexp.MustCompile(`\$\$|\$\{[^}]*\}`)

func readCompose(t *testing.T, text string) (all []container) {
	var file struct {
		Services map[string]struct {
			Image       string
			Environment map[string]string
			Configs     []struct{ Source string }
			Volumes     []string
			Grace       time.Duration `yaml:"stop_grace_period"`
		}
		Configs map[string]struct{ Content string }
	}
	check(t, yaml.Unmarshal([]byte(text), &file))
	expand := func(text string) string {
		return composeVariable.ReplaceAllStringFunc(text, func(variable string) string {
			if variable == "$$" {
				return "$"
			} else if strings.HasPrefix(variable, "${APP_PASSWORD_HASH") {
				return passwordHash
			}
			return secret
		})
	}
	for name, service := range file.Services {
		for _, config := range service.Configs {
			c := container{name, service.Image, expand(file.Configs[config.Source].Content), nil, service.Grace, service.Volumes != nil}
			for variable, value := range service.Environment {
				c.env = append(c.env, variable+"="+expand(value))
			}
			all = append(all, c)
		}
	}
	return all
}

type podSpec struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Name, Image string
		Env         []struct {
			Name, Value string
			From        map[string]any `yaml:"valueFrom"`
		}
		Lifecycle struct {
			PreStop struct{ Sleep struct{ Seconds int } } `yaml:"preStop"`
		}
	}
}

// readKubernetes expects a container's ConfigMap to have its name, and to come first.
func readKubernetes(t *testing.T, text string) (all []container) {
	configMaps := map[string]string{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var object struct {
			Metadata struct{ Name string }
			Data     map[string]string
			Spec     struct {
				Template struct{ Spec podSpec }
				Claims   []any `yaml:"volumeClaimTemplates"`
			}
		}
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(t, err)
		for _, content := range object.Data {
			configMaps[object.Metadata.Name] = content
		}
		pod := object.Spec.Template.Spec
		for _, spec := range pod.Containers {
			grace := time.Duration(pod.Grace-spec.Lifecycle.PreStop.Sleep.Seconds) * time.Second
			c := container{spec.Name, spec.Image, configMaps[spec.Name], nil, grace, object.Spec.Claims != nil}
			var earlier []string
			for _, variable := range spec.Env {
				value := cmp.Or(strings.NewReplacer(earlier...).Replace(variable.Value), secret)
				if variable.From["fieldRef"] != nil {
					value = spec.Name + "-0"
				}
				c.env, earlier = append(c.env, variable.Name+"="+value), append(earlier, "$("+variable.Name+")", value)
			}
			all = append(all, c)
		}
	}
}

func TestEachProgramAcceptsItsConfiguration(t *testing.T) {
	for file, test := range map[string]struct {
		read       func(*testing.T, string) []container
		containers int
	}{
		"compose-lone.yaml":       {readCompose, 1},
		"compose-cluster.yaml":    {readCompose, 6},
		"kubernetes-lone.yaml":    {readKubernetes, 1},
		"kubernetes-cluster.yaml": {readKubernetes, 2},
	} {
		text, err := os.ReadFile(file)
		check(t, err)
		containers := test.read(t, string(text))
		if len(containers) != test.containers {
			t.Errorf("%s has %d containers with a configuration, not %d", file, len(containers), test.containers)
		}
		for _, c := range containers {
			t.Run(file+"/"+c.name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "config")
				check(t, os.WriteFile(path, []byte(c.config), 0o600))
				if c.image == "pontoon" {
					checkPontoon(t, c, path, strings.Contains(file, "cluster"))
				} else {
					checkNATS(t, c, path)
				}
			})
		}
	}
}

func checkPontoon(t *testing.T, c container, path string, isClustered bool) {
	config, err := configs.Load(configs.Source{File: path, Environ: c.env, Bind: "0.0.0.0"})
	check(t, err)
	if c.grace <= config.Limits.DrainTimeout {
		t.Errorf("it is killed after %v, but may drain for %v", c.grace, config.Limits.DrainTimeout)
	}
	if config.UsesNATS() != isClustered || c.hasDisk == isClustered {
		t.Fatalf("it uses NATS: %t; it has a disk: %t", config.UsesNATS(), c.hasDisk)
	}
	if isClustered && (!strings.HasPrefix(config.Cluster.Node, c.name) || config.Store.NATS.User != "pontoon" || config.Store.NATS.Password != secret) {
		t.Errorf("the node %s lacks its name or its login", config.Cluster.Node)
	}
}

func checkNATS(t *testing.T, c container, path string) {
	for _, variable := range c.env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	program, err := natstest.Program()
	check(t, err)
	if output, err := exec.Command(program, "-t", "--config", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	options, err := server.ProcessConfigFile(path)
	check(t, err)
	password, _ := options.Routes[0].User.Password()
	for what, holds := range map[string]bool{
		"the version that the tests use": c.image == "nats:"+server.VERSION+"-alpine",
		"sync_interval: always":          options.SyncAlways,
		"a disk":                         c.hasDisk,
		"a name of its own":              strings.HasPrefix(options.ServerName, c.name),
		"a login for clients":            options.Username == "pontoon" && options.Password == secret,
		"a login for its three routes":   len(options.Routes) == 3 && options.Cluster.Password == secret && password == secret,
	} {
		if !holds {
			t.Errorf("the server lacks %s", what)
		}
	}
}
