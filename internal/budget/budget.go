// Package budget divides limits.max_memory, and the process's descriptors, among all who use them.
//
// Three quarters are for what stays: the engine's data, and the connections themselves. The last
// quarter is for bytes in transit, so that a full gateway can still be drained, and so that clients
// who stall cannot make it full. That quarter is split into pools, each of which also borrows what
// the rest leaves unused. A connection that finds no room in one waits, and the clients that have
// stalled there are ended.
package budget

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ConnectionBytes is what an idle connection costs, its socket in the kernel included.
	ConnectionBytes = 16 << 10
	// SmallBytes is the buffer that a connection gets without waiting, however short memory is.
	SmallBytes = 4 << 10
	// minPoolBytes keeps a gateway with a tiny limit from serving one client at a time.
	minPoolBytes = 1 << 20
	// greetingDescriptors are kept from connected clients, so that others can be told why not.
	greetingDescriptors = 16
)

// Pool is one use of memory in transit. Each has a share of its own, so a flood of one starves no other.
type Pool uint8

const (
	// Greetings has the connections that are not admitted yet.
	Greetings Pool = iota
	// Frames has ordinary read buffers, and the requests of readers that are paused.
	Frames
	// LargeFrames has the read buffers that one frame has outgrown.
	LargeFrames
	// Writes has what is being written, with the kernel's share of it.
	Writes
	// Deliveries has the large messages that writers hold, and those read back from the store.
	Deliveries
	poolCount
)

// divisors give each pool's part of the limit. Together they make a quarter.
var divisors = [poolCount]int64{Greetings: 32, Frames: 32, LargeFrames: 16, Writes: 16, Deliveries: 16}

// costs are how many bytes must be unused for each that a pool borrows. A frame is copied when it is
// parsed and again when it is stored, and what is read back leaves garbage.
var costs = [poolCount]int64{Greetings: 1, Frames: 4, LargeFrames: 4, Writes: 1, Deliveries: 2}

// Limits are what a budget divides.
type Limits struct {
	MemoryBytes int64
	// MessageBytes is the size of the largest message, which must get through under any limit.
	MessageBytes int64
	// Descriptors is how many clients' sockets may be open. Zero is no limit.
	Descriptors int64
}

// Budget is safe for concurrent use. Its lock is taken only to open or close an account, for a large
// delivery, and when a pool is short.
type Budget struct {
	limits Limits
	pools  [poolCount]pool
	// now counts sweeps. It is the clock for stalls, so a pause of the whole process blames nobody.
	now atomic.Int64

	connections atomic.Int64 // that are admitted
	layerBytes  atomic.Int64
	nameBytes   atomic.Int64
	dataBytes   atomic.Int64 // of the engine
	memberBytes sync.Map     // what each member has of dataBytes

	mu       sync.Mutex
	accounts map[*Account]struct{}
	pins     map[*byte]int // the writers that hold each large body
}

// New returns a budget, which ends nobody until Run is called.
func New(limits Limits) *Budget {
	if limits.Descriptors == 0 {
		limits.Descriptors = math.MaxInt32
	}
	b := &Budget{limits: limits, accounts: map[*Account]struct{}{}, pins: map[*byte]int{}}
	for p := range b.pools {
		b.pools[p].shareBytes = max(limits.MemoryBytes/divisors[p], minPoolBytes)
	}
	b.now.Store(1) // zero stands for no time
	return b
}

// Run sweeps until ctx ends.
func (b *Budget) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			b.Sweep()
		}
	}
}

// KeptLimitBytes is the limit on the engine's data and ConnectedBytes together.
func (b *Budget) KeptLimitBytes() int64 { return b.limits.MemoryBytes / 4 * 3 }

// NoteData says how much a member's engine holds, so that pools borrow only the rest, and returns what the
// other members hold. No engine need ask for it back: a pool's limit falls as the data grows. It does nothing
// to a nil budget.
func (b *Budget) NoteData(member int, bytes int64) (othersBytes int64) {
	if b == nil {
		return 0
	}
	before, _ := b.memberBytes.Swap(member, bytes)
	known, _ := before.(int64)
	return b.dataBytes.Add(bytes-known) - bytes
}

// ConnectedBytes is what admitted connections cost, with their layers and names. A nil budget has none.
func (b *Budget) ConnectedBytes() int64 {
	if b == nil {
		return 0
	}
	return b.connections.Load()*ConnectionBytes + b.layerBytes.Load() + b.nameBytes.Load()
}

// InTransitBytes is what all pools hold.
func (b *Budget) InTransitBytes() (bytes int64) {
	for p := range b.pools {
		bytes += b.pools[p].usedBytes.Load()
	}
	return bytes
}

// Crowded returns the limit that leaves no room for another connection, or else nothing. Strangers
// cannot take the last places, nor can connections leave the engine without room for messages.
func (b *Budget) Crowded(known bool) (limit string) {
	if b == nil {
		return ""
	}
	memoryBytes, descriptors := b.limits.MemoryBytes/16*9, b.limits.Descriptors-greetingDescriptors
	if !known {
		memoryBytes, descriptors = b.limits.MemoryBytes/2, descriptors-descriptors/32
	}
	switch {
	case b.ConnectedBytes() >= memoryBytes:
		return memoryLimit
	case b.connections.Load() >= descriptors:
		return descriptorLimit
	}
	return ""
}

// The names by which clients are told of the limits.
const (
	memoryLimit     = "limits.max_memory"
	descriptorLimit = "ulimit -n"
)
