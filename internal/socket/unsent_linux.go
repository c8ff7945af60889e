package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// LimitUnsent bounds what the kernel queues for each of a listener's clients that does not read,
// which is otherwise megabytes. Bytes in flight are not limited, so a long fast path stays full.
// It goes below any other layer, such as TLS.
func LimitUnsent(listener *net.TCPListener) net.Listener { return unsentLimiter{listener} }

type unsentLimiter struct{ *net.TCPListener }

func (l unsentLimiter) Accept() (net.Conn, error) {
	socket, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	if raw, err := socket.SyscallConn(); err == nil {
		// A kernel that lacks the option only uses more memory.
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
		})
	}
	return socket, nil
}
