package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pontoon/internal/manage"
)

func TestStatsComeFromTheMembersInScopeThatAnswer(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		for i := range r.engines {
			r.engines[i].Members = []manage.Stats{{Member: i, Troubles: make([]manage.Trouble, 1)}}
		}
		r.engines[1].isDown = true
		for scope, text := range map[manage.Scope]string{manage.WholeCluster: "[0 2]", manage.ThisNode: "[0]"} {
			all, err := r.Stats(t.Context(), scope)
			var members []string
			for _, stats := range all {
				members = append(members, where(stats.Troubles[0].Subscription.Member))
			}
			if want(t, members, text); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestATraceMergesMembersAndSaysOnceWhichIsMissing(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		for i := range r.engines {
			r.engines[i].Events = []manage.TraceEvent{{Message: &manage.TracedMessage{Topic: fmt.Sprint("t", i)}}}
		}
		r.engines[1].isDown = true
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var told []string
		err := r.Trace(ctx, manage.TraceQuery{Filter: "#"}, func(events []manage.TraceEvent) error {
			if (len(events) == 0) != (told == nil) {
				t.Errorf("%d events follow %q", len(events), told)
			} else if len(events) == 0 {
				told = []string{"begun"}
			} else if e := events[0]; e.Gap != nil {
				told = append(told, "gap@"+where(e.Member))
			} else {
				told = append(told, e.Message.Topic+"@"+where(e.Member))
			}
			return nil
		})
		if slices.Sort(told); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		want(t, told, "[begun gap@1 t0@0 t2@2]")
	})
}

func TestATraceThatAMemberRefusesDoesNotBegin(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.engines[2].Err = manage.ErrInvalid
		if err := r.Trace(t.Context(), manage.TraceQuery{}, nil); !errors.Is(err, manage.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	})
}
