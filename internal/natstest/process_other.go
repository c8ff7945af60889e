//go:build !linux

package natstest

import "syscall"

func orphanGuard() *syscall.SysProcAttr { return nil }
