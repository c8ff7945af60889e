package external

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"pontoon/internal/cluster/placement"
	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
)

// The stages of a store. A header with none stands for no store.
const (
	// stageCreating has any node make the journals that are missing.
	stageCreating = "creating"
	// stageImporting keeps nodes away.
	stageImporting = "importing"
	// stageReady says that every journal has a record, so one that is missing or empty has been damaged.
	stageReady = "ready"
)

// header is what all members share. The last record of a stream of its own has it, as JSON.
type header struct {
	Stage       string `json:"stage"`
	Members     int    `json:"members"`
	HashVersion int    `json:"hash_version"`
	Incarnation uint32 `json:"incarnation"`
	// RoomBytes is what the servers had free for one replica when the store was made, or zero if unknown.
	RoomBytes int64 `json:"room_bytes"`
	// Writer tells an import's header from that of another.
	Writer uint64 `json:"writer,omitempty"`

	sequence journal.Sequence
}

const (
	// maxMembers is the most that a serial can tell apart.
	maxMembers = 1 << 12
	// creatorWait, and a tenth more for each member, is how long a node may take to make a store.
	creatorWait = 4 * time.Second
)

func (c *Cluster) readHeader() error {
	state, err := c.headers.State()
	if c.header = (header{sequence: state.Last}); err != nil || state.Records == 0 {
		return err
	}
	records, err := c.headers.Read(state.Last, 0)
	if err != nil {
		return err
	} else if json.Unmarshal(records[0].Data, &c.header) != nil || c.header.Members < 1 || c.header.Members > maxMembers {
		return fmt.Errorf("%w: the stream %s is not a gateway's; choose another cluster.name", journal.ErrMismatch, c.headers.name)
	}
	return nil
}

// writeHeader replaces the header that was read, or returns journal.ErrConflict.
func (c *Cluster) writeHeader(next header) error {
	record, err := json.Marshal(next)
	if err != nil {
		return err
	}
	next.sequence = c.header.sequence + 1
	if _, err = c.headers.append(c.header.sequence, record); errors.Is(err, journal.ErrConflict) {
		if stored, _ := c.headers.isStored(next.sequence, record); stored {
			err = nil
		}
	}
	if err == nil {
		c.header = next
	}
	return err
}

func (c *Cluster) newHeader(stage string, incarnation uint32) header {
	return header{Stage: stage, Members: c.config.Cluster.Members, HashVersion: placement.HashVersion, Incarnation: incarnation}
}

func (c *Cluster) checkHeader() error {
	switch h, members := c.header, c.config.Cluster.Members; {
	case h.Stage == stageImporting:
		return errors.New("an import is under way or did not finish; wait for it, or run `pontoon store import` again")
	case h.Members != members:
		return fmt.Errorf("%w: the cluster %s has %d members, and cluster.members is %d; set that to %[3]d, or change the count with `pontoon store export` and `import`",
			journal.ErrMismatch, c.name, h.Members, members)
	case h.HashVersion != placement.HashVersion:
		return fmt.Errorf("%w: the cluster %s places its data by hash version %d, and this release by %d; move it with `pontoon store export` and `import`",
			journal.ErrMismatch, c.name, h.HashVersion, placement.HashVersion)
	}
	return nil
}

// establish brings the store to stageReady. Any number of nodes may be doing the same: each step can
// be repeated, and of two that write a header one reads the other's.
func (c *Cluster) establish() error {
	if err := c.create(c.headers.name, c.headers.subject); err != nil {
		return err
	}
	for {
		err := c.readHeader()
		if err == nil && c.header.Stage == "" {
			err = c.beginStore()
		} else if err == nil {
			err = c.awaitCreator()
		}
		if err == nil {
			err = c.checkHeader()
		}
		if err == nil && c.header.Stage == stageCreating {
			err = c.finishStore()
		}
		if !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
}

func (c *Cluster) beginStore() error {
	if err := c.recoverHeader(); err != nil {
		return err
	} else if c.header.Stage != "" {
		return c.writeReady()
	}
	return c.writeHeader(c.newHeader(stageCreating, rand.Uint32()))
}

// awaitCreator gives the node that has begun the store time to finish. To help it would be safe, but
// slower, and two that probe at once get in each other's way.
func (c *Cluster) awaitCreator() (err error) {
	deadline := time.Now().Add(creatorWait + time.Duration(c.header.Members)*creatorWait/10)
	for err == nil && c.header.Stage == stageCreating && time.Now().Before(deadline) && c.setup.ctx.Err() == nil {
		pause(c.setup.ctx, retryPause)
		err = c.readHeader()
	}
	return err
}

// recoverHeader makes up a header that has been deleted, if there are journals. It returns
// journal.ErrConflict if they are those of a header that has just come.
func (c *Cluster) recoverHeader() error {
	journals, err := c.journals()
	if err != nil || len(journals) == 0 {
		return err
	} else if err := c.readHeader(); err != nil && codeOf(err) != codeNoStream {
		return err
	} else if c.header.Stage != "" {
		return journal.ErrConflict
	}
	recovered := c.newHeader(stageReady, 0)
	recovered.sequence, c.header.Members = c.header.sequence, recovered.Members
	var seen witness
	seen.records.Store(1)
	store, err := c.open(c.setup.ctx, 0, &seen)
	if err != nil {
		return err
	}
	defer store.Close()
	recovered.Incarnation = store.Log.Incarnation()
	c.header = recovered
	return nil
}

func (c *Cluster) finishStore() error {
	for member := range c.header.Members {
		store, err := c.createJournal(member)
		if err != nil {
			return err
		}
		if store.Log.Adopt(c.header.Incarnation) == nil { // else it has a record
			err = store.Log.Fence()
		}
		if store.Close(); err != nil && !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
	return c.writeReady()
}

func (c *Cluster) writeReady() (err error) {
	next := c.header
	if next.RoomBytes, err = c.probeRoom(); err != nil {
		return err
	}
	next.Stage = stageReady
	return c.writeHeader(next)
}

func (c *Cluster) createJournal(member int) (*Store, error) {
	if err := c.create(c.streamName(member), natsstream.Subject(c.Identity(member))); err != nil {
		return nil, err
	}
	return c.open(c.setup.ctx, member, new(witness))
}

// journals returns the names of the cluster's journals that exist.
func (c *Cluster) journals() ([]string, error) {
	var answer struct{ Streams []string }
	err := c.setup.retry(func() error {
		return c.setup.ask("STREAM.NAMES", map[string]string{"subject": c.name + ".journal.*"}, &answer)
	})
	var names []string
	for _, name := range answer.Streams {
		if strings.HasPrefix(name, c.name+"_journal_") {
			names = append(names, name)
		}
	}
	return names, err
}

// create makes a stream unless it exists. It asks first, since that needs no leader of the whole cluster.
func (c *Cluster) create(name, subject string) error {
	replicas := c.Replicas()
	err := c.setup.retry(func() error {
		var info streamInfo
		err := c.setup.ask("STREAM.INFO."+name, nil, &info)
		if codeOf(err) == codeNoStream {
			return c.setup.ask("STREAM.CREATE."+name, streamConfig(name, subject, replicas), nil)
		} else if err == nil && info.Config.Replicas != replicas {
			c.log.Warn().Int("replicas", info.Config.Replicas).Int("configured", replicas).
				Msg("the store keeps the replicas that it was made with; change each of its streams with `nats stream edit --replicas`, or export and import it")
		}
		return err
	})
	switch codeOf(err) {
	case codeStreamNameIsTaken: // by a node with other settings
		return nil
	case codeNotClustered:
		return fmt.Errorf("the server is not part of a cluster, so it cannot keep %d replicas; set store.nats.replicas: 1", replicas)
	case codeNoPeers:
		return fmt.Errorf("too few servers can take %d replicas; start more, or lower store.nats.replicas: %w", replicas, err)
	}
	return err
}
