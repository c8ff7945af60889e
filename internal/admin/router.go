package admin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
)

// route is one method on one pattern. Routes are not served by http.ServeMux, which redirects a
// path with dots or empty segments to a cleaned one: that is the name of another topic or queue.
type route struct {
	method string
	// pattern has the path's segments. {name} matches one that is not empty, and {name...} the rest.
	pattern []string
	needs   right
	serve   http.HandlerFunc
}

func (h *handler) add(method, pattern string, needs right, serve http.HandlerFunc) {
	h.routes = append(h.routes, route{method, strings.Split(pattern, "/"), needs, serve})
}

// ServeHTTP checks access before it says that a route does not exist.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found := h.find(r)
	access := h.access.Load()
	shown := access.credentialOf(r)
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		w.Header().Set("Connection", "close") // only a handshake finds that a certificate has been revoked
	}
	if err := access.check(r, shown, found.needs); err != nil {
		h.auditRefusal(r, shown, err)
		writeError(w, err)
		return
	}
	found.serve(w, r.WithContext(context.WithValue(r.Context(), credentialKey{}, shown)))
}

// find returns the request's route and sets its path values, or returns one that answers an error.
func (h *handler) find(r *http.Request) route {
	// EscapedPath alone would turn %2F into a separator if any other byte had been left unescaped.
	segments := strings.Split(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // the server has refused a path with a bad escape
	}
	var allowed []string
	for _, candidate := range h.routes {
		values, matches := match(candidate.pattern, segments)
		if !matches {
			continue
		}
		if candidate.method == r.Method || candidate.method == http.MethodGet && r.Method == http.MethodHead {
			for name, value := range values {
				r.SetPathValue(name, value)
			}
			return candidate
		}
		allowed = append(allowed, candidate.method)
	}
	return route{needs: read, serve: func(w http.ResponseWriter, r *http.Request) {
		if allowed == nil {
			writeError(w, fail(http.StatusNotFound, "there is no such route; write a / within a name as %%2F"))
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		writeError(w, fail(http.StatusMethodNotAllowed, "this route takes %s, not %.20s", strings.Join(allowed, " or "), r.Method))
	}}
}

func match(pattern, segments []string) (values map[string]string, matches bool) {
	if len(segments) < len(pattern) {
		return nil, false
	}
	values = map[string]string{}
	for i, part := range pattern {
		name, isValue := strings.CutPrefix(part, "{")
		if name, isRest := strings.CutSuffix(name, "...}"); isRest {
			values[name] = strings.Join(segments[i:], "/")
			return values, true
		}
		if isValue && segments[i] != "" {
			values[strings.TrimSuffix(name, "}")] = segments[i]
		} else if part != segments[i] {
			return nil, false
		}
	}
	return values, len(segments) == len(pattern)
}
