package version

import (
	"runtime/debug"
	"testing"
)

func TestAStampBeatsATagWhichBeatsTheSource(t *testing.T) {
	const revision = "0123456789abcdef0123456789abcdef01234567"
	for _, test := range []struct{ stamped, module, revision, modified, want string }{
		{inSource, "(devel)", "", "", inSource + " "},
		{inSource, "v0.0.0-20260101000000-0123456789ab", revision, "false", inSource + " 0123456789ab"},
		{inSource, "v1.2.4-0.20260101000000-0123456789ab+dirty", revision, "true", inSource + " 0123456789ab+dirty"},
		{inSource, "v1.2.3", revision, "false", "1.2.3 0123456789ab"},
		{inSource, "v1.2.3", "", "", "1.2.3 "},
		{"7.0.0", "v1.2.3", revision, "false", "7.0.0 0123456789ab"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: test.module},
			Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: test.revision}, {Key: "vcs.modified", Value: test.modified}}}
		if number, commit := read(info, test.stamped); number+" "+commit != test.want {
			t.Errorf("%+v gives %s and %s", test, number, commit)
		}
	}
}
