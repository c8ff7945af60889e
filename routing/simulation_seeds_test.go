package routing

import (
	"flag"
	"fmt"
	"sync"
	"testing"

	"pontoon/internal/journal/journaltest"
)

var simulationSeeds = flag.Uint64("simulation.seeds", 40, "how many seeds each simulation runs")

// seedsForCoverage is how many seeds must have run before a feature that none has met is a failure.
const seedsForCoverage = 40

// coverage counts how often a simulation has met each feature.
type coverage map[string]int

// startAfresh gives a rig an empty store of a size. A store's incarnation is random and part of each
// stored message, so this takes one of the usual length, or a seed would not repeat exactly.
func (r *rig) startAfresh(storeBytes int64) {
	r.storeBytes = storeBytes
	for usual := false; !usual; usual = r.incarnation >= 1<<28 {
		r.stream = journaltest.New(r.stream.MaxRecordBytes())
		r.restart()
	}
}

// runSeeds runs a simulation for each seed, and fails unless they have met all features between them.
func runSeeds(t *testing.T, features []string, run func(t *testing.T, seed uint64) coverage) {
	var mu sync.Mutex
	total, finished := coverage{}, 0
	t.Cleanup(func() {
		t.Logf("%d seeds met %v", finished, total)
		for _, feature := range features {
			if finished >= seedsForCoverage && total[feature] == 0 {
				t.Errorf("no seed met %q, so nothing is shown about it", feature)
			}
		}
	})
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			met := run(t, seed)
			mu.Lock()
			defer mu.Unlock()
			finished++
			for feature, times := range met {
				total[feature] += times
			}
		})
	}
}
