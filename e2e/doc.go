// Package e2e drives the built binary from outside, with real clients.
package e2e
