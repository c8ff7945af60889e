package admin

import "pontoon/internal/manage"

// listLinks answers in one page, as the configuration has them all.
func (h *handler) listLinks(c *call) (any, error) {
	page := manage.List[manage.Link]{Items: []manage.Link{}}
	if h.Links == nil {
		return page, nil
	}
	for _, link := range h.Links() {
		if link.Subscription == "" { // in a cluster, its member has filled that in unless it is down
			var err error
			if link, err = link.WithBacklog(c.engine); err != nil {
				return nil, err
			}
		}
		page.Items = append(page.Items, link)
	}
	return page, nil
}
