package admin

import (
	"errors"

	"pontoon/internal/label"
	"pontoon/internal/manage"
)

// listLinks answers in one page, as the configuration has them all.
func (h *handler) listLinks(c *call) (any, error) {
	page := manage.List[manage.Link]{Items: []manage.Link{}}
	if h.Links == nil {
		return page, nil
	}
	for _, link := range h.Links() {
		link.Subscription = label.Link.ID(link.Name)
		backlog, err := c.engine.Subscription(manage.Ref{ID: link.Subscription})
		if err != nil && !errors.Is(err, manage.ErrNotFound) { // a reload is removing it
			return nil, err
		}
		link.Backlog, link.InFlight = backlog.Buffered, backlog.InFlight
		page.Items = append(page.Items, link)
	}
	return page, nil
}
