// Package configs holds the YAML schema of a gateway, with its loading and validation.
//
// To add a key, add a field with the tags that package configs/internal/schema describes. Tests
// then ask for it in pontoon.yaml, descriptions.txt and docs/configuration.md, and `make schema` updates
// pontoon.schema.json.
package configs

import (
	"time"

	"pontoon/configs/internal/schema"
)

// Config is a gateway's whole configuration, with every default filled in.
type Config struct {
	Listeners     []Listener     `koanf:"listeners"`
	Admin         Admin          `koanf:"admin"`
	Limits        Limits         `koanf:"limits"`
	Log           Log            `koanf:"log"`
	Store         Store          `koanf:"store"`
	Templates     []Template     `koanf:"templates"`
	Topics        []Topic        `koanf:"topics"`
	Queues        []Queue        `koanf:"queues"`
	Subscriptions []Subscription `koanf:"subscriptions"`
	DeadLetter    DeadLetter     `koanf:"dead_letter"`
	Auth          Auth           `koanf:"auth"`
	Policies      Policies       `koanf:"policies" empty:"add connection or messaging, or remove the key to allow everything"`
	Links         []Link         `koanf:"links"`
	Quotas        []Quota        `koanf:"quotas"`
	Cluster       Cluster        `koanf:"cluster"`

	aliases    map[string]string // the real names, all neutral
	rules      []rule            // Topics and Templates, as Load prepared them for AttributesFor
	queueRules queueRules        // the same for Queues and DeadLetter

	written *schema.Report // where each key was written
}

// Size is a number of bytes.
type Size int64

// AutoSize is a size that may be written as "auto", which is zero.
type AutoSize int64

// Listener is one port that clients connect to.
type Listener struct {
	Name      string `koanf:"name" check:"text"`
	Protocol  string `koanf:"protocol" required:"true" enum:"mqtt,stomp"`
	Address   string `koanf:"address" check:"address"`
	TLS       TLS    `koanf:"tls" empty:"add cert and key, or remove the key for a port without TLS"`
	WebSocket bool   `koanf:"websocket" default:"false"`
	// AllowedOrigins are those of the web pages, on other hosts, that may open a WebSocket.
	AllowedOrigins *List[string] `koanf:"allowed_origins" check:"text"`
	ProxyProtocol  bool          `koanf:"proxy_protocol" default:"false"`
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
	// OnPermanentRefusal is the answer to a publish that would be refused on every try.
	OnPermanentRefusal string `koanf:"on_permanent_refusal" protocol:"mqtt" default:"close" enum:"close,dead_letter"`

	Transport string `koanf:"transport" protocol:"stomp" default:"auto" enum:"auto,direct,guaranteed"`
	Dialect   string `koanf:"dialect" protocol:"stomp" default:"standard" enum:"standard,activemq,rabbitmq,stompjms"`
	// ServerName is empty for Pontoon and its version.
	ServerName     string        `koanf:"server_name" protocol:"stomp" check:"text"`
	HeartbeatGrace time.Duration `koanf:"heartbeat_grace" protocol:"stomp" default:"1s"`
}

// Admin is the HTTP port for operators.
type Admin struct {
	Address string `koanf:"address" check:"address"`
	// Token allows everything, and ReadToken only what changes nothing. Empty is none.
	Token     string `koanf:"token" secret:"true" check:"token"`
	ReadToken string `koanf:"read_token" secret:"true" check:"token"`
	TLS       TLS    `koanf:"tls" empty:"add cert and key, or remove the key for a port without TLS"`
}

// Limits bounds what clients can make the gateway hold.
type Limits struct {
	MaxMemory        AutoSize      `koanf:"max_memory" default:"auto" word:"auto=0" min:"1MiB"`
	MaxSessions      int           `koanf:"max_sessions" default:"1000000" min:"1"`
	MaxSessionExpiry time.Duration `koanf:"max_session_expiry" default:"14d" min:"1s"`
	DrainTimeout     time.Duration `koanf:"drain_timeout" default:"20s"`
	ConnectTimeout   time.Duration `koanf:"connect_timeout" default:"10s" min:"1ms"`
	MaxConnectSize   Size          `koanf:"max_connect_size" default:"256KiB" min:"1" max:"268435455"`
	MaxHeaders       int           `koanf:"max_headers" default:"1000" min:"1"`
	MaxHeaderBytes   Size          `koanf:"max_header_bytes" default:"256KiB" min:"1" max:"268435455"`
	MaxSubscriptions int           `koanf:"max_subscriptions" default:"10000" min:"1"`
	MaxRetained      int           `koanf:"max_retained" default:"5000000" min:"1"`

	// MaxTransactions counts those open on one connection.
	MaxTransactions        int  `koanf:"max_transactions" default:"100" min:"1"`
	MaxTransactionMessages int  `koanf:"max_transaction_messages" default:"100000" min:"1"`
	MaxTransactionBytes    Size `koanf:"max_transaction_bytes" default:"256MiB" min:"1"`
	MaxSelectorLength      Size `koanf:"max_selector_length" default:"64KiB" min:"1" max:"268435455"`
	MaxSelectorDepth       int  `koanf:"max_selector_depth" default:"100" min:"1" max:"10000"`
	// MaxQueues counts the queues that are created on first use.
	MaxQueues int `koanf:"max_queues" default:"100000" min:"1"`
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
	MaxSize AutoSize `koanf:"max_size" default:"auto" word:"auto=0" min:"1MiB"`
	Cache   Size     `koanf:"cache" default:"64MiB" min:"1"`
	// NATS is nil for the embedded server. With it, Dir is not used, and MaxSize is for the whole cluster.
	NATS *NATS `koanf:"nats" empty:"add urls, or remove the key to keep the store in store.dir"`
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
	// Aliases are as they are written. See Config.Resolve.
	Aliases []string `koanf:"aliases"`
	// Settings holds the attributes that the entry writes, by key. Each has the type of its field
	// in Attributes, or is the string "asparent".
	Settings map[string]any `koanf:",remain"`
}

// Queue declares a queue or, if its name has wildcards, sets attributes for those that it matches.
type Queue struct {
	// Name has no prefix.
	Name string `koanf:"name" required:"true" check:"queue pattern"`
	// Topics are the filters that the queue collects from.
	Topics   []string `koanf:"topics" check:"collected"`
	Template string   `koanf:"template"`
	// Aliases is as in Topic.
	Aliases []string `koanf:"aliases"`
	// Settings is as in Topic.
	Settings map[string]any `koanf:",remain"`
}

// Subscription is durable from the start. With a Name it is a STOMP subscription; with only a
// ClientID, a filter of that MQTT client's session; with neither, the shared group that Topic names.
type Subscription struct {
	ClientID string `koanf:"client_id" check:"identifier"`
	Name     string `koanf:"name" check:"identifier"`
	Topic    string `koanf:"topic" required:"true" check:"subscribed"`
	Selector string `koanf:"selector"`
	// QoS is for the filter of an MQTT session.
	QoS int `koanf:"qos" default:"1" min:"1" max:"2"`
}

// DeadLetter is the queue for messages that could not be delivered.
type DeadLetter struct {
	// Enabled has no effect without the store.
	Enabled bool `koanf:"enabled" default:"true"`
	// Queue is a name with no prefix.
	Queue       string `koanf:"queue" default:"DLQ" check:"queue"`
	MaxMessages int    `koanf:"max_messages" default:"1000000" min:"1"`
	MaxBytes    Size   `koanf:"max_bytes" default:"4GiB" min:"1"`
	// MaxPerSource counts the dead letters of any one subscription or queue.
	MaxPerSource int `koanf:"max_per_source" default:"100000" min:"1"`
	// MaxAge is zero for no limit.
	MaxAge time.Duration    `koanf:"max_age" default:"0s"`
	Rules  []DeadLetterRule `koanf:"rules"`
}

// DeadLetterRule says what to do, unattended, with the dead letters that it matches.
type DeadLetterRule struct {
	Match  DeadLetterMatch `koanf:"match"`
	Action string          `koanf:"action" required:"true" enum:"retry,forward,discard,ignore"`
	// Attempts is for retry.
	Attempts int `koanf:"attempts" default:"10" min:"1"`
	// Every is for retry, and for a forward whose target is full.
	Every time.Duration `koanf:"every" default:"30s" min:"10ms"`
	// To is where forward sends: $queue/NAME or a topic.
	To string `koanf:"to" form:"destination"`
}

// DeadLetterMatch picks dead letters. An empty field matches all.
type DeadLetterMatch struct {
	Reason string `koanf:"reason" form:"reason"`
	// Topic is a filter, which starts with $queue/ if it is for queues.
	Topic        string `koanf:"topic" form:"destination filter"`
	Subscription string `koanf:"subscription" check:"identifier"`
}

// Unlimited is the RedeliveryLimit of a message that is never given up on.
const Unlimited = -1

// Attributes are the settings in force for a topic, a filter or a queue.
type Attributes struct {
	MaxMessages     int           `koanf:"max_messages" default:"100000" min:"1"`
	MaxBytes        Size          `koanf:"max_bytes" default:"1GiB" min:"1"`
	RedeliveryDelay time.Duration `koanf:"redelivery_delay" default:"1s"`
	BodyType        string        `koanf:"body_type" default:"automatic" enum:"automatic,text,bytes"`
	QueueQoS0       bool          `koanf:"queue_qos0" default:"false"`
	PersistRetained string        `koanf:"persist_retained" default:"persistent" enum:"persistent,always"`

	PMsgDlv string `koanf:"pmsgdlv" default:"alldur" enum:"all,alldur,allavail"`
	// NPMsgDlv is empty where no entry sets it: allavail for Direct messages, alldur for Guaranteed.
	NPMsgDlv            string        `koanf:"npmsgdlv" enum:"all,alldur,allavail"`
	UseDLQ              bool          `koanf:"usedlq" default:"true"`
	MaxMessagesBehavior string        `koanf:"max_messages_behavior" default:"reject_new" enum:"reject_new,discard_old"`
	SendTimeout         time.Duration `koanf:"send_timeout" default:"0s"`
	RedeliveryLimit     int           `koanf:"redelivery_limit" default:"6" word:"unlimited=-1"`
	ExpirationPolicy    string        `koanf:"expiration_policy" default:"discard" enum:"discard,log,redirect"`
	// DedupWindow is zero when repeats are not looked for.
	DedupWindow   time.Duration `koanf:"dedup_window" default:"2m"`
	NoSubscribers string        `koanf:"no_subscribers" default:"accept" enum:"accept,refuse,dead_letter"`
	StrictOrder   bool          `koanf:"strict_order" default:"false"`
	AutoCreate    bool          `koanf:"auto_create" default:"true"`
	// IdleExpiry is how long a queue may be empty and unused. Zero is for ever.
	IdleExpiry time.Duration `koanf:"idle_expiry" default:"1h"`
	// ErrorDestination is $queue/NAME or a topic, or empty for none.
	ErrorDestination string `koanf:"error_destination" default:"none" form:"error destination"`
	// Extract is nil for none. It is shared, and must not be changed.
	Extract *Extraction `koanf:"extract"`

	Overrides Overrides `koanf:"overrides"`
	Paused    Pauses    `koanf:"paused" enum:"production,insertion,consumption"`
	// Sort is nil for the order of arrival. It is shared, and must not be changed.
	Sort       *Sorting   `koanf:"sort"`
	Thresholds Thresholds `koanf:"thresholds"`
	// MaxMessageSize, MaxTTL and IncompleteWorkExpiry are zero for no limit.
	MaxMessageSize       Size          `koanf:"max_message_size" default:"unlimited" word:"unlimited=0" min:"1"`
	MaxTTL               time.Duration `koanf:"max_ttl" default:"0s"`
	DefaultUnitOfOrder   string        `koanf:"default_unit_of_order" default:"none" enum:"none,destination,topic,publisher"`
	UnitOfWork           string        `koanf:"unit_of_work" default:"pass_through" enum:"pass_through,single_message"`
	IncompleteWorkExpiry time.Duration `koanf:"incomplete_work_expiry" default:"0s"`
	AttachSender         string        `koanf:"attach_sender" default:"supports" enum:"supports,never,always"`
	Forwarding           string        `koanf:"forwarding" default:"replicated" enum:"replicated,partitioned"`
	LoadBalancing        string        `koanf:"load_balancing" default:"publisher" enum:"publisher,round_robin,random"`
	// Quota is the name of one, or empty for none.
	Quota           string        `koanf:"quota" default:"none" form:"quota"`
	BatchWait       time.Duration `koanf:"batch_wait" default:"0s" max:"1s" step:"1ms"`
	LogMessages     bool          `koanf:"log_messages" default:"false"`
	AcceptFromLinks bool          `koanf:"accept_from_links" default:"true"`
	Notes           string        `koanf:"notes"`
}
