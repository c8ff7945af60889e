//go:build unix

package embedded

import "golang.org/x/sys/unix"

func diskFreeBytes(path string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the field types differ between systems
}
