package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// settleTime lets a server finish with its last connection before its memory is read.
const settleTime = time.Second

// SessionsResult is what a run of sessions measured.
type SessionsResult struct {
	Sessions  int     `json:"sessions"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"sessions_per_second"`
	// Memory is there if the options have a PID.
	Memory *Memory `json:"memory,omitempty"`
}

// SessionsProgress is told about once a second how many sessions are open.
type SessionsProgress func(elapsed time.Duration, open int)

// RunSessions opens durable subscribed connections one after another, until there are enough or ctx
// ends, and then removes them. If only that removal fails, it returns both a result and an error.
func RunSessions(ctx context.Context, o Options, progress SessionsProgress) (*SessionsResult, error) {
	if err := cmp.Or(o.check(), o.checkSessions()); err != nil {
		return nil, err
	}
	r := newRun(o)
	result, err := r.openSessions(ctx, progress)
	return result, r.finish(ctx, err)
}

func (r *run) openSessions(stopped context.Context, progress SessionsProgress) (*SessionsResult, error) {
	var before int64
	var err error
	if r.PID != 0 {
		if before, err = residentBytes(r.PID); err != nil {
			return nil, err
		}
	}
	crew := newCrew(stopped)
	defer crew.dismiss(r)
	start, reported := time.Now(), time.Duration(0)
	for len(r.idle) < r.Sessions && stopped.Err() == nil && crew.alive.Err() == nil {
		number := len(r.idle)
		conn, err := r.subscribe(crew.alive, client{server: r.PublishAt, id: r.clientID(number), flow: number})
		if conn != nil {
			r.idle = append(r.idle, conn)
		}
		if err != nil {
			return nil, fmt.Errorf("at session %d: %w", number+1, cmp.Or(context.Cause(crew.alive), err))
		}
		crew.read(conn, conn.expectNothing) // a session that the server drops must not count as kept
		if elapsed := time.Since(start).Truncate(time.Second); elapsed > reported {
			reported = elapsed
			progress(elapsed, len(r.idle))
		}
	}
	if len(r.idle) == 0 {
		return nil, errStopped
	}
	result := &SessionsResult{Sessions: len(r.idle), Seconds: time.Since(start).Seconds()}
	result.PerSecond = float64(result.Sessions) / result.Seconds
	if r.PID != 0 && sleep(crew.alive, settleTime) {
		after, err := residentBytes(r.PID)
		if err != nil {
			return nil, err
		}
		result.Memory = &Memory{before, after, (after - before) / int64(result.Sessions)}
	}
	if err := crew.leave(r); err != nil {
		return nil, err
	}
	return result, nil
}
