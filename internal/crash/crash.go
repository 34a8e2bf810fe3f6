// Package crash names the places where a test may kill the process, to prove
// that what is on disk at that moment can be recovered from.
//
// In a build with the tag crashpoints, the process dies at the point that
// VAPI_CRASH_AT names: "name" for the first time it is reached, "name:n" for
// the nth. In any other build a point is nothing at all.
package crash
