package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func fetch(t *testing.T, target, etag string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	request.Header.Set("If-None-Match", etag)
	response := httptest.NewRecorder()
	Handler().ServeHTTP(response, request)
	return response
}

func TestOnlyTheConsolesFilesAreServedAndAllUnderItsPolicy(t *testing.T) {
	for target, want := range map[string]string{
		"/":                          "text/html",
		"/console/main.js":           "text/javascript",
		"/console/pages/trace.js":    "text/javascript",
		"/console/base.css":          "text/css",
		"/console/logo.svg":          "image/svg+xml",
		"/main.js":                   "",
		"/console/":                  "",
		"/console/pages":             "",
		"/console/index.html":        "",
		"/console/types.ts":          "",
		"/console/absent.js":         "",
		"/console/pages/../main.js":  "",
		"/console/..%2Ffiles/dom.js": "",
	} {
		response := fetch(t, target, "")
		header := response.Header()
		if want == "" && response.Code != http.StatusNotFound || want != "" && (response.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), want)) {
			t.Errorf("%s answers %d with %s, want %q", target, response.Code, header.Get("Content-Type"), want)
		}
		if !strings.Contains(header.Get("Content-Security-Policy"), "frame-ancestors 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s has the headers %v", target, header)
		}
	}
}

func TestAFileIsSentAgainOnlyIfItDiffers(t *testing.T) {
	etag := fetch(t, "/console/main.js", "").Header().Get("ETag")
	if status := fetch(t, "/console/main.js", etag).Code; status != http.StatusNotModified {
		t.Errorf("the same file answers %d", status)
	}
	if status := fetch(t, "/console/dom.js", etag).Code; status != http.StatusOK {
		t.Errorf("another file answers %d", status)
	}
}

func TestThePageReachesEveryFile(t *testing.T) {
	reference := regexp.MustCompile(`(?m)(?:href|src)="console/([^"]+)"|^import .* from '([^']+)';$`)
	reached := map[string]bool{"files/types.ts": true}
	var visit func(name string)
	visit = func(name string) {
		if reached[name] {
			return
		}
		reached[name] = true
		content, err := fs.ReadFile(embedded, name)
		if err != nil {
			t.Error(err)
		}
		for _, match := range reference.FindAllStringSubmatch(string(content), -1) {
			visit(path.Join(path.Dir(name), match[1]+match[2]))
		}
	}
	visit("files/index.html")
	_ = fs.WalkDir(embedded, ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !reached[name] {
			t.Errorf("nothing loads %s", name)
		}
		return nil
	})
}
