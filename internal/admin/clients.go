package admin

import "strconv"

// Disconnected is the reply to a disconnection. It counts the connections that were ended.
type Disconnected struct {
	Disconnected int `json:"disconnected"`
}

func listClients(c *call) (any, error) { return list(c, itemPages, c.engine.Clients) }

func disconnect(c *call) (_ any, err error) {
	var endSession bool
	if c.query.Has("session") {
		if endSession, err = strconv.ParseBool(c.query.Get("session")); err != nil {
			return nil, invalid("session must be true or false, not %.100q", c.query.Get("session"))
		}
	}
	id := c.request.PathValue("id")
	count, err := c.engine.Disconnect(c.ctx, id, endSession)
	c.audit("disconnect-client", count, err).Str("id", id).Bool("session", endSession).Msg(auditMessage)
	return Disconnected{count}, err
}
