package configs

import "fmt"

// Problem returns err in the form of Load's problems, for a fault that shows only when a key is used.
func (c *Config) Problem(key string, err error) error {
	return fmt.Errorf("%s: %w", key, err)
}
