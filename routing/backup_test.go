package routing

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/backup"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/qos"
)

const day = 24 * time.Hour

func unwatched(string, int64, int64) {}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// emptyLog replaces the rig's stream with a new one, for the next restart.
func (r *rig) emptyLog() *journal.Log {
	r.stream = journaltest.New(r.stream.MaxRecordBytes())
	log, err := journal.Open(r.stream, r.stream, journal.Lone)
	r.must(err)
	return log
}

func (r *rig) importBackup(content *bytes.Buffer) {
	r.Helper()
	file, err := backup.Open(content)
	r.must(err)
	_, err = backup.Import(r.emptyLog(), file, r.now, unwatched)
	r.must(err)
}

// passThroughBackup exports what is committed, and imports it for the next restart.
func (r *rig) passThroughBackup() {
	r.Helper()
	var content bytes.Buffer
	_, err := backup.Export(&content, r.options.Journal.Snapshot(), backup.Origin{TakenAtMs: r.now.UnixMilli()}, unwatched)
	r.must(err)
	r.importBackup(&content)
}

// salvage damages the stream, and restarts on what is left.
func (r *rig) salvage(damage func(map[journal.Sequence][]byte)) *backup.Report {
	r.Helper()
	r.stream.Edit(damage)
	remains, err := journal.Survey(r.stream.Records, r.stream)
	r.must(err)
	report, err := backup.Salvage(r.emptyLog(), remains, unwatched)
	r.must(err)
	r.restart()
	return report
}

// erasing deletes the records that hold any of some texts.
func erasing(texts ...string) func(map[journal.Sequence][]byte) {
	return func(records map[journal.Sequence][]byte) {
		maps.DeleteFunc(records, func(_ journal.Sequence, record []byte) bool {
			return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(record, []byte(text)) })
		})
	}
}

// fillSlowly gives each message a commit of its own.
func (r *rig) fillSlowly(topic string, bodies ...string) {
	for _, body := range bodies {
		r.fill(topic, body)
	}
}

func (r *rig) wantReport(report *backup.Report, phrases ...string) {
	r.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(report.String(), phrase) {
			r.Errorf("the report lacks %q:\n%v", phrase, report)
		}
	}
}

func (r *rig) wantBodies(events []door.Event, want ...string) {
	r.Helper()
	if got := bodies(events); !slices.Equal(got, want) {
		r.Errorf("got %.20q, want %.20q", got, want)
	}
}

func TestASnapshotStaysWholeWhileTrafficGoesOn(t *testing.T) {
	r := newRig(t, "store: {cache: 2KiB}")
	r.startAfresh(1 << 20)
	r.subscriber(lasting("away"), "kept", 1).do(leaving)
	reader := r.subscriber(lasting("reader"), "busy", 1)
	r.fill("kept", numerals(50)...)
	churn := func() {
		for range 300 {
			r.fill("busy", strings.Repeat("x", 1000))
			reader.drain()
		}
	}
	var content bytes.Buffer
	start := r.compaction.start
	operator := manager{r.Engine, func(context.Context, journal.Position) error { return r.step() }}
	r.must(operator.Snapshot(t.Context(), func(snapshot *journal.Snapshot) error {
		if err := r.operator().Snapshot(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "another export") {
			t.Errorf("a second export got %v", err)
		}
		r.fill("kept", "too late")
		churn()
		return backup.Dump(&content, snapshot, backup.Origin{Running: true})
	}))
	if churn(); r.compaction.start == start {
		t.Error("compaction has not resumed")
	}
	r.importBackup(&content)
	r.restart()
	r.wantBodies(r.attach(lasting("away")).drain(), numerals(50)...)
}

func TestARestoredStoreGivesOutNoMessageIDAgain(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("reader"), "a", 1).do(leaving)
	r.flush()
	var content bytes.Buffer
	_, err := backup.Export(&content, r.options.Journal.Snapshot(), backup.Origin{TakenAtMs: r.now.UnixMilli()}, unwatched)
	r.must(err)
	seen := map[string]bool{}
	for life := range 6 {
		if r.wait(day); life >= 3 {
			r.importBackup(bytes.NewBuffer(content.Bytes()))
		}
		r.restart()
		r.fill("a", "new")
		reader := r.attach(lasting("reader"))
		id := reader.drain()[0].Message.ID
		if seen[id.String()] || id.Incarnation != reader.Incarnation {
			t.Fatalf("life %d has the id %v, after %v", life, id, seen)
		}
		seen[id.String()] = true
	}
}

func TestAPacketIDThatMayHaveBeenReleasedSwallowsNoMessage(t *testing.T) {
	for name, test := range map[string]struct {
		restart func(*rig)
		want    []string
	}{
		"backup of a stopped gateway": {func(r *rig) { r.passThroughBackup(); r.restart() }, []string{"once", "between"}},
		"backup of a running gateway": {func(r *rig) {
			var content bytes.Buffer
			r.must(backup.Dump(&content, r.options.Journal.Snapshot(), backup.Origin{Running: true}))
			r.importBackup(&content)
			r.restart()
		}, []string{"once", "between", "once"}},
		"salvage": {func(r *rig) { r.restart(); r.salvage(erasing("between")) }, []string{"once", "once"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.subscriber(lasting("reader"), "a", 1).do(leaving)
			r.attach(lasting("sender")).do(once())
			r.fill("a", "between")
			test.restart(r)
			r.attach(lasting("sender")).do(once())
			r.wantBodies(r.attach(lasting("reader")).drain(), test.want...)
		})
	}
}

func TestSalvageKeepsBothSidesOfAGapAndSaysWhatWasInIt(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("reader"), "a", 1).do(leaving)
	r.fill("a", "first")
	r.wait(day)
	r.fillSlowly("a", "lost 1", "lost 2", "lost 3")
	r.wait(day)
	r.fillSlowly("a", "fifth", "sixth")
	r.wantReport(r.salvage(erasing("lost ")), "Unreadable: 3 records", "after 2001-09-09T01:46:40.000Z", "before 2001-09-11T01:46:40.000Z",
		`Lost: about 3 messages of MQTT session "reader"`, "Whole: messages: 3 ")
	r.wantBodies(r.attach(lasting("reader")).drain(), "first", "fifth", "sixth")
}

func TestSalvageCountsExactlyWhatACheckpointStillLists(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("reader"), "a", 1).do(leaving)
	r.fillSlowly("a", "first", "lost 1", strings.Repeat("x", 3000)+"lost 2"+strings.Repeat("x", 3000), "fourth")
	r.attach(door.Hello{}).do(retaining("kept", "value", qos.ExactlyOnce))
	r.flush()
	r.attach(door.Hello{}).do(retaining("gone", "lost 3", qos.ExactlyOnce))
	r.flush()
	r.passThroughBackup() // whose journal has the messages, and then a checkpoint
	r.restart()
	report := r.salvage(erasing("lost 2"))
	r.wantReport(report, "Only the messages stored there", `Lost: 1 message of MQTT session "reader"`)
	r.wantBodies(r.attach(lasting("reader")).drain(), "first", "lost 1", "fourth")

	r.passThroughBackup()
	r.restart()
	r.wantReport(r.salvage(erasing("lost 3")), `Lost: the retained message of "gone"`, `Lost: the retained message of "kept"`)
}

func TestSalvageKeepsTheMessagesOfASubscriptionWhoseNameIsLost(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("forgotten"), "a", 1).do(leaving)
	r.fillSlowly("a", "one", "two")
	r.wantReport(r.salvage(erasing("forgotten")), "Moved: 2 messages", "to the queue salvaged-2")
	r.wantBodies(r.worker("$queue/salvaged-2", 10).work(), "one", "two")
}

func TestSalvageKeepsOldMessagesWhoseCheckpointIsLost(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("forgotten"), "a", 1).do(leaving)
	r.fill("a", numerals(20)...)
	for busy := r.subscriber(lasting("busy"), "busy", 1); r.compaction.start == 0; busy.drain() {
		r.fill("busy", strings.Repeat("x", 1000))
	}
	report := r.salvage(erasing("forgotten"))
	r.wantReport(report, "ANY AGE", "Moved: 20 messages")
	r.wantBodies(r.worker("$queue/"+report.Losses[len(report.Losses)-1].Queue, 10).work(), numerals(20)...)
}

func TestSalvageLeavesANameToItsNewestHolder(t *testing.T) {
	r := newRig(t, "")
	old := r.subscriber(lasting("reader"), "a", 1)
	r.fill("a", "of the old session")
	old.do(door.Request{Op: door.OpDetach, Parting: &door.Parting{ExpirySeconds: new(uint32)}})
	r.fill("$queue/q", "in the commit of its end")
	r.subscriber(lasting("reader"), "b", 1).do(leaving)
	r.fill("b", "of the new session")
	r.salvage(erasing("of its end"))
	r.fill("a", "unwanted")
	r.wantBodies(r.attach(lasting("reader")).drain(), "of the new session")
}

// Whatever is lost of a journal that has every kind of entry, an engine opens on the rest, can read all
// that it holds, and has its accounts in order.
func TestAnyDamageCanBeSalvaged(t *testing.T) {
	runSeeds(t, []string{"lost a message", "lost nothing", "moved to a queue"}, func(t *testing.T, seed uint64) coverage {
		c, met := newCrowd(t, seed), coverage{}
		random := rand.New(rand.NewPCG(seed, 3))
		for range 10 {
			for range 200 {
				c.advance()
			}
			r := &rig{TB: t, config: c.config, stream: c.stream.Clone(), now: c.now, storeBytes: 1 << 30}
			report := r.salvage(func(records map[journal.Sequence][]byte) { damageAtRandom(random, records) })
			met.note(report)
			r.flush()
			for _, b := range r.stored.Values() {
				for it := range b.itemsAfter(0) {
					if m, err := r.readBack(it.record.Ref); err != nil || m.ID.Serial != it.record.Serial || m.ID.Serial >= r.nextSerial {
						t.Fatalf("%v holds %+v, %v", b, m, err)
					}
				}
			}
			r.wait(day)
			r.flush()
			r.checkEmptiesCompletely()
		}
		return met
	})
}

func damageAtRandom(random *rand.Rand, records map[journal.Sequence][]byte) {
	sequences := slices.Sorted(maps.Keys(records))
	spared := oneOf(random, sequences...)
	for range 1 + random.IntN(3) {
		start := random.IntN(len(sequences))
		for _, sequence := range sequences[start:min(len(sequences), start+1<<random.IntN(6))] {
			if record := bytes.Clone(records[sequence]); sequence == spared {
				continue
			} else if len(record) > 0 && random.IntN(2) == 0 {
				record[random.IntN(len(record))] ^= 4
				records[sequence] = record
			} else {
				delete(records, sequence)
			}
		}
	}
}

func (met coverage) note(report *backup.Report) {
	for feature, phrase := range map[string]string{"lost a message": "Lost: ", "lost nothing": "Nothing that", "moved to a queue": "Moved: "} {
		met[feature] += strings.Count(report.String(), phrase)
	}
}
