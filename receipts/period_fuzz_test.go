package receipts

import (
	"testing"
	"time"
)

// A period runs forwards, and the bounds that it shows select it again.
func FuzzPeriod(f *testing.F) {
	for _, seed := range []string{"24h", "last", "jan", "2027-01", "2027-01-31", "31 Jan 2027", "2027-01-31T10:00:00+02:00", "01/02/2027"} {
		f.Add(seed, "2027-02-01")
	}
	now := time.Date(2027, 3, 31, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, d := range []Dates{{Range: a}, {Month: a}, {Since: a}, {Until: a}, {Since: a, Until: b}} {
			p, err := d.Period(now)
			if err != nil {
				continue
			}
			if !p.Until.IsZero() && p.Since.After(p.Until) {
				t.Fatalf("%+v runs backwards: %v", d, p)
			}
			var shown Dates
			shown.Since, shown.Until = p.Bounds()
			again, err := shown.Period(now)
			if p.Until.Year() < 9999 && (err != nil || p.Since.Sub(again.Since).Abs() >= time.Millisecond || p.Until.Sub(again.Until).Abs() >= time.Millisecond) {
				t.Fatalf("%+v is shown as %+v, which is read as %v: %v", d, shown, again, err)
			}
		}
	})
}
