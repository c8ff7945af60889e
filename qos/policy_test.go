package qos

import (
	"fmt"
	"strings"
	"testing"
)

// Each row has the fates with the dead-letter queue on, off (usedlq: false) and full.
const matrix = `
rule      message     subscriber  durable  on          off     full
all       persistent  Guaranteed  yes      DeadLetter  Refuse  Refuse
all       persistent  Guaranteed  no       DeadLetter  Refuse  Refuse
all       persistent  Direct      yes      DeadLetter  Refuse  Refuse
all       persistent  Direct      no       DeadLetter  Refuse  Refuse
all       Guaranteed  Guaranteed  yes      DeadLetter  Refuse  Refuse
all       Guaranteed  Guaranteed  no       DeadLetter  Refuse  Refuse
all       Guaranteed  Direct      yes      DeadLetter  Refuse  Refuse
all       Guaranteed  Direct      no       DeadLetter  Refuse  Refuse
all       Direct      Guaranteed  yes      DeadLetter  Refuse  Refuse
all       Direct      Guaranteed  no       DeadLetter  Refuse  Refuse
all       Direct      Direct      yes      DeadLetter  Refuse  Refuse
all       Direct      Direct      no       DeadLetter  Refuse  Refuse
alldur    persistent  Guaranteed  yes      DeadLetter  Refuse  Refuse
alldur    persistent  Guaranteed  no       DeadLetter  Miss    Miss
alldur    persistent  Direct      yes      DeadLetter  Refuse  Refuse
alldur    persistent  Direct      no       Miss        Miss    Miss
alldur    Guaranteed  Guaranteed  yes      DeadLetter  Refuse  Refuse
alldur    Guaranteed  Guaranteed  no       DeadLetter  Miss    Miss
alldur    Guaranteed  Direct      yes      DeadLetter  Refuse  Refuse
alldur    Guaranteed  Direct      no       Miss        Miss    Miss
alldur    Direct      Guaranteed  yes      DeadLetter  Refuse  Refuse
alldur    Direct      Guaranteed  no       DeadLetter  Miss    Miss
alldur    Direct      Direct      yes      DeadLetter  Refuse  Refuse
alldur    Direct      Direct      no       Miss        Miss    Miss
allavail  persistent  Guaranteed  yes      DeadLetter  Miss    Miss
allavail  persistent  Guaranteed  no       DeadLetter  Miss    Miss
allavail  persistent  Direct      yes      Miss        Miss    Miss
allavail  persistent  Direct      no       Miss        Miss    Miss
allavail  Guaranteed  Guaranteed  yes      DeadLetter  Miss    Miss
allavail  Guaranteed  Guaranteed  no       DeadLetter  Miss    Miss
allavail  Guaranteed  Direct      yes      Miss        Miss    Miss
allavail  Guaranteed  Direct      no       Miss        Miss    Miss
allavail  Direct      Guaranteed  yes      DeadLetter  Miss    Miss
allavail  Direct      Guaranteed  no       DeadLetter  Miss    Miss
allavail  Direct      Direct      yes      Miss        Miss    Miss
allavail  Direct      Direct      no       Miss        Miss    Miss`

func TestTheFateOfACopyThatFindsNoRoom(t *testing.T) {
	levels := map[string][]Level{"persistent": {AtLeastOnce, ExactlyOnce}, "Guaranteed": {NonPersistent}, "Direct": {Direct}}
	subscribers := map[string]Subscriber{"Guaranteed": {Granted: 1, Promotes: true}, "Direct": {Online: true}}
	fates := map[string]Fate{"DeadLetter": DeadLetter, "Refuse": Refuse, "Miss": Miss}
	checked := 0
	for _, line := range strings.Split(matrix, "\n")[2:] {
		row := strings.Fields(line)
		for _, level := range levels[row[1]] {
			// The rule for the other kind of message must make no difference.
			for _, other := range []Rule{All, AllDurable, AllAvailable} {
				policy := Policy{Persistent: other, NonPersistent: Rule(row[0])}
				if level.Persistent() {
					policy = Policy{Persistent: Rule(row[0]), NonPersistent: other}
				}
				for i, queue := range []string{"on", "off", "full"} {
					policy.UseDLQ = queue != "off"
					full := Full{Subscriber: subscribers[row[2]], Durable: row[3] == "yes", DeadLetterHasRoom: queue != "full"}
					name := fmt.Sprintf("%v with the dead-letter queue %s", row[:4], queue)
					if got := policy.Fate(level, full); got != fates[row[4+i]] {
						t.Errorf("%s: fate %d, want %s", name, got, row[4+i])
					}
					if full.DiscardsOld = true; policy.Fate(level, full) != Displace {
						t.Errorf("%s: discard_old fails", name)
					}
					checked++
				}
			}
		}
	}
	if checked != 3*4*2*2*3*3 {
		t.Errorf("the table has %d cases", checked)
	}
}

func TestQoS0ToAnMQTTSessionIsADirectCopy(t *testing.T) {
	policy, full := Policy{UseDLQ: true}, Full{Subscriber: Subscriber{Granted: 1, Online: true}, Durable: true, DeadLetterHasRoom: true}
	if got := policy.Fate(Direct, full); got != Miss {
		t.Errorf("fate %d, want Miss", got)
	}
}

func TestWhereNothingSetsNPMSGDLVTheClassDecides(t *testing.T) {
	policy := Policy{Persistent: All}
	if direct, guaranteed := policy.Rule(Direct), policy.Rule(NonPersistent); direct != AllAvailable || guaranteed != AllDurable {
		t.Errorf("Direct is under %s, and Guaranteed under %s", direct, guaranteed)
	}
}
