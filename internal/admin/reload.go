package admin

import (
	"errors"
	"net/http"
	"strings"
)

// ErrNotRunning is why a gateway that is starting or stopping does not reload.
var ErrNotRunning = errors.New("the gateway is starting or stopping, and cannot reload now")

// Reloaded is the reply to a reload, which is in force by then.
type Reloaded struct {
	Reloaded bool `json:"reloaded"`
	// RestartRequired names the keys that have changed, but keep their old values until a restart.
	RestartRequired []string `json:"restart_required"`
}

func (h *handler) reload(c *call) (any, error) {
	if h.Reload == nil {
		return nil, fail(http.StatusConflict, "this gateway was not started from files, so it has none to read again")
	}
	reply, err := h.Reload(operatorLog(h.Log, c.request))
	if err != nil && !errors.Is(err, ErrNotRunning) {
		problems := strings.Split(err.Error(), "\n")
		return nil, &Error{Status: http.StatusBadRequest, Text: "nothing was reloaded: " + strings.Join(problems, "; "), Problems: problems}
	}
	if reply.RestartRequired == nil {
		reply.RestartRequired = []string{}
	}
	return reply, err
}
