package socket

import (
	"time"

	"pontoon/configs"
	"pontoon/internal/auth"
	"pontoon/internal/door"
	"pontoon/internal/transport"
)

// Settings are what a reload can change. Nothing that they point to may change while it is in use.
type Settings struct {
	Listener *configs.Listener
	Limits   *configs.Limits
	TLS      *transport.TLS // nil is none
	Logins   *auth.Logins
}

// Reload gives new connections other settings, and ends those whose login no longer holds. The others
// keep the limits that they began with. Calls must not overlap.
func (s *Server) Reload(settings Settings) (ended int) {
	s.warnOfFiles(&settings)
	s.settings.Store(&settings) // a login that is enrolled from here on is reviewed under them
	for _, c := range s.enrolled() {
		if refusal := s.review(c, c.login, &settings); refusal != nil && c.end(refusal) {
			ended++
		}
	}
	return ended
}

// EndAll tells every client that has logged in why it must go, after the answers to what it has sent.
func (s *Server) EndAll(cause *door.Refusal) {
	for _, c := range s.enrolled() {
		c.end(cause)
	}
}

func (s *Server) enrolled() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	enrolled := make([]*Conn, 0, len(s.conns))
	for c := range s.conns {
		if c.login != nil {
			enrolled = append(enrolled, c)
		}
	}
	return enrolled
}

// enrol puts a login where every later reload will find it, once it holds under any that it has missed.
func (s *Server) enrol(c *Conn, login *auth.Login, checked *Settings) error {
	for {
		s.mu.Lock()
		current := s.settings.Load()
		if current == checked {
			c.login = login
			s.mu.Unlock()
			return nil
		}
		s.mu.Unlock()
		if refusal := s.review(c, login, current); refusal != nil {
			return refusal
		}
		checked = current
	}
}

func (s *Server) review(c *Conn, login *auth.Login, settings *Settings) *door.Refusal {
	err := settings.TLS.Review(c.stream)
	if err == nil {
		err = settings.Logins.Review(*login, settings.Listener, s.loopback)
	}
	if err != nil {
		return door.Refuse(door.NotAuthorized, "%v", err)
	}
	return nil
}

func (s *Server) warnOfFiles(settings *Settings) {
	for _, warning := range settings.TLS.Warnings(time.Now()) {
		s.options.Log.Warn().Str("problem", warning).Msg("a TLS file is out of date")
	}
}
