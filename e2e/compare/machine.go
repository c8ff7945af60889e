//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"

	"golang.org/x/sys/unix"
)

var (
	cpuModel    = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)
	fileSystems = map[uint32]string{unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "XFS", unix.BTRFS_SUPER_MAGIC: "Btrfs",
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", unix.TMPFS_MAGIC: "tmpfs"}
)

// describeMachine names the processor, and the file system of dir.
func describeMachine(dir string) (string, error) {
	model := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // the architecture will do
	if found := cpuModel.FindSubmatch(info); found != nil {
		model = string(found[1])
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return "", err
	}
	system, known := fileSystems[uint32(stat.Type)]
	if !known {
		system = fmt.Sprintf("a file system of type %#x", stat.Type)
	} else if system == "tmpfs" {
		log.Printf("WARNING: %s is in memory, where fsync costs nothing. Give -dir a place on a disk", dir)
	}
	return fmt.Sprintf("%d cores (%s) and %s", runtime.NumCPU(), model, system), nil
}
