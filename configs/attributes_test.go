package configs

import "testing"

func TestAttributesForAllocatesNothing(t *testing.T) {
	config, err := Load(Source{File: "plant.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	if n := testing.AllocsPerRun(100, func() { config.AttributesFor("plant/1/alarms/fire") }); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
}
