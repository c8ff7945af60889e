package convert

import (
	"cmp"
	"flag"
	"os"
	"testing"
)

// TestMain makes the properties repeatable. RAPID_SEED=0 draws new cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed":   cmp.Or(os.Getenv("RAPID_SEED"), "1"),
		"rapid.checks": cmp.Or(os.Getenv("RAPID_CHECKS"), "1000"),
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
