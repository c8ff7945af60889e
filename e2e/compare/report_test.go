//go:build linux

package main

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/bench"
)

func delivering(server string, rates ...float64) series {
	s := series{server: server}
	for _, rate := range rates {
		s.samples = append(s.samples, sample{PerSecond: bench.Rates{Delivered: rate}})
	}
	return s
}

func TestMedian(t *testing.T) {
	for want, rates := range map[float64][]float64{0: nil, 7: {7}, 5: {900, 1, 5}, 2.5: {4, 1, 3, 2}} {
		if got := delivering("", rates...).median(deliveries); got != want {
			t.Errorf("the median of %v is %v, want %v", rates, got, want)
		}
	}
}

func TestFiguresHaveThreeDigits(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 1.2345: "1.23", 999.9: "1,000", 1234567: "1,230,000"} {
		if got := figure(value); got != want {
			t.Errorf("%v gives %q, want %q", value, got, want)
		}
	}
}

func TestTablesMarkAPeerThatWasNotExact(t *testing.T) {
	lossy := delivering("Peer 1.0", 10, 30, 20)
	lossy.samples[0].Lost, lossy.samples[2].Lost, lossy.samples[2].OutOfOrder = 1, 2, 4
	got := tables([]outcome{
		{row{title: "Both"}, delivering("Pontoon", 5000), lossy},
		{row{title: "Delay", kind: latency}, series{samples: []sample{{Latency: bench.Latency{P50: 1.5, P99: 3}}}}, series{}},
		{row{title: "Alone"}, delivering("Pontoon", 70), series{}},
	})
	const want = `| Deliveries a second | Pontoon | Other server | Which | Ratio |
|---|--:|--:|---|--:|
| Both | 5,000 | 20 (**not exact: 3 lost, 0 duplicated, 4 out of order, 0 refused**) | Peer 1.0 | 250× |
| Alone | 70 |  |  |  |

| Latency, sessions and memory | Pontoon | Other server | Which |
|---|---|---|---|
| Delay | p50 1.5 ms, p99 3 ms |  |  |
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestChartIsWellFormedWhateverItsText(t *testing.T) {
	const title, peer = `a <b> & "c"`, "</text>"
	var parsed struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	svg := chart([]outcome{{row{title: title}, delivering("Pontoon", 1000), delivering(peer, 4000)}})
	if err := xml.Unmarshal([]byte(svg), &parsed); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(parsed.Texts, title) || !slices.Contains(parsed.Texts, peer) || len(parsed.Rects) != 3 ||
		parsed.Rects[1].Width != barRoom/4 || parsed.Rects[2].Width != barRoom {
		t.Errorf("got %+v", parsed)
	}
}

func TestOnlyTheTextBetweenTheMarkersIsReplaced(t *testing.T) {
	got, err := replaceFigures("top\n"+beginMarker+"old\n"+endMarker+"bottom\n", "new\n")
	if want := "top\n" + beginMarker + "\nnew\n\n" + endMarker + "bottom\n"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, page := range []string{"", beginMarker, endMarker + beginMarker, strings.Repeat(beginMarker+endMarker, 2)} {
		if _, err := replaceFigures(page, ""); err == nil {
			t.Errorf("%q was rewritten", page)
		}
	}
}

func TestThePageHasItsMarkersAndNamesEveryRow(t *testing.T) {
	page, err := os.ReadFile("../../" + pageFile)
	if err == nil {
		_, err = replaceFigures(string(page), "")
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if !strings.Contains(string(page), "`"+r.name+"`") || !strings.Contains(string(page), r.flags) {
			t.Errorf("the page does not give the row %s with %q", r.name, r.flags)
		}
	}
}

func TestRowsOfAMissingPeerRunAlone(t *testing.T) {
	name := func(r row) string { return r.name }
	chosen, err := choose(rows, name, "qos2,direct,mqtt-stomp")
	c := &comparison{rows: chosen, peers: []*product{activeMQPeer()}}
	if with, alone := joinNames(c.rowsOf(c.peers[0]), name), joinNames(c.rowsOf(nil), name); with != "mqtt-stomp" || alone != "direct,qos2" || err != nil {
		t.Errorf("got %q, %q and %v", with, alone, err)
	}
	if _, err := choose(rows, name, "direct,typo"); err == nil {
		t.Error("an unknown row was accepted")
	}
}
