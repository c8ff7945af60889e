package journal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
)

// recordBytes makes parts of 101 bytes.
const recordBytes = 300

type commits = map[journal.Position]string

func open(stream journal.Stream, witness journal.Witness) (*journal.Log, commits, error) {
	log, err := journal.Open(stream, witness, journal.Lone)
	if err != nil {
		return nil, nil, err
	}
	replayed := commits{}
	if err := log.Snapshot().Commits(func(at journal.Position, data []byte) error {
		replayed[at] = string(data)
		return nil
	}); err != nil {
		return nil, nil, err
	}
	return log, replayed, log.Fence()
}

func mustOpen(t *testing.T, stream *journaltest.Stream) (*journal.Log, commits) {
	t.Helper()
	log, replayed, err := open(stream, stream)
	if err != nil {
		t.Fatal(err)
	}
	return log, replayed
}

func commit(log *journal.Log, data string) (journal.Position, error) {
	_, _, end := log.Bounds()
	return end + journal.CommitOverhead, log.Commit(end+journal.CommitOverhead, []byte(data))
}

// filled returns a stream with an epoch record and then ten commits of two parts each.
func filled(t *testing.T) (*journaltest.Stream, *journal.Log, commits) {
	t.Helper()
	stream, written := journaltest.New(recordBytes), commits{}
	log, _ := mustOpen(t, stream)
	for i := range 10 {
		data := strings.Repeat(string(rune('a'+i)), 150)
		at, err := commit(log, data)
		if err != nil {
			t.Fatal(err)
		}
		written[at] = data
	}
	return stream, log, written
}

func TestACrashAtAnyRecordKeepsExactlyTheWholeCommits(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		stream, all := journaltest.New(recordBytes), commits{}
		var incarnation uint32
		var keepFrom journal.Position
		for life := range 6 {
			stream.CrashAfter(-1)
			log, replayed := mustOpen(t, stream)
			_, replayFrom, _ := log.Bounds()
			want := maps.Clone(all)
			maps.DeleteFunc(want, func(at journal.Position, _ string) bool { return at < replayFrom })
			if !reflect.DeepEqual(replayed, want) || life > 0 && log.Incarnation() != incarnation {
				t.Fatalf("seed %d, life %d: replayed %v, want %v", seed, life, replayed, want)
			}
			incarnation = log.Incarnation()
			stream.CrashAfter(random.IntN(40))
			keepFrom = writeUntilCrash(t, random, log, all, keepFrom)
		}
	}
}

// writeUntilCrash commits, checkpoints and reads back at random, and returns what is still kept.
func writeUntilCrash(t *testing.T, random *rand.Rand, log *journal.Log, all commits, keepFrom journal.Position) journal.Position {
	t.Helper()
	for {
		data := make([]byte, 1+random.IntN(400))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		at, err := commit(log, string(data))
		if err != nil {
			return keepFrom
		}
		all[at] = string(data)
		kept := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(at journal.Position) bool { return at < keepFrom })
		from := kept[random.IntN(len(kept))]
		offset := random.IntN(len(all[from]))
		if got, err := log.Read(from+journal.Position(offset), len(all[from])-offset); err != nil || string(got) != all[from][offset:] {
			t.Fatalf("read %q, %v; want %q", got, err, all[from][offset:])
		}
		if random.IntN(5) == 0 {
			if keepFrom = from; log.Checkpoint(at, keepFrom) != nil {
				return keepFrom
			}
		}
	}
}

func TestACheckpointDropsOnlyWhatLiesBelowIt(t *testing.T) {
	stream, log, written := filled(t)
	positions := slices.Sorted(maps.Keys(written))
	before := stream.Bytes()
	if err := log.Checkpoint(positions[9], positions[5]); err != nil {
		t.Fatal(err)
	}
	log, replayed := mustOpen(t, stream)
	if len(replayed) != 1 || stream.Bytes() > before*2/3 {
		t.Errorf("replayed %d commits, and kept %d of %d bytes", len(replayed), stream.Bytes(), before)
	}
	if got, err := log.Read(positions[5], 150); err != nil || string(got) != written[positions[5]] {
		t.Errorf("the first kept commit reads as %q, %v", got, err)
	}
	if _, err := log.Read(positions[4], 150); !errors.Is(err, journal.ErrDamaged) {
		t.Errorf("reading a dropped commit gives %v", err)
	}
}

func TestDamageStopsTheStart(t *testing.T) {
	type records = map[journal.Sequence][]byte
	for name, damage := range map[string]func(records){
		"a flipped byte":       func(r records) { r[7][len(r[7])/2] ^= 1 },
		"a flipped version":    func(r records) { r[7][len(journal.Magic)] ^= 1 },
		"a missing record":     func(r records) { delete(r, 7) },
		"a missing start":      func(r records) { delete(r, 1) },
		"two records swapped":  func(r records) { r[7], r[9] = r[9], r[7] },
		"a foreign record":     func(r records) { r[7] = []byte("something else") },
		"more than a torn end": func(r records) { delete(r, 19); delete(r, 20); delete(r, 21) },
		"everything gone":      func(r records) { clear(r) },
	} {
		stream, _, _ := filled(t)
		stream.Edit(damage)
		for try := range 2 {
			if _, _, err := open(stream, stream); !errors.Is(err, journal.ErrDamaged) {
				t.Errorf("%s, try %d: got %v", name, try, err)
			}
		}
	}
}

// unreadable counts a record that it passes over, as NATS does with one that fails its checksum.
type unreadable struct {
	*journaltest.Stream
	bad journal.Sequence
}

func (u unreadable) Read(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	if from == u.bad {
		from++
	}
	found, err := u.Stream.Read(from, aheadBytes)
	return slices.DeleteFunc(found, func(r journal.Record) bool { return r.Sequence == u.bad }), err
}

func TestNoRecordThatReplayNeedsIsPassedOver(t *testing.T) {
	for _, firstNeeded := range []journal.Sequence{1, 12} {
		for bad := firstNeeded; bad <= 21; bad++ {
			stream, log, written := filled(t)
			err := log.Seal()
			if from := slices.Sorted(maps.Keys(written))[5]; firstNeeded > 1 {
				err = log.Checkpoint(from, 0)
			}
			if err != nil {
				t.Fatal(err)
			}
			if _, _, err := open(unreadable{stream, bad}, stream); !errors.Is(err, journal.ErrDamaged) {
				t.Errorf("record %d, replay from %d: got %v", bad, firstNeeded, err)
			}
		}
	}
}

func TestATornLastCommitIsDropped(t *testing.T) {
	stream, _, written := filled(t)
	stream.Edit(func(r map[journal.Sequence][]byte) { delete(r, 21) })
	delete(written, slices.Max(slices.Collect(maps.Keys(written))))
	for range 2 {
		log, replayed := mustOpen(t, stream)
		if !reflect.DeepEqual(replayed, written) {
			t.Fatalf("replayed %v, want %v", replayed, written)
		}
		at, err := commit(log, "after")
		if err != nil {
			t.Fatal(err)
		}
		written[at] = "after"
	}
}

func TestAStoreOfAnotherShapeIsRefused(t *testing.T) {
	stream, _, _ := filled(t)
	for _, identity := range []journal.Identity{
		{Cluster: "other", Members: 1, HashVersion: 1},
		{Cluster: "pontoon", Members: 3, HashVersion: 1},
		{Cluster: "pontoon", Members: 1, HashVersion: 2},
	} {
		if _, err := journal.Open(stream, stream, identity); !errors.Is(err, journal.ErrMismatch) {
			t.Errorf("%+v: got %v", identity, err)
		}
	}
	stream.Edit(func(r map[journal.Sequence][]byte) {
		covered := r[21][:len(r[21])-4]
		covered[len(journal.Magic)] = journal.FormatVersion + 1
		binary.LittleEndian.AppendUint32(covered, crc32.Checksum(covered, crc32.MakeTable(crc32.Castagnoli)))
	})
	if _, _, err := open(stream, stream); !errors.Is(err, journal.ErrMismatch) || !strings.Contains(err.Error(), fmt.Sprint("format version ", journal.FormatVersion+1)) {
		t.Errorf("a later format: got %v", err)
	}
}

func TestANewWriterFencesTheOld(t *testing.T) {
	stream, old, written := filled(t)
	mustOpen(t, stream)
	if _, err := commit(old, strings.Repeat("late, and of several parts", 10)); !errors.Is(err, journal.ErrFenced) {
		t.Fatalf("the old writer got %v", err)
	}
	if _, replayed := mustOpen(t, stream); !reflect.DeepEqual(replayed, written) {
		t.Errorf("replayed %v, want %v", replayed, written)
	}
}

func TestOfTwoWritersThatStartAtOnceOnlyOneServes(t *testing.T) {
	stream, _, _ := filled(t)
	slower, err := journal.Open(stream, stream, journal.Lone)
	if err != nil {
		t.Fatal(err)
	}
	mustOpen(t, stream)
	if err := slower.Fence(); !errors.Is(err, journal.ErrConflict) {
		t.Errorf("the slower writer got %v", err)
	}
}

// silent loses some requests on their way in, and the answers to others.
type silent struct {
	*journaltest.Stream
	loseRequests, loseAnswers int
	tries                     [][]byte
}

func (*silent) IsExclusive() {}

func (s *silent) Append(after journal.Sequence, record []byte) journal.Outcome {
	unknown := func() (journal.Sequence, error) { return 0, journal.ErrUnknownOutcome }
	s.tries = append(s.tries, bytes.Clone(record))
	if s.loseRequests--; s.loseRequests >= 0 {
		return unknown
	}
	outcome := s.Stream.Append(after, record)
	if s.loseAnswers--; s.loseAnswers >= 0 {
		return unknown
	}
	return outcome
}

func TestPartsThatFollowAnUnansweredOneAreStoredOnceAndInOrder(t *testing.T) {
	data := strings.Repeat("0123456789", 45)
	for lost := range 6 {
		stream := &silent{Stream: journaltest.New(recordBytes)}
		log, _, err := open(stream, stream)
		if err != nil {
			t.Fatal(err)
		}
		stream.loseRequests, stream.loseAnswers = lost%3, lost/3
		at, err := commit(log, data)
		if _, replayed := mustOpen(t, stream.Stream); err != nil || !reflect.DeepEqual(replayed, commits{at: data}) {
			t.Errorf("case %d: error %v, stored %v", lost, err, replayed)
		}
	}
}

func TestAnUnknownOutcomeIsRetriedWithTheSameBytes(t *testing.T) {
	for name, c := range map[string]struct{ loseRequests, loseAnswers, stored int }{
		"request lost": {1, 0, 1}, "answer lost": {0, 1, 1}, "both": {1, 1, 1}, "no answer ever": {100, 0, 0},
	} {
		stream := &silent{Stream: journaltest.New(recordBytes)}
		log, _, err := open(stream, stream)
		if err != nil {
			t.Fatal(err)
		}
		stream.loseRequests, stream.loseAnswers, stream.tries = c.loseRequests, c.loseAnswers, nil
		_, err = commit(log, "once")
		_, replayed := mustOpen(t, stream.Stream)
		if len(replayed) != c.stored || (err == nil) != (c.stored == 1) || len(slices.CompactFunc(stream.tries, bytes.Equal)) != 1 {
			t.Errorf("%s: error %v, stored %v", name, err, replayed)
		}
	}
}
