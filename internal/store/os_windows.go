package store

import "os"

// Windows lets nobody resize or replace a file that is mapped, so there the
// lock is given up only by closing the file, after each transaction.

func unlock(*os.File) bool       { return false }
func relock(*os.File, bool) bool { return false }

// prefetch is not needed, as Windows reads ahead in a mapped file.
func prefetch([]byte) {}
