package admin

import (
	"cmp"
	"encoding/base64"
	"strconv"

	"pontoon/internal/manage"
)

// pageSize has the default and the greatest number of items in a page.
type pageSize struct{ usual, most int }

var (
	itemPages    = pageSize{usual: 1000, most: 10_000}
	messagePages = pageSize{usual: 100, most: 1000}
)

// cursorEncoding lets a cursor go into a URL as it is, whatever the engine has put in it.
var cursorEncoding = base64.RawURLEncoding

func (c *call) page(size pageSize) (manage.Page, error) {
	cursor, err := cursorEncoding.DecodeString(cmp.Or(c.query.Get("cursor"), c.query.Get("after"), c.query.Get("next")))
	if err != nil {
		return manage.Page{}, invalid(`the cursor is not the "next" of a page`)
	}
	limit := size.usual
	if text := c.query.Get("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 {
			return manage.Page{}, invalid("the limit %.100q is not a number from 1 to %d", text, size.most)
		}
	}
	return manage.Page{Cursor: string(cursor), Limit: min(limit, size.most), Search: c.query.Get("search")}, nil
}

// list returns the page that the request asks for.
func list[T any](c *call, size pageSize, fetch func(manage.Page) (manage.List[T], error)) (manage.List[T], error) {
	page, err := c.page(size)
	if err != nil {
		return manage.List[T]{}, err
	}
	found, err := skipEmpty(c, page, fetch)
	if found.Items == nil {
		found.Items = []T{}
	}
	found.Next = cursorEncoding.EncodeToString([]byte(found.Next))
	return found, err
}

// skipEmpty goes on to a page with items, so that an empty one always means that there are no more.
func skipEmpty[T any](c *call, page manage.Page, fetch func(manage.Page) (manage.List[T], error)) (manage.List[T], error) {
	for {
		found, err := fetch(page)
		if err != nil || len(found.Items) > 0 || found.Next == "" {
			return found, err
		}
		if err := c.ctx.Err(); err != nil {
			return found, err
		}
		page.Cursor = found.Next
	}
}
