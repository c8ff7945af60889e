package bench

import (
	"fmt"
	"os"
)

// Memory is what a server had resident before its sessions were opened, and with all of them open.
type Memory struct {
	BeforeBytes int64 `json:"before_bytes"`
	AfterBytes  int64 `json:"after_bytes"`
	// PerConnectionBytes is too low, even negative, if the server had memory to reuse or return.
	PerConnectionBytes int64 `json:"per_connection_bytes"`
}

func residentBytes(pid int) (int64, error) {
	var virtualPages, residentPages int64
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err == nil {
		_, err = fmt.Sscan(string(text), &virtualPages, &residentPages)
	}
	if err != nil {
		return 0, fmt.Errorf("--pid needs Linux, and a process of this machine: %w", err)
	}
	return residentPages * int64(os.Getpagesize()), nil
}
