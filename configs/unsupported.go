package configs

import "strings"

var unsupportedAttributes = strings.Fields(`
	forwarding load_balancing overrides paused sort thresholds max_message_size max_ttl
	default_unit_of_order unit_of_work incomplete_work_expiry attach_sender quota batch_wait
	log_messages aliases accept_from_links notes`)

// unsupported lists, by section, the keys of features that the gateway lacks. Whoever writes one
// is told so, and is not offered an unrelated key with a similar name.
var unsupported = map[string][]string{
	"":          {"cluster", "quotas"},
	"store":     {"nats"},
	"templates": unsupportedAttributes,
	"topics":    unsupportedAttributes,
	"queues":    unsupportedAttributes,

	"policies.messaging": {"sort", "thresholds"},
}
