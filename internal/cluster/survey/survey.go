// Package survey makes the members of a cluster look like one engine to an operator. It keeps no state:
// each request is put to the members that it concerns, on a connection of its own, and their answers are merged.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"pontoon/internal/cluster/lease"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/journal"
	"pontoon/internal/manage"
)

const (
	// reachLimit is how long a member is looked for, which lets a request outlast a short hand-over.
	reachLimit, reachPause = 2 * time.Second, 50 * time.Millisecond
	// flushLimit is how long a request waits for what is on its way between members.
	flushLimit = time.Second
	// quickLimit bounds the methods that are given no context. None of them does long work.
	quickLimit = 30 * time.Second
)

var errStopping = errors.New("the gateway that was asked is stopping")

// Member is one that this node holds.
type Member struct {
	// Engine should also be a manage.Member.
	Engine manage.Engine
	// Links returns those that run on it. It may be nil.
	Links func() []manage.Link
}

// Options say how the members are found.
type Options struct {
	Node string
	Map  func() *placement.Map
	View func() lease.View
	// Local returns a member if this node holds it, and it is ready.
	Local func(member int) (Member, bool)
	// Dial returns a connection whose other end the member's holder gives to Serve. The context bounds only the dialling.
	Dial func(ctx context.Context, member int) (net.Conn, error)
}

// Survey is a manage.Engine for a whole cluster.
type Survey struct {
	options Options
	closed  context.Context
	close   context.CancelFunc
}

var _ manage.Engine = (*Survey)(nil)

// New returns a survey, which has no goroutines but those of the requests under way.
func New(options Options) *Survey {
	s := &Survey{options: options}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

// Close makes the requests under way fail, and all later ones.
func (s *Survey) Close() { s.close() }

// Snapshot implements manage.Engine. A cluster's journals are read from NATS, and not through a gateway.
func (s *Survey) Snapshot(context.Context, func(*journal.Snapshot) error) error {
	return fmt.Errorf("%w: a store on NATS is not exported through the admin port; run `pontoon store export` "+
		"with the gateway's configuration and without --admin, which reads it from NATS", manage.ErrInvalid)
}

func (s *Survey) quick() (context.Context, context.CancelFunc) {
	return context.WithTimeout(s.closed, quickLimit)
}

func (s *Survey) everyone() []int {
	members := make([]int, s.options.Map().Members())
	for i := range members {
		members[i] = i
	}
	return members
}

// An outcome is what came of asking a member. A change that fails midway has both a reply and an error.
type outcome struct {
	reply
	member int
	err    error
}

// ask puts a request to a member, wherever that is. An error that is not the caller's fault names the member.
func (s *Survey) ask(ctx context.Context, member int, q request) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	q.Member, q.Members = member, s.options.Map().Members()
	o := outcome{member: member}
	if local, conn, err := s.reach(ctx, member); err != nil {
		o.err = err
	} else if conn == nil {
		o.reply, o.err = local.answer(ctx, q)
	} else {
		o.reply, o.err = call(ctx, conn, q)
	}
	if o.err != nil && !isCallers(o.err) {
		where := "no node holds it"
		if holder, isHeld := s.options.View().Holder(member); isHeld {
			where = "on node " + holder.Name
		}
		o.err = fmt.Errorf("member %d (%s) is not available: %w", member, where, o.err)
	}
	return o
}

func isCallers(err error) bool {
	return errors.Is(err, manage.ErrNotFound) || errors.Is(err, manage.ErrInvalid)
}

// reach returns a member of this node, or else a connection to it.
func (s *Survey) reach(ctx context.Context, member int) (Member, net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	for s.closed.Err() == nil {
		if local, isLocal := s.options.Local(member); isLocal {
			return local, nil, nil
		}
		if conn, err := s.options.Dial(ctx, member); err == nil {
			return Member{}, conn, nil
		}
		select {
		case <-time.After(reachPause):
		case <-ctx.Done():
			return Member{}, nil, errors.New("it does not answer; see `pontoon status`, and try again shortly")
		}
	}
	return Member{}, nil, errStopping
}

// askEach asks members all at once, and returns their outcomes in the same order.
func (s *Survey) askEach(ctx context.Context, members []int, question func(member int) request) []outcome {
	outcomes := make([]outcome, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { outcomes[i] = s.ask(ctx, member, question(member)) })
	}
	asking.Wait()
	return outcomes
}

func (s *Survey) askAll(ctx context.Context, members []int, q request) []outcome {
	return s.askEach(ctx, members, func(int) request { return q })
}

// firstError prefers that of a member that is down, since any other may be a consequence.
func firstError(outcomes []outcome) (err error) {
	for _, o := range outcomes {
		if o.err != nil && !isCallers(o.err) {
			return o.err
		}
		err = cmp.Or(err, o.err)
	}
	return err
}

// changeError is firstError for a change, which the members that are up have made all the same.
func changeError(outcomes []outcome) error {
	err := firstError(outcomes)
	var failed []string
	for _, o := range outcomes {
		if o.err != nil && !errors.Is(o.err, manage.ErrNotFound) {
			failed = append(failed, strconv.Itoa(o.member))
		}
	}
	if len(failed) == 0 || len(failed) == len(outcomes) {
		return err
	}
	return fmt.Errorf("%w. The request was carried out on the other members, so repeat it for member %s", err, strings.Join(failed, " and "))
}

// flush lets an operator see what has just been acknowledged. If a member is slow or down, the request goes on without.
func (s *Survey) flush(ctx context.Context) {
	if members := s.everyone(); len(members) > 1 {
		ctx, cancel := context.WithTimeout(ctx, flushLimit)
		defer cancel()
		s.askAll(ctx, members, request{Op: opFlush})
	}
}

// flushFirst is flush for the first page of a list.
func (s *Survey) flushFirst(ctx context.Context, page manage.Page) {
	if page.Cursor == "" {
		s.flush(ctx)
	}
}

func errBadCursor(cursor string) error {
	return fmt.Errorf("%w: %.100q is not a cursor of this list", manage.ErrInvalid, cursor)
}
