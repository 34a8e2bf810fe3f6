package store

import "os"

// release unlocks and closes f.
func release(f *os.File) { _ = f.Close() }
