// Package version says which build of Pontoon this is.
package version

import (
	"runtime/debug"
	"strings"
)

const (
	// inSource is the number of a build that has neither a stamp nor a tag.
	inSource     = "0.1.0"
	commitDigits = 12
)

var (
	// Number is the release: that of -ldflags "-X pontoon/internal/version.Number=…", or else the commit's tag.
	Number = inSource
	// Commit is empty for a build outside git, and ends in +dirty if files had been changed.
	Commit string
)

func init() {
	if info, ok := debug.ReadBuildInfo(); ok {
		Number, Commit = read(info, Number)
	}
}

func read(info *debug.BuildInfo, stamped string) (number, commit string) {
	var changes string
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value[:min(commitDigits, len(setting.Value))]
		} else if setting.Key == "vcs.modified" && setting.Value == "true" {
			changes = "+dirty"
		}
	}
	// For a commit with no tag, Go makes up a version that holds the commit.
	tag, isVersion := strings.CutPrefix(info.Main.Version, "v")
	if stamped == inSource && isVersion && (commit == "" || !strings.Contains(tag, commit)) {
		return tag, commit + changes
	}
	return stamped, commit + changes
}
