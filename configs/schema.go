// Package configs holds the YAML schema of a gateway, with its loading and validation.
//
// To add a key, add a field with the tags that package configs/internal/schema describes. Tests
// then ask for it in pontoon.yaml and docs/configuration.md.
package configs

import "time"

// Config is a gateway's whole configuration, with every default filled in.
type Config struct {
	Listeners []Listener `koanf:"listeners"`
	Admin     Admin      `koanf:"admin"`
	Limits    Limits     `koanf:"limits"`
	Log       Log        `koanf:"log"`
	Store     Store      `koanf:"store"`
	Templates []Template `koanf:"templates"`
	Topics    []Topic    `koanf:"topics"`
	Auth      Auth       `koanf:"auth"`

	rules []rule // Topics and Templates, as Load prepared them for AttributesFor
}

// Size is a number of bytes.
type Size int64

// AutoSize is a size that may be written as "auto", which is zero.
type AutoSize int64

// Listener is one port that clients connect to.
type Listener struct {
	Name     string `koanf:"name" check:"text"`
	Protocol string `koanf:"protocol" required:"true" enum:"mqtt,stomp"`
	Address  string `koanf:"address" check:"address"`
	// Anonymous is auth.anonymous unless the listener sets its own.
	Anonymous string `koanf:"anonymous" enum:"true,false,loopback"`
	// MaxMessageSize counts a whole MQTT packet, or the body of a STOMP frame.
	MaxMessageSize Size `koanf:"max_message_size" default:"16MiB" min:"1" max:"268435455"`
	MaxConnections int  `koanf:"max_connections" default:"100000" min:"1"`
	MaxDirectBytes Size `koanf:"max_direct_bytes" default:"8MiB" min:"1"`

	ReceiveMaximum int `koanf:"receive_maximum" protocol:"mqtt" default:"1024" min:"1" max:"65535"`
	// MaxKeepalive is zero when the client chooses.
	MaxKeepalive      time.Duration `koanf:"max_keepalive" protocol:"mqtt" default:"0s" max:"65535s" step:"1s"`
	TopicAliasMaximum int           `koanf:"topic_alias_maximum" protocol:"mqtt" default:"64" max:"65535"`

	Transport string `koanf:"transport" protocol:"stomp" default:"auto" enum:"auto,direct,guaranteed"`
	Dialect   string `koanf:"dialect" protocol:"stomp" default:"standard" enum:"standard,activemq,rabbitmq"`
	// ServerName is empty for Pontoon and its version.
	ServerName     string        `koanf:"server_name" protocol:"stomp" check:"text"`
	HeartbeatGrace time.Duration `koanf:"heartbeat_grace" protocol:"stomp" default:"1s"`
}

// Admin is the HTTP port for operators.
type Admin struct {
	Address string `koanf:"address" check:"address"`
}

// Limits bounds what clients can make the gateway hold.
type Limits struct {
	MaxMemory        AutoSize      `koanf:"max_memory" default:"auto" zero:"auto" min:"1MiB"`
	MaxSessions      int           `koanf:"max_sessions" default:"1000000" min:"1"`
	MaxSessionExpiry time.Duration `koanf:"max_session_expiry" default:"14d" min:"1s"`
	DrainTimeout     time.Duration `koanf:"drain_timeout" default:"20s"`
	ConnectTimeout   time.Duration `koanf:"connect_timeout" default:"10s" min:"1ms"`
	MaxConnectSize   Size          `koanf:"max_connect_size" default:"256KiB" min:"1" max:"268435455"`
	MaxHeaders       int           `koanf:"max_headers" default:"1000" min:"1"`
	MaxHeaderBytes   Size          `koanf:"max_header_bytes" default:"256KiB" min:"1" max:"268435455"`
	MaxSubscriptions int           `koanf:"max_subscriptions" default:"10000" min:"1"`
	MaxRetained      int           `koanf:"max_retained" default:"5000000" min:"1"`
}

// Log says what is logged, and how.
type Log struct {
	Level  string `koanf:"level" default:"info" enum:"trace,debug,info,warn,error" alias:"warning=warn"`
	Format string `koanf:"format" default:"auto" enum:"auto,json,text" alias:"console=text"`
}

// Store is where durable state is kept.
type Store struct {
	Enabled bool     `koanf:"enabled" default:"true"`
	Dir     string   `koanf:"dir" default:"./data" check:"text"`
	MaxSize AutoSize `koanf:"max_size" default:"auto" zero:"auto" min:"1MiB"`
	Cache   Size     `koanf:"cache" default:"64MiB" min:"1"`
}

// Auth says who may connect.
type Auth struct {
	Anonymous string `koanf:"anonymous" default:"loopback" enum:"true,false,loopback"`
}

// Template is a named set of attributes.
type Template struct {
	Name string `koanf:"name" required:"true" check:"text"`
	// Settings is as in Topic.
	Settings map[string]any `koanf:",remain"`
}

// Topic sets attributes for a node of the topic tree and all below it.
type Topic struct {
	Topic    string `koanf:"topic" required:"true" check:"topic"`
	Template string `koanf:"template"`
	// Settings holds the attributes that the entry writes, by key. Each has the type of its field
	// in Attributes, or is the string "asparent".
	Settings map[string]any `koanf:",remain"`
}

// Attributes are the settings in force for a topic or a filter.
type Attributes struct {
	MaxMessages     int           `koanf:"max_messages" default:"100000" min:"1"`
	MaxBytes        Size          `koanf:"max_bytes" default:"1GiB" min:"1"`
	RedeliveryDelay time.Duration `koanf:"redelivery_delay" default:"1s"`
	BodyType        string        `koanf:"body_type" default:"automatic" enum:"automatic,text,bytes"`
	QueueQoS0       bool          `koanf:"queue_qos0" default:"false"`
	PersistRetained string        `koanf:"persist_retained" default:"persistent" enum:"persistent,always"`
}
