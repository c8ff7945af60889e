// Dist builds the archives of a release, from the root of the repository. With the same source and the
// same release of Go, it writes the same bytes on any machine.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"pontoon/internal/version"
)

const (
	outputDir = "dist"
	program   = "./cmd/pontoon"
)

var (
	versionPattern  = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)
	platformPattern = regexp.MustCompile(`^([a-z0-9]+)/([a-z0-9]+)$`)
	// earliest is the first moment that a zip file can hold.
	earliest = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
)

type platform struct{ os, arch string }

// release is what all archives share.
type release struct {
	version string
	time    time.Time
	files   []file
}

func main() {
	number := flag.String("version", "", "the release's number (default: the commit's tag, or the number in the source)")
	flag.Parse()
	if err := run(*number, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(number string, names []string) error {
	platforms, err := parsePlatforms(names)
	if err != nil {
		return err
	}
	r, err := newRelease(number)
	if err != nil {
		return err
	} else if err := os.MkdirAll(outputDir, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, p := range platforms {
		name, content, err := r.archive(p)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", p.os, p.arch, err)
		} else if err := write(name, content); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return write("SHA256SUMS", []byte(sums.String()))
}

func write(name string, content []byte) error {
	path := filepath.Join(outputDir, name)
	fmt.Println(path)
	return os.WriteFile(path, content, 0o644)
}

func parsePlatforms(names []string) (platforms []platform, err error) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(names, " "), ",", " ")) {
		parts := platformPattern.FindStringSubmatch(name)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a platform such as linux/amd64", name)
		}
		platforms = append(platforms, platform{parts[1], parts[2]})
	}
	if platforms == nil {
		return nil, errors.New("name a platform, such as linux/amd64")
	}
	return platforms, nil
}

func newRelease(number string) (r release, err error) {
	tag := askGit("describe", "--tags", "--exact-match", "--match", "v[0-9]*", "--dirty=+dirty")
	if r.version = strings.TrimPrefix(cmp.Or(number, tag, version.Number), "v"); !versionPattern.MatchString(r.version) {
		return r, fmt.Errorf("%q is not a version such as 1.2.0", r.version)
	}
	epoch := cmp.Or(os.Getenv("SOURCE_DATE_EPOCH"), askGit("log", "-1", "--no-show-signature", "--format=%ct"), "0")
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return r, fmt.Errorf("SOURCE_DATE_EPOCH must be a number of seconds, not %q", epoch)
	}
	r.time = time.Unix(max(seconds, earliest.Unix()), 0).UTC()
	untracked := askGit(append([]string{"ls-files", "--others", "-z", "--"}, shippedPaths...)...)
	r.files, err = sharedFiles(os.DirFS("."), strings.Split(untracked, "\x00"))
	return r, err
}

// askGit returns nothing where there is no git, no repository or no answer.
func askGit(args ...string) string {
	answer, err := exec.Command("git", args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(answer))
}

func (r release) archive(p platform) (name string, content []byte, err error) {
	binary, err := r.build(p)
	if err != nil {
		return "", nil, err
	}
	notices, err := thirdPartyNotices(p)
	if err != nil {
		return "", nil, err
	}
	executable, suffix, pack := "pontoon", ".tar.gz", packTarGz
	if p.os == "windows" {
		executable, suffix, pack = "pontoon.exe", ".zip", packZip
	}
	dir := fmt.Sprintf("pontoon-%s-%s-%s", r.version, p.os, p.arch)
	content, err = pack(dir, r.time, append([]file{{executable, 0o755, binary}, {"THIRD-PARTY-NOTICES.txt", 0o644, notices}}, r.files...))
	return dir + suffix, content, err
}

func (r release) build(p platform) (binary []byte, err error) {
	dir, err := os.MkdirTemp("", "pontoon-dist")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "pontoon")
	if _, err := p.runGo("build", "-trimpath", "-ldflags", "-s -w -X pontoon/internal/version.Number="+r.version, "-o", path, program); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// runGo builds for the oldest processors of a platform, whatever this machine's settings are.
func (p platform) runGo(args ...string) ([]byte, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch, "GOAMD64=v1", "GOARM64=v8.0")
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return output, nil
}
