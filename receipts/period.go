package receipts

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
)

// CodeInvalidPeriod is a date or period that cannot be read in just one way.
const CodeInvalidPeriod fault.Code = "invalid_period"

const day = 24 * time.Hour

// Dates is a period as a person gives it: by Range, by Month, or by one or both
// of Since and Until. The zero value is all time.
type Dates struct {
	// Range rolls back from now: 24h, 7d, 30d or the like.
	Range string
	// Month is a calendar month in UTC.
	Month string
	// Since and Until are days or months in UTC, both included, or else times.
	Since, Until string
}

// A Period runs from Since up to, and not including, Until. Either may be zero.
type Period struct {
	Since, Until time.Time
	// Name is the range, the month as 2006-01, "custom" or "all".
	Name string
}

// Period reads d as of now.
func (d Dates) Period(now time.Time) (Period, error) {
	now = now.UTC()
	bounded := d.Since != "" || d.Until != ""
	switch {
	case (d.Range != "" && (bounded || d.Month != "")) || (d.Month != "" && bounded):
		return Period{}, badPeriod("Give the period in one way: a range, a month, or since and until.")
	case d.Range != "":
		name := strings.ToLower(strings.Join(strings.Fields(d.Range), ""))
		if back, ok := parseSpan(name); ok {
			return Period{Since: now.Add(-back), Name: name}, nil
		} else if name != "all" {
			return Period{}, badPeriod("The range must be a number of hours or days, such as 24h, 7d or 30d, or all.")
		}
	case d.Month != "":
		text := tidyDate(d.Month)
		if text == "this" || text == "last" {
			text += " month"
		}
		first, ok := parseMonth(text, now)
		if !ok {
			return Period{}, badPeriod("That is not a month. Write it as %s, %s, this or last.", now.Format("2006-01"), now.Format("Jan 2006"))
		}
		return Period{first, first.AddDate(0, 1, 0), first.Format("2006-01")}, nil
	case bounded:
		since, _, sinceErr := parseDate("since", d.Since, now)
		_, until, untilErr := parseDate("until", d.Until, now)
		err := cmp.Or(sinceErr, untilErr)
		if err == nil && d.Until != "" && !since.Before(until) {
			err = badPeriod("The period is empty: since must come before until.")
		}
		return Period{since, until, "custom"}, err
	}
	return Period{Name: "all"}, nil
}

// Holds reports whether t is in the period.
func (p Period) Holds(t time.Time) bool {
	return !t.Before(p.Since) && (p.Until.IsZero() || t.Before(p.Until))
}

// Bounds gives the period's ends in ISO 8601, or "" for one that is open.
func (p Period) Bounds() (since, until string) {
	if !p.Since.IsZero() {
		since = clock.ISO(p.Since)
	}
	if !p.Until.IsZero() {
		until = clock.ISO(p.Until)
	}
	return since, until
}

// String gives the period in words, with its time zone.
func (p Period) String() string {
	from, to := moment(p.Since, 0), moment(p.Until, -day)
	switch {
	case p.Since.IsZero() && p.Until.IsZero():
		return "all time"
	case p.Name == p.Since.Format("2006-01"):
		return p.Since.Format("January 2006 (UTC)")
	case p.Until.IsZero():
		return "since " + from + " UTC"
	case p.Since.IsZero():
		return "through " + to + " UTC"
	case from == to:
		return from + " UTC"
	}
	return from + " through " + to + " UTC"
}

// moment writes a midnight as a day, which shift picks.
func moment(t time.Time, shift time.Duration) string {
	if t.Equal(t.Truncate(day)) {
		return clock.Day(t.Add(shift))
	}
	return t.UTC().Format("2006-01-02 15:04")
}

// parseDate returns where a day or month starts and ends. For a time, both are it.
func parseDate(field, typed string, now time.Time) (start, end time.Time, err error) {
	if typed == "" {
		return start, end, nil
	}
	if t, ok := parseTime(typed); ok {
		return t, t, nil
	}
	text := tidyDate(typed)
	if back, ok := parseSpan(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", "")); ok {
		return now.Add(-back), now.Add(-back), nil
	}
	if first, ok := parseMonth(text, now); ok {
		return first, first.AddDate(0, 1, 0), nil
	}
	dayFirst, isDayFirst := parseAs(text, "2 1 2006")
	monthFirst, isMonthFirst := parseAs(text, "1 2 2006")
	start, ok := parseAs(text, "2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 1 2006", "1 2 2006")
	switch {
	case text == "today":
		start = now.Truncate(day)
	case text == "yesterday":
		start = now.Truncate(day).Add(-day)
	case isDayFirst && isMonthFirst && !dayFirst.Equal(monthFirst):
		err = badPeriod("The %s date could be %s or %s. Write it as %s or %s.", field,
			dayFirst.Format("2 January"), monthFirst.Format("2 January"), clock.Day(dayFirst), clock.Day(monthFirst))
	case !ok:
		err = badPeriod("The %s date is not a day of the calendar with its full year. Write it as %s, %s, %s or yesterday.", field,
			clock.Day(now), now.Format("2 Jan 2006"), now.Format("2006-01-02T15:04Z"))
	}
	return start, start.Add(day), err
}

// parseTime reads a day and a time of day, in UTC unless it has an offset.
func parseTime(typed string) (time.Time, bool) {
	text := strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(typed)), "UTC")
	text = strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	for _, zone := range []string{"", "Z07:00", "Z0700"} {
		if t, ok := parseAs(text, "2006-1-2T15:04"+zone, "2006-1-2T15:04:05"+zone); ok {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}

// parseMonth returns a month's first day. A name alone is the latest such month.
func parseMonth(text string, now time.Time) (time.Time, bool) {
	this := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	switch named, isName := parseAs(text+" 2000", "Jan 2006", "January 2006"); {
	case text == "this month":
		return this, true
	case text == "last month":
		return this.AddDate(0, -1, 0), true
	case isName:
		return this.AddDate(0, -int(now.Month()+12-named.Month())%12, 0), true
	}
	return parseAs(text, "2006 1", "1 2006", "Jan 2006", "January 2006")
}

// parseSpan reads hours, days or weeks, up to about fifty years of them.
func parseSpan(text string) (time.Duration, bool) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := map[string]time.Duration{
		"h": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}[strings.TrimSuffix(text[len(digits):], "s")]
	n, err := strconv.ParseUint(digits, 10, 32)
	return time.Duration(n) * unit, err == nil && n > 0 && unit > 0 && time.Duration(n) <= 50*365*day/unit
}

// tidyDate leaves one space between the parts of a date, whatever parted them.
func tidyDate(typed string) string {
	parts := strings.FieldsFunc(strings.ToLower(typed), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Dash, r) || strings.ContainsRune("/.,", r)
	})
	for i, part := range parts {
		number := strings.TrimRightFunc(part, unicode.IsLetter)
		switch suffix := part[len(number):]; {
		case part == "sept":
			parts[i] = "sep"
		case suffix == "st" || suffix == "nd" || suffix == "rd" || suffix == "th":
			parts[i] = number
		}
	}
	return strings.Join(parts, " ")
}

func parseAs(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 1970 {
			return t, true
		}
	}
	return time.Time{}, false
}

func badPeriod(format string, args ...any) error {
	return fault.Usage(CodeInvalidPeriod, format, args...)
}
