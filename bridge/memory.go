package bridge

import (
	"cmp"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"pontoon/configs"
	"pontoon/internal/budget"
)

const (
	// fixedBytes is what the process needs beside max_memory and the cache: its code, the runtime, and
	// the embedded NATS server with the blocks that it is writing and reading.
	fixedBytes = 96 << 20
	// assumedBytes stands in for the memory of a system that does not say how much it has.
	assumedBytes = 2 << 30
	// defaultCacheBytes is the default of store.cache, which alone gives way in a small container.
	defaultCacheBytes = 64 << 20
	// reservedDescriptors are for the store's files, the listeners and the admin port's clients.
	reservedDescriptors = 192
)

func availableBytes() int64 {
	total, err := memlimit.FromSystem()
	if err != nil {
		total = assumedBytes
	}
	if limit, limitErr := memlimit.FromCgroup(); limitErr == nil && (err != nil || limit < total) {
		total = limit
	}
	return int64(total)
}

// fitted returns a copy of config, with max_memory and the cache worked out for a machine or container.
func fitted(config *configs.Config, availableBytes int64) *configs.Config {
	fit := *config
	// The last third is for garbage, the cache and the kernel's buffers.
	auto := (availableBytes - min(fixedBytes, availableBytes/2)) / 3 * 2
	fit.Limits.MaxMemory = cmp.Or(fit.Limits.MaxMemory, configs.AutoSize(auto))
	if fit.Store.Cache == defaultCacheBytes {
		fit.Store.Cache = min(fit.Store.Cache, configs.Size(availableBytes/16))
	}
	return &fit
}

func largestMessage(config *configs.Config) (size configs.Size) {
	for _, listener := range config.Listeners {
		size = max(size, listener.MaxMessageSize)
	}
	return size
}

// messageRoom returns how far a reload may raise max_message_size: to what the budget was made for,
// or what fits into its pools for large messages anyway.
func messageRoom(config *configs.Config) configs.Size {
	return max(largestMessage(config), configs.Size(config.Limits.MaxMemory/16))
}

func newBudget(config *configs.Config) *budget.Budget {
	limits := budget.Limits{MemoryBytes: int64(config.Limits.MaxMemory), MessageBytes: int64(largestMessage(config))}
	descriptors := maxDescriptors()
	limits.Descriptors = descriptors - min(reservedDescriptors, descriptors/2)
	return budget.New(limits)
}
