package configs

import "strings"

var unsupportedAttributes = strings.Fields(`forwarding load_balancing`)

// unsupported lists, by section, the keys of features that the gateway lacks. Whoever writes one
// is told so, and is not offered an unrelated key with a similar name.
var unsupported = map[string][]string{
	"":          {"cluster"},
	"store":     {"nats"},
	"templates": unsupportedAttributes,
	"topics":    unsupportedAttributes,
	"queues":    unsupportedAttributes,
}
