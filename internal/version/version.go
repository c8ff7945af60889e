// Package version says which build of Pontoon this is.
package version

// Number is the release. A build may set it with -ldflags "-X pontoon/internal/version.Number=…".
var Number = "0.1.0"
