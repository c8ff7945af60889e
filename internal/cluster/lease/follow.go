package lease

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// leastQuiet is the shortest time without a renewal after which a connection leaves its server. It leaves
	// time to renew a lease of the default length elsewhere.
	leastQuiet = 3 * time.Second
	// hopPause follows a move. The cause may be an election, which further moves would only make seem longer.
	hopPause = 10 * time.Second
)

// Follow keeps a connection on a server that reaches the majority, until stop is called. A server that is cut off
// from the others still answers pings, so the sign is that no node's renewals are heard through it.
func Follow(conn *nats.Conn, cluster string, lease time.Duration) (stop func(), err error) {
	heard, stopped := make(chan struct{}, 1), make(chan struct{})
	news, err := conn.Subscribe(newsPrefix(cluster)+">", func(*nats.Msg) { wake(heard) })
	if err != nil {
		return nil, err
	}
	var following sync.WaitGroup
	following.Go(func() {
		quiet := max(leastQuiet, 3*lease/renewalsPerLease)
		timer := time.NewTimer(quiet)
		defer timer.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-heard:
				timer.Reset(quiet)
			case <-timer.C:
				if timer.Reset(quiet); conn.IsConnected() && len(conn.Servers()) > 1 {
					_ = conn.ForceReconnect() // It fails only if the connection is closed.
					timer.Reset(quiet + hopPause)
				}
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		following.Wait()
		_ = news.Unsubscribe() // It fails only if the connection is closed.
	}), nil
}
