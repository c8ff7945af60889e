package configs

import (
	"time"

	"pontoon/internal/dial"
	"pontoon/internal/link/mapping"
)

// Link joins another broker as its client.
type Link struct {
	Name string `koanf:"name" required:"true" check:"link name"`
	// URL has the addresses to try in turn, all of one protocol.
	URL      []string `koanf:"url" required:"true" secret:"true" empty:"give a URL such as stomp://127.0.0.1:61613"`
	Dialect  string   `koanf:"dialect" default:"standard" enum:"standard,activemq,artemis,rabbitmq"`
	Version  string   `koanf:"version" default:"5" enum:"5,3.1.1" alias:"5.0=5"`
	Login    string   `koanf:"login" check:"text"`
	Password string   `koanf:"password" secret:"true"`
	TLS      LinkTLS  `koanf:"tls"`
	// ClientID is empty for one made of the link's name and the store's incarnation.
	ClientID string `koanf:"client_id" check:"identifier"`
	// Host is STOMP's virtual host.
	Host      string        `koanf:"host" check:"text"`
	Heartbeat time.Duration `koanf:"heartbeat" default:"10s" min:"100ms" max:"1h"`
	// Window is the most messages that may await an acknowledgement, in each direction.
	Window int `koanf:"window" default:"1000" min:"1" max:"60000"`
	// MaxInboundSize is the largest packet, or body of a frame, that the peer may send.
	MaxInboundSize Size       `koanf:"max_inbound_size" default:"16MiB" min:"1KiB" max:"268435455"`
	Out            []LinkRule `koanf:"out"`
	In             []LinkRule `koanf:"in"`
	// Settings is as in Topic, for the backlog of what waits to go out.
	Settings map[string]any `koanf:",remain" only:"max_messages,max_bytes,max_messages_behavior,redelivery_limit,redelivery_delay,expiration_policy,error_destination,pmsgdlv,npmsgdlv,usedlq,send_timeout,strict_order,thresholds"`
}

// LinkTLS has the paths of the files for a link's side of TLS. Each may be empty.
type LinkTLS struct {
	CA   string `koanf:"ca" check:"text"`
	Cert string `koanf:"cert" check:"text"`
	Key  string `koanf:"key" check:"text"`
	// ServerName is the name to expect in the peer's certificate, if not the URL's host.
	ServerName string `koanf:"server_name" check:"text"`
}

// LinkRule says which messages cross a link, and under which name.
type LinkRule struct {
	From string `koanf:"from" required:"true"`
	// To may hold {n} for what the nth wildcard of From has matched. Empty keeps the name.
	To       string `koanf:"to"`
	Selector string `koanf:"selector"`
	Envelope string `koanf:"envelope" default:"none" enum:"none,json"`
	// Transformation of auto is none on the way out. On the way in it asks ActiveMQ for the bodies of maps.
	Transformation string `koanf:"transformation" default:"auto" enum:"auto,none,jms-map-json"`
}

// Apply returns the attributes of the link's copy of a message, with those that the link sets.
func (l *Link) Apply(attributes Attributes) Attributes {
	entry{own: l.Settings}.settings().apply(&attributes)
	return attributes
}

// Naming returns how the peer of a link that Load has checked writes names.
func (l *Link) Naming() mapping.Naming {
	if target, _ := dial.Parse(l.URL[0]); target.Protocol == dial.MQTT {
		return mapping.MQTT
	}
	return mapping.Naming(l.Dialect)
}
