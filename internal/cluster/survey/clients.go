package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/label"
	"pontoon/internal/manage"
)

// connectionPrefix starts the id that a member gives a connection. Among several, the member follows it.
const connectionPrefix = "connection."

// Clients implements manage.Engine. It lists one member after another.
func (s *Survey) Clients(page manage.Page) (list manage.List[manage.Client], err error) {
	ctx, cancel := s.quick()
	defer cancel()
	members, member, cursor := s.options.Map().Members(), 0, ""
	if page.Cursor != "" {
		number, rest, isCut := strings.Cut(page.Cursor, ":")
		if member, err = strconv.Atoi(number); err != nil || !isCut || member < 0 || member >= members {
			return list, errBadCursor(page.Cursor)
		}
		cursor = rest
	}
	s.flushFirst(ctx, page)
	for member < members && len(list.Items) < page.Limit {
		o := s.ask(ctx, member, request{Op: opClients, Page: manage.Page{Cursor: cursor, Limit: page.Limit - len(list.Items), Search: page.Search}})
		if o.err != nil {
			return manage.List[manage.Client]{}, o.err
		}
		for _, row := range o.Clients {
			row.Member = new(member)
			list.Items = append(list.Items, row)
		}
		if cursor = o.Next; cursor != "" {
			break
		}
		member++
	}
	if member < members {
		list.Next = strconv.Itoa(member) + ":" + cursor
	}
	return list, nil
}

// clients gives each connection its id in the cluster. The engine cannot search those, as it does not know them.
func (m Member) clients(q request) (reply, error) {
	search := q.Page.Search
	isInNoID := func(c rune) bool { return (c < '0' || c > '9') && !strings.ContainsRune(connectionPrefix, c) }
	if q.Members > 1 && !strings.ContainsFunc(search, isInNoID) {
		q.Page.Search = ""
	}
	found, err := m.Engine.Clients(q.Page)
	r := reply{Next: found.Next}
	for _, row := range found.Items {
		if number, isConnection := strings.CutPrefix(row.ID, connectionPrefix); isConnection && q.Members > 1 {
			row.ID = connectionPrefix + strconv.Itoa(q.Member) + "." + number
		}
		if search == q.Page.Search || slices.ContainsFunc([]string{row.ID, row.ClientID, row.User, row.Address}, func(text string) bool { return strings.Contains(text, search) }) {
			r.Clients = append(r.Clients, row)
		}
	}
	return r, err
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// Disconnect implements manage.Engine.
func (s *Survey) Disconnect(ctx context.Context, id string, endSession bool) (int, error) {
	places := s.options.Map()
	q := request{Op: opDisconnect, Name: id, EndSession: endSession}
	if rest, isConnection := strings.CutPrefix(id, connectionPrefix); isConnection && places.Members() > 1 {
		text, number, _ := strings.Cut(rest, ".")
		if isNumber(rest) { // A member would take it for one of its own, which the operator has never seen.
			return 0, fmt.Errorf("%w: there is no client %.200q; in a cluster, a connection's id is connection.MEMBER.NUMBER", manage.ErrNotFound, id)
		} else if member, err := strconv.Atoi(text); err == nil && isNumber(text) && isNumber(number) && member < places.Members() {
			own := q
			own.Name = connectionPrefix + number
			if o := s.ask(ctx, member, own); !errors.Is(o.err, manage.ErrNotFound) {
				return o.Count, o.err
			}
		}
	}
	// Its home ends what it has on other members, which must not be counted.
	home := places.OfClient(id, "")
	if !label.Session.Is(id) {
		o := s.ask(ctx, home, q)
		return o.Count, o.err
	}
	// The id of an absent session does not tell its home.
	outcomes := s.askAll(ctx, s.everyone(), q)
	return outcomes[home].Count, changeError(whereFound(outcomes))
}
