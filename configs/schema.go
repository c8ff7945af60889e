// Package configs holds the YAML schema of a gateway, with its loading and validation.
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
}

// Size is a number of bytes.
type Size int64

// AutoSize is a size that may be written as "auto", which is zero.
type AutoSize int64

// Listener is one port that clients connect to.
type Listener struct {
	Name           string `koanf:"name"`
	Protocol       string `koanf:"protocol"` // mqtt or stomp
	Address        string `koanf:"address"`
	Anonymous      string `koanf:"anonymous"` // true, false or loopback; auth.anonymous unless set
	MaxMessageSize Size   `koanf:"max_message_size"`
	MaxConnections int    `koanf:"max_connections"`
	MaxDirectBytes Size   `koanf:"max_direct_bytes"`

	ReceiveMaximum    int           `koanf:"receive_maximum"`
	MaxKeepalive      time.Duration `koanf:"max_keepalive"` // zero: the client chooses
	TopicAliasMaximum int           `koanf:"topic_alias_maximum"`

	Transport      string        `koanf:"transport"`   // auto, direct or guaranteed
	Dialect        string        `koanf:"dialect"`     // standard, activemq or rabbitmq
	ServerName     string        `koanf:"server_name"` // empty: Pontoon and its version
	HeartbeatGrace time.Duration `koanf:"heartbeat_grace"`
}

// Admin is the HTTP port for operators.
type Admin struct {
	Address string `koanf:"address"`
}

// Limits bounds what clients can make the gateway hold.
type Limits struct {
	MaxMemory        AutoSize      `koanf:"max_memory"`
	MaxSessions      int           `koanf:"max_sessions"`
	MaxSessionExpiry time.Duration `koanf:"max_session_expiry"`
	DrainTimeout     time.Duration `koanf:"drain_timeout"`
	ConnectTimeout   time.Duration `koanf:"connect_timeout"`
	MaxConnectSize   Size          `koanf:"max_connect_size"`
	MaxHeaders       int           `koanf:"max_headers"`
	MaxHeaderBytes   Size          `koanf:"max_header_bytes"`
	MaxSubscriptions int           `koanf:"max_subscriptions"`
	MaxRetained      int           `koanf:"max_retained"`
}

// Log says what is logged, and how.
type Log struct {
	Level  string `koanf:"level"`  // trace, debug, info, warn or error
	Format string `koanf:"format"` // auto, json or text
}

// Store is where durable state is kept.
type Store struct {
	Enabled bool     `koanf:"enabled"`
	Dir     string   `koanf:"dir"`
	MaxSize AutoSize `koanf:"max_size"`
	Cache   Size     `koanf:"cache"`
}

// Auth says who may connect.
type Auth struct {
	Anonymous string `koanf:"anonymous"` // true, false or loopback
}

// Template is a named set of attributes.
type Template struct {
	Name string `koanf:"name"`
}

// Topic sets attributes for a node of the topic tree and all below it.
type Topic struct {
	Topic    string `koanf:"topic"`
	Template string `koanf:"template"`
}

// Attributes are the settings in force for a topic or a filter.
type Attributes struct {
	MaxMessages     int
	MaxBytes        Size
	RedeliveryDelay time.Duration
	BodyType        string // automatic, text or bytes
	QueueQoS0       bool
	PersistRetained string // persistent or always
}
