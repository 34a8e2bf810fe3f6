// Package clock tells the time by which caps reset and guards end, writes it
// the one way that results show it, and waits.
package clock

import "time"

// Now returns the current time in UTC.
func Now() time.Time { return time.Now().Add(offset()).UTC() }

// ISO formats t as ISO 8601 in UTC with milliseconds.
func ISO(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Day names the UTC day of t.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
