package natstest

import "testing"

func TestAnotherServerLeadsWhenTheLeaderStops(t *testing.T) {
	c := Start(t, 3)
	first := c.MetaLeader()
	c.Stop(first)
	if next := c.MetaLeader(); next < 0 || next == first || c.PID(first) != 0 {
		t.Fatalf("server %d leads after server %d", next, first)
	}
	c.Restart(first)
	if err := c.Ready(); err != nil {
		t.Fatal(err)
	}
}
