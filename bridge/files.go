package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/admin"
)

const (
	lookInterval = 250 * time.Millisecond
	// settledLooks is how often changed files must be found the same, so that one being written, or
	// a certificate whose key is yet to come, is not read.
	settledLooks = 2
	// emptiedLooks is the same for a file that has become empty, as each does that is written in place.
	emptiedLooks = 12
	// maxReadings bounds the tries of a reload that was asked for while the files are changing.
	maxReadings = 5
)

var errChanging = errors.New("the files changed while they were being read; try again")

// Files are those that a configuration is read from, and those that it names.
type Files struct {
	source configs.Source
	// tried is their state at the last reload, and applied at the last that succeeded. Both belong to
	// the gateway's reloading lock.
	tried, applied snapshot
}

// Follow notes the state of a configuration's files. Call it before [configs.Load], so that no later
// change is missed.
func Follow(source configs.Source) *Files {
	f := &Files{source: source}
	f.tried = f.note()
	f.applied = f.tried
	return f
}

// Start is like the function of that name, for a gateway that reloads when the files change, at
// [Gateway.ReloadFiles] and through its admin API. It serves one gateway.
func (f *Files) Start(config *configs.Config, log zerolog.Logger) (*Gateway, error) {
	return start(config, f, log)
}

// note looks at the configuration before it reads it for names, so a change in between shows later.
func (f *Files) note() snapshot {
	now := snapshot{}
	if f.source.File != "" {
		now[f.source.File] = look(f.source.File, fileState{})
	}
	if now.checkRereadable() == nil {
		for _, path := range f.source.Files() {
			if _, noted := now[path]; !noted {
				now[path] = look(path, fileState{})
			}
		}
	}
	return now
}

// checkRereadable refuses a pipe, which would block a reload or seem to be empty.
func (s snapshot) checkRereadable() error {
	for path, state := range s {
		if state.info != nil && !state.info.Mode().IsRegular() && !state.info.IsDir() && path != os.DevNull {
			return fmt.Errorf("%s: is not a regular file, so it can be read only at the start", path)
		}
	}
	return nil
}

func (f *Files) load(now snapshot) (*configs.Config, error) {
	if err := now.checkRereadable(); err != nil {
		return nil, err
	}
	// It would be valid, and drop every policy. More likely, what was to write it has failed.
	if file := f.source.File; now[file].blank && !f.applied[file].blank {
		return nil, fmt.Errorf("%s: has become empty; write {} in it if the defaults are meant", file)
	}
	return configs.Load(f.source)
}

// ReloadFiles reads the files of a gateway that [Files.Start] started, and does as [Gateway.Reload]
// does. trigger says for the log what asked for it, such as "SIGHUP".
func (g *Gateway) ReloadFiles(trigger string) (Reloaded, error) {
	if g.files == nil {
		return Reloaded{}, errors.New("the gateway was not started from files")
	}
	return g.reloadFiles(g.log, trigger)
}

func (g *Gateway) reloadFiles(log zerolog.Logger, trigger string) (result Reloaded, err error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	for range maxReadings {
		if result, err = g.applyFiles(g.files.note()); !errors.Is(err, errChanging) {
			break
		}
	}
	g.noteReload(log, trigger, result, err)
	return result, err
}

// applyFiles reloads from the files, provided that they are as in now until all have been read.
func (g *Gateway) applyFiles(now snapshot) (Reloaded, error) {
	if !g.running {
		return Reloaded{}, admin.ErrNotRunning
	}
	config, err := g.files.load(now)
	var next *generation
	if err == nil {
		next, err = g.prepare(config)
	}
	if !now.again().equal(now) {
		next.close()
		return Reloaded{}, errChanging
	}
	if g.files.tried = now; err != nil {
		return Reloaded{}, err
	}
	g.files.applied = now
	return g.commit(next), nil
}

// watch reloads when the files have changed and then stayed the same for a while. It polls, which
// works alike for renames, swapped links and network file systems.
func (g *Gateway) watch(ctx context.Context, last snapshot) {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for same := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := last.again(); !now.equal(last) {
			last, same = g.files.note(), 0 // the configuration may name others now
		} else if last, same = now, min(same+1, emptiedLooks); same >= settledLooks {
			g.reloadChanged(now, same)
		}
	}
}

func (g *Gateway) reloadChanged(now snapshot, sameLooks int) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	if !g.running || now.equal(g.files.tried) || sameLooks < emptiedLooks && now.hasEmptied(g.files.applied) {
		return
	}
	if result, err := g.applyFiles(now); !errors.Is(err, errChanging) {
		g.noteReload(g.log, "file", result, err)
	}
}
