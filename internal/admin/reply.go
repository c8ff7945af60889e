package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"pontoon/internal/manage"
)

// Error is the body of every reply of the API that is not a 200.
type Error struct {
	Status int    `json:"-"`
	Text   string `json:"error"`
	// Problems are those of a configuration that is invalid. Text has them too.
	Problems []string `json:"problems,omitempty"`
}

func (e *Error) Error() string { return e.Text }

func fail(status int, format string, args ...any) error {
	return &Error{Status: status, Text: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return fail(http.StatusBadRequest, format, args...) }

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	var problems []string
	if own, ok := errors.AsType[*Error](err); ok {
		status, problems = own.Status, own.Problems
	} else if errors.Is(err, manage.ErrNotFound) {
		status = http.StatusNotFound
	} else if errors.Is(err, manage.ErrInvalid) {
		status = http.StatusBadRequest
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="pontoon"`)
	}
	writeJSON(w, status, Error{Text: err.Error(), Problems: problems})
}

func writeJSON(w http.ResponseWriter, status int, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		writeError(w, fail(http.StatusInternalServerError, "the reply cannot be written as JSON: %v", err))
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // if the socket is broken, its next use says so
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has gone needs no answer
}
