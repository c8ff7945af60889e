package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const progressInterval = time.Second

// progress prints, once a second, how far long work has come. Short work prints nothing.
type progress struct {
	mu          sync.Mutex
	stage       string
	done, total int64
}

// showProgress starts at a first stage. The caller must call stop.
func showProgress(out io.Writer, stage string) (p *progress, stop func()) {
	p = &progress{stage: stage}
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for start := time.Now(); ; {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				_, _ = fmt.Fprintf(out, "%v: %v\n", time.Since(start).Round(time.Second), p) // the work does not depend on it
			}
		}
	})
	return p, sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
}

// set is a backup.Progress. A total of zero is unknown.
func (p *progress) set(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage, p.done, p.total = stage, done, total
}

func (p *progress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total <= 0 {
		return p.stage
	}
	return fmt.Sprintf("%s, %d%%", p.stage, min(max(100*p.done/p.total, 0), 100))
}
