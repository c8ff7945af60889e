package routing

import "pontoon/internal/manage"

// Manager returns the operator's view of the engine, or nil if it has none.
func (e *Engine) Manager() manage.Engine { return nil }
