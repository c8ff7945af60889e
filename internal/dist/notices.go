package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// goLicenceHolder has the licence of Go itself, which some distributions take out of GOROOT.
const goLicenceHolder = "golang.org/x/sys"

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_][\w-]+)?(\.txt|\.md)?$`)

// linkedPackage is what `go list` says of one. Module is nil in the standard library.
type linkedPackage struct {
	Dir    string
	Module *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// thirdPartyNotices returns the licences of all that is linked into a platform's binary.
func thirdPartyNotices(p platform) ([]byte, error) {
	listing, err := p.runGo("list", "-deps", "-json=Dir,Module", program)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{} // by heading
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var linked linkedPackage
		if err := decoder.Decode(&linked); err != nil {
			return nil, err
		} else if err := linked.findLicences(paths); err != nil {
			return nil, err
		}
	}
	var text bytes.Buffer
	text.WriteString("The pontoon binary holds the following software, each under its own licence.\n")
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		licence, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "\n%[1]s\n%[2]s\n%[1]s\n\n%[3]s\n", strings.Repeat("=", 80), heading, bytes.TrimRight(licence, "\r\n"))
	}
	return text.Bytes(), nil
}

// findLicences looks from a package's directory up to its module's, since a part may have a licence of its own.
func (l linkedPackage) findLicences(paths map[string]string) error {
	if l.Module == nil || l.Module.Main {
		return nil
	}
	owner, found := l.Module.Path+" "+l.Module.Version, false
	if l.Module.Path == goLicenceHolder {
		owner += ", and Go's runtime and standard library"
	}
	for dir := l.Dir; l.Module.Dir != "" && strings.HasPrefix(dir, l.Module.Dir); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !entry.IsDir() && licenceName.MatchString(entry.Name()) {
				paths[owner+": "+filepath.ToSlash(path[len(l.Module.Dir)+1:])], found = path, true
			}
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence file in the module cache", owner)
	}
	return nil
}
