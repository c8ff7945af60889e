package external

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// The servers' room is looked for between these.
const mostRoomBytes, leastRoomBytes = 1 << 46, 1 << 20

func (c *Cluster) probeName() string { return c.name + "_probe" }

// probeRoom returns about what the servers could give one more stream, or zero if they will not say. They
// tell only their system account, but refuse anyone a stream that reserves too much. The result is kept
// for good, so trouble that may pass is an error.
func (c *Cluster) probeRoom() (int64, error) {
	defer c.dropProbe()
	patient := api{c.setup.ctx, c.conn, patience}
	for size := int64(mostRoomBytes); size >= leastRoomBytes; size -= size / 8 {
		var reserved int64
		err := patient.retry(func() (err error) {
			reserved, err = c.offerProbe(size)
			return err
		})
		switch codeOf(err) {
		case codeAccountFull, codeNoPeers, codeServerFull, codeNoStorage, codeStreamTooLarge:
			continue
		}
		if err != nil && (isPassing(err) || codeOf(err) == codeNoStream || c.setup.ctx.Err() != nil) {
			return 0, fmt.Errorf("cannot find how much room the servers have: %w", err)
		}
		return reserved, nil
	}
	return 0, nil
}

// offerProbe returns what the probe reserves, which is not the size if another node has made it.
func (c *Cluster) offerProbe(size int64) (int64, error) {
	probe, info := streamConfig(c.probeName(), c.name+".probe", c.Replicas()), streamInfo{}
	probe.MaxBytes = size
	err := c.setup.ask("STREAM.CREATE."+probe.Name, probe, &info)
	if codeOf(err) == codeStreamNameIsTaken {
		err = c.setup.ask("STREAM.INFO."+probe.Name, nil, &info)
	} else if codeOf(err) == codeNoPeers && strings.Contains(err.Error(), "peer offline") && !strings.Contains(err.Error(), "insufficient storage") {
		err = errUnheardServer // one code stands for all reasons
	}
	return max(info.Config.MaxBytes, 0), err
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
