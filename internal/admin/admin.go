// Package admin serves the HTTP port for operators.
package admin

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
)

const (
	requestTimeout = 10 * time.Second
	maxHeaderBytes = 16 << 10
)

// Server is a running admin port.
type Server struct {
	http *http.Server
	done chan struct{}
}

// Serve answers on a listener, which it then owns. notReady returns why the gateway is not ready.
func Serve(listener net.Listener, notReady func() error, logger zerolog.Logger) *Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, nil) })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answer(w, notReady()) })
	s := &Server{done: make(chan struct{}), http: &http.Server{
		Handler:        routes,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(logger, "", 0),
	}}
	go func() {
		defer close(s.done)
		logger.Debug().AnErr("reason", s.http.Serve(listener)).Msg("the admin port closed")
	}()
	return s
}

func answer(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // a client that has gone needs no answer
}

// Close stops the server and waits for it.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}
