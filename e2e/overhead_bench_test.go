package e2e

import (
	"os/exec"
	"testing"
)

const overheadPolicies = `
policies:
  connection: [{name: all, allow_durable: true, allow_persistent: true}]
  messaging:
    - {name: own, topic: "devices/${ClientID}/#", allow: [publish, subscribe]}
    - {name: closed, topic: "pontoon-bench/secret/#", allow: []}
    - {name: load, topic: "pontoon-bench/#", allow: [publish, subscribe]}
`

// BenchmarkOverhead compares the base load with the same under policies, and under a trace of everything.
func BenchmarkOverhead(b *testing.B) {
	for _, class := range []struct{ name, qos string }{{"Guaranteed", "1"}, {"Direct", "0"}} {
		rate := func(b *testing.B, config string, isTraced bool) func() float64 {
			return func() float64 {
				l := limitsServe(b, config, binary)
				defer l.kill()
				if isTraced {
					trace := spawn(b, exec.Command(binary, "trace", "--admin", l.addresses["admin"]))
					defer trace.kill()
					trace.awaitOutput(b, "tracing")
				}
				return linkBenchRate(b, "--qos", class.qos, "mqtt://"+l.addresses["mqtt"], "stomp://"+l.addresses["stomp"])
			}
		}
		for _, feature := range []struct {
			name, config string
			isTraced     bool
		}{{"policies", overheadPolicies, false}, {"trace", "", true}} {
			b.Run(class.name+"/"+feature.name, func(b *testing.B) {
				for b.Loop() {
					linkBenchCompare(b, 90, [2]string{"plain", feature.name}, rate(b, "", false), rate(b, feature.config, feature.isTraced))
				}
			})
		}
	}
}
