package external

import (
	"encoding/json"
	"time"
)

// Servers describe themselves when asked on surveySubject, and have surveyWait to do so.
const (
	surveySubject = "$SYS.REQ.SERVER.PING.JSZ"
	surveyWait    = 200 * time.Millisecond
)

// checkSyncing warns of servers that acknowledge before fsync. They say so only to an account that
// imports this request from the system account.
func (c *Cluster) checkSyncing() {
	answered := 0
	defer func() {
		if answered == 0 {
			c.log.Info().Msg("cannot see whether the NATS servers fsync; without sync_interval: always, a power cut can lose acknowledged messages")
		}
	}()
	inbox, err := c.conn.SubscribeSync(c.conn.NewInbox())
	if err != nil {
		return
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only if the connection is closed
	if c.conn.PublishRequest(surveySubject, inbox.Subject, nil) != nil {
		return
	}
	for deadline := time.Now().Add(surveyWait); ; {
		reply, err := inbox.NextMsg(time.Until(deadline))
		if err != nil {
			return
		}
		var report struct {
			Server struct{ Name string }
			Data   struct {
				Config struct {
					StoreDir   string `json:"store_dir"`
					SyncAlways bool   `json:"sync_always"`
				}
			}
		}
		if json.Unmarshal(reply.Data, &report) != nil || report.Data.Config.StoreDir == "" {
			continue
		} else if answered++; !report.Data.Config.SyncAlways {
			c.log.Warn().Str("server", report.Server.Name).
				Msg("a NATS server acknowledges before fsync, so a power cut can lose acknowledged messages; set sync_interval: always in its jetstream block")
		}
	}
}
