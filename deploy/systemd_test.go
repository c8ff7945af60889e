package deploy

import (
	"os"
	"regexp"
	"testing"
	"time"

	"pontoon/configs"
)

func TestSystemdWaitsForTheDrain(t *testing.T) {
	unit, err := os.ReadFile("pontoon.service")
	check(t, err)
	grace, err := time.ParseDuration(string(regexp.MustCompile(`(?m)^TimeoutStopSec=(\w+)`).FindSubmatch(unit)[1]))
	check(t, err)
	config, err := configs.Load(configs.Source{File: "../configs/pontoon.yaml"})
	check(t, err)
	if grace <= config.Limits.DrainTimeout {
		t.Errorf("it is killed after %v, but may drain for %v", grace, config.Limits.DrainTimeout)
	}
}
