package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"pontoon/internal/backup"
	"pontoon/internal/journal/embedded"
)

// replaceBackup has write fill a file, which gets its name only once it is whole and on disk. It
// replaces an earlier backup, and nothing else. A pipe or a device is written to as it is.
func replaceBackup(name string, write func(io.Writer) error) error {
	switch info, err := os.Stat(name); {
	case name == "":
		return errors.New("the backup's name is empty")
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory; name the file to write, and the data directory with --data", name)
	case !info.Mode().IsRegular():
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	case info.Size() > 0 && !isBackup(name):
		return fmt.Errorf("%s exists and is not a backup; choose another name", name)
	default:
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+"-*.partial")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", name, cause.Err)
	} else if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error is the one to act on
		return err
	}
	return embedded.SyncFolder(filepath.Dir(name))
}

func isBackup(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	start := make([]byte, len(backup.Magic))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == backup.Magic
}
