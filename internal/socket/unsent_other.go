//go:build !linux

package socket

import "net"

// LimitUnsent does nothing: only Linux charges a container for its sockets.
func LimitUnsent(listener *net.TCPListener) net.Listener { return listener }
