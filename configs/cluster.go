package configs

import "time"

// Cluster is how several gateways on one NATS act as one.
type Cluster struct {
	Name string `koanf:"name" default:"pontoon"`
	// Node is the host's name unless it is set.
	Node    string        `koanf:"node"`
	Members int           `koanf:"members" default:"1" min:"1" max:"64"`
	Lease   time.Duration `koanf:"lease" default:"5s"`
}
