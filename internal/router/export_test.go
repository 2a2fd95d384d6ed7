package router

// SetMaxTailBytes lets a test see a small tail go to disk.
func SetMaxTailBytes(n int64) (restore func()) {
	old := maxTailBytes
	maxTailBytes = n
	return func() { maxTailBytes = old }
}
