//go:build !unix

package main

import (
	"io/fs"
	"os"
)

// Here a directory cannot be locked, and a file takes its permissions from its directory.

func lockUsersDirectory(string) (unlock func(), err error) { return func() {}, nil }

func keepOwner(*os.File, fs.FileInfo) error { return nil }
