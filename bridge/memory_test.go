package bridge

import (
	"testing"

	"pontoon/configs"
)

func TestMemoryIsFittedToAContainer(t *testing.T) {
	defaults, err := configs.Load(configs.Source{})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ availableMiB, memoryMiB, cacheMiB int64 }{{128, 42, 8}, {256, 106, 16}, {1024, 618, 64}, {24576, 16320, 64}} {
		fit := fitted(defaults, test.availableMiB<<20)
		if int64(fit.Limits.MaxMemory)>>20 != test.memoryMiB || int64(fit.Store.Cache)>>20 != test.cacheMiB {
			t.Errorf("%d MiB gives max_memory %d and a cache of %d", test.availableMiB, fit.Limits.MaxMemory, fit.Store.Cache)
		}
	}
	defaults.Limits.MaxMemory, defaults.Store.Cache = 100<<20, 32<<20
	if fit := fitted(defaults, 128<<20); fit.Limits.MaxMemory != 100<<20 || fit.Store.Cache != 32<<20 {
		t.Errorf("the operator's sizes became %d and %d", fit.Limits.MaxMemory, fit.Store.Cache)
	}
}
