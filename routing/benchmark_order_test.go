package routing

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"pontoon/internal/door"
)

// BenchmarkOrderedBacklogs keeps a backlog at its size: each operation takes and acknowledges the next
// message, and publishes another.
func BenchmarkOrderedBacklogs(b *testing.B) {
	for _, kind := range [][2]string{{"arrival", ""}, {"sorted", ", sort: [{key: n, type: int}]"}, {"units", ""}} {
		for _, size := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(kind[0], "/", size), func(b *testing.B) {
				r := newRig(b, "store: {cache: 4GiB}\nlimits: {max_memory: 8GiB}\nqueues: [{name: q, max_messages: 2000000"+kind[1]+"}]")
				r.startAfresh(1 << 40)
				p, random := r.attach(door.Hello{}), rand.New(rand.NewPCG(1, 1))
				publish := func() {
					request := having("$queue/q", "", map[string]string{"units": "unit-of-order", "sorted": "n", "arrival": "other"}[kind[0]], strconv.Itoa(random.IntN(100_000)))
					request.Reply = false
					p.do(request)
				}
				for range size {
					publish()
				}
				worker := r.worker("$queue/q", 100)
				var taken []door.Event
				for b.Loop() {
					if len(taken) == 0 {
						taken = worker.committed()
					}
					worker.do(answering(door.OpAck, taken[0]))
					taken = taken[1:]
					publish()
				}
			})
		}
	}
}
