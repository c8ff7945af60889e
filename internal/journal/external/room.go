package external

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// The servers' room is looked for between these.
	mostRoomBytes, leastRoomBytes = 1 << 46, 1 << 20
	// Servers describe themselves when asked on surveySubject, and have surveyWait to do so.
	surveySubject = "$SYS.REQ.SERVER.PING.JSZ"
	surveyWait    = 200 * time.Millisecond
)

func (c *Cluster) probeName() string { return c.name + "_probe" }

// probeRoom returns about what the servers could give one more stream, or zero if that is unknown. They
// tell only their system account, but refuse anyone a stream that reserves too much.
func (c *Cluster) probeRoom() int64 {
	defer c.dropProbe()
	probe := streamConfig(c.probeName(), c.name+".probe", c.Replicas())
	for probe.MaxBytes = mostRoomBytes; probe.MaxBytes >= leastRoomBytes; probe.MaxBytes -= probe.MaxBytes / 8 {
		var info streamInfo
		err := c.setup.retry(func() error { return c.setup.ask("STREAM.CREATE."+probe.Name, probe, &info) })
		if codeOf(err) == codeStreamNameIsTaken { // by a node that was killed
			err = c.setup.retry(func() error { return c.setup.ask("STREAM.INFO."+probe.Name, nil, &info) })
		}
		switch codeOf(err) {
		case codeAccountFull, codeNoPeers, codeServerFull, codeNoStorage, codeStreamTooLarge:
		default:
			return max(info.Config.MaxBytes, 0)
		}
	}
	return 0
}

func (c *Cluster) dropProbe() {
	if err := c.drop(c.probeName()); err != nil {
		c.log.Warn().Err(err).Str("stream", c.probeName()).Msg("cannot delete a stream that reserves room and is not needed; delete it by hand")
	}
}

func (c *Cluster) drop(name string) error {
	err := c.setup.retry(func() error { return c.setup.ask("STREAM.DELETE."+name, nil, nil) })
	if codeOf(err) == codeNoStream {
		return nil
	}
	return err
}

// measure works out the room for one replica of all journals. A fifth of what NATS has is left for
// its own logs and for blocks that are partly purged.
func (c *Cluster) measure() error {
	var account jetstream.AccountInfo
	if err := c.setup.retry(func() error { return c.setup.ask("INFO", nil, &account) }); err != nil {
		return err
	}
	// A limit without tiers counts every replica.
	limit := account.Limits.MaxStore / int64(c.Replicas())
	if tier, isTiered := account.Tiers["R"+strconv.Itoa(c.Replicas())]; isTiered {
		limit = tier.Limits.MaxStore
	}
	written, room := int64(c.config.Store.MaxSize), cmp.Or(c.header.RoomBytes, mostRoomBytes)/5*4
	if c.maxBytes = cmp.Or(written, room); limit > 0 {
		c.maxBytes = min(c.maxBytes, limit/5*4)
	}
	if c.maxBytes > room {
		c.log.Warn().Int64("room", room).Msg("store.max_size is more than the NATS servers had room for when the store was made; if they fill up, all commits fail")
	} else if written == 0 && limit <= 0 && c.header.RoomBytes == 0 {
		c.log.Warn().Msg("cannot tell how much room the NATS servers have; set store.max_size, since all commits fail if they fill up")
	}
	return nil
}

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
