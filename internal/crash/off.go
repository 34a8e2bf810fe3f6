//go:build !crashpoints

package crash

// Point marks a place where a test build can be killed.
func Point(string) {}
