package bridge

// maxDescriptors returns zero, as Windows has no such limit.
func maxDescriptors() int64 { return 0 }
