package configs

import "strings"

var unsupportedAttributes = strings.Fields(`
	pmsgdlv npmsgdlv usedlq max_messages_behavior send_timeout redelivery_limit expiration_policy
	dedup_window no_subscribers strict_order auto_create forwarding load_balancing extract
	error_destination overrides paused sort thresholds max_message_size max_ttl default_unit_of_order
	unit_of_work incomplete_work_expiry attach_sender quota batch_wait log_messages aliases
	accept_from_links notes`)

// unsupported lists, by section, the keys of features that the gateway lacks. Whoever writes one
// is told so, and is not offered an unrelated key with a similar name.
var unsupported = map[string][]string{
	"":          {"cluster", "queues", "subscriptions", "quotas", "dead_letter", "policies", "links"},
	"listeners": {"websocket", "allowed_origins", "tls", "proxy_protocol", "on_permanent_refusal"},
	"admin":     {"token", "read_token", "tls"},
	"store":     {"nats"},
	"auth":      {"users", "users_file", "ldap", "oauth", "ltpa", "clock_skew"},
	"templates": unsupportedAttributes,
	"topics":    unsupportedAttributes,
}
