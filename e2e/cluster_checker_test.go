package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const checkerPaddingBytes = 200

// checkerFlow is the way from one publisher to one subscriber.
type checkerFlow struct{ publisher, subscriber string }

type checkerProgress struct {
	isExactlyOnce bool
	next          int // the first number that has not come
	movedAt       time.Time
}

// checker compares what subscribers get with what publishers have sent. A publisher numbers its messages from 0, and
// repeats each until it is acknowledged, so every flow must show every number, and show it first in its turn.
type checker struct {
	mu           sync.Mutex
	sent         map[string]int
	flows        map[checkerFlow]*checkerProgress
	findings     []string
	repeats      int // that are allowed
	longestPause time.Duration
}

func newChecker() *checker {
	return &checker{sent: map[string]int{}, flows: map[checkerFlow]*checkerProgress{}}
}

func checkerBody(publisher string, n int) string {
	return publisher + " " + opsBody(n, checkerPaddingBytes)
}

func (c *checker) expect(publisher, subscriber string, isExactlyOnce bool) {
	c.flows[checkerFlow{publisher, subscriber}] = &checkerProgress{isExactlyOnce: isExactlyOnce, movedAt: time.Now()}
}

func (c *checker) find(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findings = append(c.findings, fmt.Sprintf(format, args...))
}

// send notes that a publisher is about to send all numbers below end.
func (c *checker) send(publisher string, end int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent[publisher] = max(c.sent[publisher], end)
}

func (c *checker) receive(subscriber, body string) {
	if finding := c.judge(subscriber, body); finding != "" {
		c.find("%s got %.24q%s", subscriber, body, finding)
	}
}

func (c *checker) judge(subscriber, body string) (finding string) {
	publisher, rest, _ := strings.Cut(body, " ")
	digits, _, _ := strings.Cut(rest, " ")
	n, _ := strconv.Atoi(digits)
	c.mu.Lock()
	defer c.mu.Unlock()
	flow := c.flows[checkerFlow{publisher, subscriber}]
	switch {
	case flow == nil || body != checkerBody(publisher, n) || n >= c.sent[publisher]:
		return ", which was never sent to it"
	case n < flow.next && flow.isExactlyOnce:
		return " twice"
	case n < flow.next:
		c.repeats++
		return ""
	case n > flow.next:
		finding = fmt.Sprintf(", but has not had %d", flow.next)
	}
	c.longestPause = max(c.longestPause, time.Since(flow.movedAt))
	flow.next, flow.movedAt = n+1, time.Now()
	return finding
}

// lead returns how far a publisher is ahead of its slowest subscriber.
func (c *checker) lead(publisher string) (lead int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for flow, progress := range c.flows {
		if flow.publisher == publisher {
			lead = max(lead, c.sent[publisher]-progress.next)
		}
	}
	return lead
}

// mark returns how many each publisher has sent.
func (c *checker) mark() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.sent)
}

// behind describes the flows that have not had all up to a mark, and so many more.
func (c *checker) behind(mark map[string]int, more int) (flows []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for flow, progress := range c.flows {
		if progress.next < mark[flow.publisher]+more {
			flows = append(flows, fmt.Sprintf("%s has %d of the %d from %s", flow.subscriber, progress.next, c.sent[flow.publisher], flow.publisher))
		}
	}
	slices.Sort(flows)
	return flows
}

// takePause returns the longest that any flow has stood still since the last call.
func (c *checker) takePause() (pause time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause, c.longestPause = c.longestPause, 0
	return pause
}

func (c *checker) report() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.findings[:min(len(c.findings), 20)], "\n")
}

func TestCheckerFindsEachKindOfFault(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		isExactlyOnce bool
		got           []int
		want          string
	}{
		"none":               {true, []int{0, 1, 2}, ""},
		"repeats at QoS 1":   {false, []int{0, 1, 0, 1, 2}, ""},
		"a repeat at QoS 2":  {true, []int{0, 1, 1, 2}, "twice"},
		"a loss":             {false, []int{0, 2}, "has not had 1"},
		"a loss of the last": {false, []int{0, 1}, "has 2 of the 3"},
		"a swap":             {false, []int{1, 0, 2}, "has not had 0"},
		"an invention":       {false, []int{0, 1, 2, 3}, "never sent"},
	} {
		c := newChecker()
		c.expect("p", "s", test.isExactlyOnce)
		c.send("p", 3)
		for _, n := range test.got {
			c.receive("s", checkerBody("p", n))
		}
		if got := c.report() + strings.Join(c.behind(c.mark(), 0), ""); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: the checker says %q, want %q", name, got, test.want)
		}
	}
}

// The fault is planted in the configuration, which has the gateway throw acknowledged messages away.
func TestCheckerFindsThatAClusterLosesMessages(t *testing.T) {
	t.Parallel()
	config := faultsQueues + "\ntopics: [{topic: 'load/#', max_messages: 1, max_messages_behavior: discard_old}]"
	l := startFaultsLoad(startCluster(t, clusterOptions{nodes: 1, config: config}))
	eventually(t, "the checker has found a loss", func() bool { return strings.Contains(l.report(), "but has not had") })
}
