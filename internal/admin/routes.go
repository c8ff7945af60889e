package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"pontoon/configs"
	"pontoon/internal/admin/console"
)

// Prefix starts the path of every route of the API.
const Prefix = "/api/v1"

// handler is the whole admin port.
type handler struct {
	Options
	routes []route
	// access takes the place of Options.Access, which is only the first.
	access   atomic.Pointer[Access]
	refusals refusalLog
}

// NewHandler returns what Serve serves.
func NewHandler(options Options) http.Handler { return newHandler(options) }

func newHandler(options Options) *handler {
	h := &handler{Options: options, refusals: refusalLog{limiter: rate.NewLimiter(refusalsPerSecond, refusalBurst)}}
	if h.access.Store(&options.Access); h.Config == nil {
		h.Config = func() *configs.Config { return new(configs.Config) }
	}
	h.add(http.MethodGet, "/healthz", public, health(func() error { return nil }))
	h.add(http.MethodGet, "/readyz", public, health(options.NotReady))
	files := console.Handler()
	h.add(http.MethodGet, "/", page, files.ServeHTTP)
	h.add(http.MethodGet, "/console/{file...}", page, files.ServeHTTP)

	h.add(http.MethodGet, "/metrics", read, cmp.Or(options.Metrics, http.NotFoundHandler()).ServeHTTP)
	for _, prefix := range []string{"", Prefix} {
		h.add(http.MethodGet, prefix+"/openapi.json", read, h.inJSON(read, describeInJSON))
		h.add(http.MethodGet, prefix+"/openapi.yaml", read, describeInYAML)
	}
	for _, names := range []string{"", "/{SubName}", "/{SubName}/{ClientID}"} {
		h.add(http.MethodGet, amlenPath+names, read, withAmlenQuery(h.inJSON(read, h.withEngine(monitorSubscriptions))))
	}

	h.api(http.MethodGet, "/overview", read, h.overview)
	h.add(http.MethodGet, Prefix+"/trace", read, h.trace)

	for _, b := range []backlogs{{path: "/subscriptions"}, {path: "/queues", queues: true}} {
		h.api(http.MethodGet, b.path, read, b.list)
		h.api(http.MethodGet, b.path+"/{id}", read, b.show)
		h.api(http.MethodDelete, b.path+"/{id}", change, bodiless(b.delete))
		h.api(http.MethodGet, b.path+"/{id}/messages", read, b.browse)
		h.api(http.MethodDelete, b.path+"/{id}/messages", change, bodiless(b.purge))
		h.api(http.MethodPost, b.path+"/{id}/purge", change, bodiless(b.purge))
	}

	h.api(http.MethodGet, "/clients", read, listClients)
	h.api(http.MethodDelete, "/clients/{id}", change, bodiless(disconnect), "session")
	h.api(http.MethodPost, "/clients/{id}/disconnect", change, bodiless(disconnect), "session")

	h.anyTime(http.MethodGet, "/cluster", read, h.showCluster)
	h.api(http.MethodGet, "/links", read, h.listLinks)
	h.api(http.MethodGet, "/retained", read, listRetained)
	h.api(http.MethodDelete, "/retained", change, bodiless(clearRetained), "topic")
	h.api(http.MethodDelete, "/retained/{topic...}", change, bodiless(clearRetained))

	h.api(http.MethodGet, "/dead-letters", read, listDeadLetters)
	h.api(http.MethodPost, "/dead-letters/replay", change, replayDeadLetters)
	h.api(http.MethodPost, "/dead-letters/purge", change, purgeDeadLetters)
	h.api(http.MethodGet, "/dead-letters/{id}", read, showDeadLetter)

	h.api(http.MethodGet, "/pauses", read, listPauses)
	h.api(http.MethodPost, "/pause", change, pause)
	h.api(http.MethodPost, "/resume", change, resume)

	h.api(http.MethodPost, "/explain", read, h.explain)
	h.api(http.MethodPost, "/preview", read, h.preview)
	h.api(http.MethodPost, "/publish", change, h.publish)
	h.anyTime(http.MethodPost, "/reload", change, bodiless(h.reload))
	h.add(http.MethodGet, Prefix+"/store/export", change, h.exportStore) // it holds compaction up
	return h
}

func health(problem func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := problem(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // a client that has gone needs no answer
	}
}

// api adds a route that asks the engine and answers in JSON. One that changes something takes only
// the query parameters named here, since to ignore another could widen the change.
func (h *handler) api(method, path string, needs right, answer func(*call) (any, error), parameters ...string) {
	h.anyTime(method, path, needs, h.withEngine(answer), parameters...)
}

func (h *handler) withEngine(answer func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if err := h.findEngine(c); err != nil {
			return nil, err
		}
		return answer(c)
	}
}

// anyTime is like api, for a route that needs no engine.
func (h *handler) anyTime(method, path string, needs right, answer func(*call) (any, error), parameters ...string) {
	h.add(method, Prefix+path, needs, h.inJSON(needs, answer, parameters...))
}

func (h *handler) inJSON(needs right, answer func(*call) (any, error), parameters ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, err := h.newCall(w, r)
		if err == nil && needs == change {
			err = c.allowOnly(parameters)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		// A replay may take minutes. It ends with the request's context.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // if the socket is broken, its next use says so
		if reply, err := answer(c); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	}
}
