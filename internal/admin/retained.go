package admin

import (
	"cmp"

	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

func listRetained(c *call) (any, error) {
	filter := cmp.Or(c.query.Get("filter"), c.query.Get("topic"))
	if err := topic.CheckFilter(filter); filter != "" && err != nil {
		return nil, invalid("the filter %.100q is not valid: %v", filter, err)
	}
	return listMessages(c, func(page manage.Page) (manage.List[manage.Held], error) {
		return c.engine.Retained(c.ctx, filter, page)
	})
}

func clearRetained(c *call) (any, error) {
	name := cmp.Or(c.request.PathValue("topic"), c.query.Get("topic"))
	if name == "" {
		return nil, invalid("name the topic to clear, as in ?topic=plant/1/temp")
	} else if err := topic.CheckName(name); err != nil {
		return nil, invalid("the topic %.100q is not valid: %v", name, err)
	}
	err := c.engine.ClearRetained(c.ctx, name)
	c.audit("clear-retained", one(err), err).Str("topic", name).Msg(auditMessage)
	return Deleted{1}, err
}
