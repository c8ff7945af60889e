package admintest

import (
	"context"

	"pontoon/configs"
	"pontoon/internal/manage"
)

// Pause implements manage.Engine.
func (e *Engine) Pause(_ context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return what, e.record("Pause %s %v", destination, what.Words())
}

// Resume implements manage.Engine.
func (e *Engine) Resume(_ context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return 0, e.record("Resume %s %v", destination, what.Words())
}

// Pauses implements manage.Engine.
func (e *Engine) Pauses() ([]manage.Pause, error) { return e.Paused, e.record("Pauses") }
