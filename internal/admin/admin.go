// Package admin serves the HTTP port for operators: the health checks, the metrics, the console, and a JSON API over an engine.
package admin

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/logging"
	"pontoon/internal/manage"
)

const (
	// transferTimeout bounds the reading of a request and the writing of a reply, but not the work between.
	transferTimeout = 10 * time.Second
	maxHeaderBytes  = 16 << 10
	// farewellTime is what the requests under way get for their last words when the port closes.
	farewellTime = 250 * time.Millisecond
)

var errStopping = errors.New("the gateway is stopping")

// Options say what an admin port serves, and to whom.
type Options struct {
	// NotReady returns why the gateway is not ready.
	NotReady func() error
	// Engine is asked for each request, and returns nil while there is none.
	Engine func() manage.Engine
	// Reload reads the configuration again, and writes its audit line to the log that it is given. An
	// error is the configuration's fault, unless it is ErrNotRunning. Nil is a gateway that cannot reload.
	Reload func(operator zerolog.Logger) (Reloaded, error)
	// Door takes test publishes.
	Door door.Engine
	// Config returns the one in force. Nil is an empty one.
	Config func() *configs.Config
	// Links returns those that run. It may be nil.
	Links func() []manage.Link
	// Cluster describes the nodes and members, and Glance is for the overview. Both are nil for a lone gateway.
	Cluster func(context.Context) (manage.Cluster, error)
	Glance  func(context.Context) manage.Glance
	// Metrics serves /metrics. Nil is none.
	Metrics http.Handler
	Access  Access
	Log     zerolog.Logger
}

// Server is a running admin port.
type Server struct {
	http    *http.Server
	handler *handler
	cancel  context.CancelCauseFunc
	done    chan struct{}
	// serving is read-locked by each request, so that Close can wait for them.
	serving sync.RWMutex
}

// Serve answers on a listener, which it then owns.
func Serve(listener net.Listener, options Options) *Server {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &Server{handler: newHandler(options), cancel: cancel, done: make(chan struct{})}
	clients := new(crowd)
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.serving.RLock()
			defer s.serving.RUnlock()
			if ctx.Err() != nil {
				panic(http.ErrAbortHandler) // to return would answer 200
			}
			s.handler.ServeHTTP(w, clients.watch(r))
		}),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ConnContext:    withConn,
		ConnState:      clients.track,
		ReadTimeout:    transferTimeout,
		WriteTimeout:   transferTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(complaints{logging.Sampled(options.Log)}, "", 0),
	}
	go func() {
		defer close(s.done)
		options.Log.Debug().AnErr("reason", s.http.Serve(securedListener{listener, &s.handler.access})).Msg("the admin port closed")
	}()
	return s
}

// SetAccess changes the tokens for the next request, and the certificates for the next connection.
func (s *Server) SetAccess(access Access) { s.handler.access.Store(&access) }

// Close stops the server, cancels its requests and waits for them.
func (s *Server) Close() error {
	s.cancel(errStopping)
	parting, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = s.http.Shutdown(parting) // those that have not finished by then are cut off
	err := s.http.Close()
	s.serving.Lock()
	defer s.serving.Unlock()
	<-s.done
	return err
}
