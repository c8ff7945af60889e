package admin

import "pontoon/internal/manage"

// backlogs serves either the subscriptions or the queues.
type backlogs struct {
	path   string
	queues bool
}

// Purged is the reply to a purge.
type Purged struct {
	Purged int `json:"purged"`
}

// Deleted is the reply to the deletion of a subscription, a queue or a retained message.
type Deleted struct {
	Deleted int `json:"deleted"`
}

func (b backlogs) ref(c *call) manage.Ref {
	return manage.Ref{Queue: b.queues, ID: c.request.PathValue("id")}
}

func (b backlogs) noun() string {
	if b.queues {
		return "queue"
	}
	return "subscription"
}

func (b backlogs) list(c *call) (any, error) {
	if b.queues {
		return list(c, itemPages, c.engine.Queues)
	}
	return list(c, itemPages, c.engine.Subscriptions)
}

func (b backlogs) show(c *call) (any, error) { return c.engine.Subscription(b.ref(c)) }

func (b backlogs) browse(c *call) (any, error) {
	return listMessages(c, func(page manage.Page) (manage.List[manage.Held], error) {
		return c.engine.Browse(c.ctx, b.ref(c), page)
	})
}

func (b backlogs) purge(c *call) (any, error) {
	count, err := c.engine.Purge(c.ctx, b.ref(c))
	c.audit("purge-"+b.noun(), count, err).Str("id", b.ref(c).ID).Msg(auditMessage)
	return Purged{count}, err
}

func (b backlogs) delete(c *call) (any, error) {
	err := c.engine.Delete(c.ctx, b.ref(c))
	c.audit("delete-"+b.noun(), one(err), err).Str("id", b.ref(c).ID).Msg(auditMessage)
	return Deleted{1}, err
}
