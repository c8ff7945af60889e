package configs

// List is a list in Listener, Admin or Auth. Those hold it by a pointer, so that == compiles for them.
// It finds two lists equal only if both are nil or they are the same one.
type List[T any] []T

// Items returns the list, which is empty for nil.
func (l *List[T]) Items() []T {
	if l == nil {
		return nil
	}
	return *l
}
