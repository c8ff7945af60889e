//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// lockUsersDirectory keeps two edits from losing one. The file cannot be locked, since it is replaced.
func lockUsersDirectory(path string) (unlock func(), err error) {
	directory, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(directory.Fd()), unix.LOCK_EX) // some network file systems have no such lock
	return func() { _, _ = directory.Sync(), directory.Close() }, nil
}

func keepOwner(file *os.File, old fs.FileInfo) error {
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		return file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return nil
}
