// Package console serves the web console: static files that use the admin API from a browser.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed files
var embedded embed.FS

// policy lets the page use only its own origin. With no Trusted Types policy allowed, the browser refuses to parse
// any string as markup, so a client's text cannot become any.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes are not taken from the system, whose table may call a script plain text. A file of another kind is not served.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at /, and its files under /console/.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")

	name := fileName(r.URL.Path)
	contentType, known := contentTypes[path.Ext(name)]
	content, err := fs.ReadFile(embedded, "files/"+name)
	if err != nil || !known {
		http.Error(w, "the console has no such file; its page is at /", http.StatusNotFound)
		return
	}
	digest := sha256.Sum256(content)
	header.Set("Content-Type", contentType)
	header.Set("ETag", fmt.Sprintf(`"%x"`, digest[:12]))
	header.Set("Cache-Control", "no-cache") // so that an upgrade never mixes old modules with new
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// fileName is empty for a path that is not the console's. The page is only at /, since its URLs are relative.
func fileName(urlPath string) string {
	if urlPath == "/" {
		return "index.html"
	}
	if name, found := strings.CutPrefix(urlPath, "/console/"); found && name != "index.html" {
		return name
	}
	return ""
}
