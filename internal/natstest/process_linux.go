package natstest

import "syscall"

// orphanGuard ends a server with the test, even one that has timed out.
func orphanGuard() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
