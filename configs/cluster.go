package configs

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"pontoon/configs/internal/schema"
)

// Cluster is how several gateways on one NATS act as one.
type Cluster struct {
	Name string `koanf:"name" default:"pontoon" check:"cluster name"`
	// Node is the host's name unless it is set. Like Name, it has only letters, digits, - and _.
	Node    string        `koanf:"node" check:"cluster name"`
	Members int           `koanf:"members" default:"1" min:"1" max:"64"`
	Lease   time.Duration `koanf:"lease" default:"5s" min:"1s" max:"5m"`
}

// The names of a cluster and its nodes are part of NATS's subjects, keys and stream names.
const maxClusterNameBytes = 64

var notInClusterName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func checkClusterName(name string) error {
	if name == "" || len(name) > maxClusterNameBytes || notInClusterName.MatchString(name) {
		return errors.New("is not 1 to 64 letters, digits, dashes and underscores")
	}
	return nil
}

// nodeNameOf keeps the start of a long host name, which is the part that differs between machines.
func nodeNameOf(host string) string {
	name := notInClusterName.ReplaceAllString(strings.TrimSpace(host), "-")
	if name == "" {
		return "localhost"
	}
	return name[:min(len(name), maxClusterNameBytes)]
}

// completeCluster comes after completeNATS.
func (c *Config) completeCluster(report *schema.Report) {
	if c.Cluster.Node == "" {
		host, _ := os.Hostname() // nodeNameOf has a name for none
		c.Cluster.Node = nodeNameOf(host)
	}
	if c.UsesNATS() || report.Failed(keyNATS) {
		return
	}
	for _, key := range []string{"cluster.members", "cluster.name", "cluster.node", "cluster.lease"} {
		if _, written := report.Origin(key); written && !report.Failed(key) {
			blame(report, key, "a cluster needs NATS servers; set store.nats.urls, or remove cluster for a lone gateway")
			return
		}
	}
}
