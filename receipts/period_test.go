package receipts

import (
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/fault"
)

// lateInMarch is already 1 April in its own zone.
var lateInMarch = time.Date(2027, 4, 1, 0, 30, 0, 0, time.FixedZone("", 2*3600))

func TestDatesAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for want, typed := range map[string][]Dates{
		"all time":                   {{}, {Range: "all"}},
		"since 2027-03-24 22:30 UTC": {{Range: "7d"}, {Range: " 7 Days"}, {Range: "1w"}, {Range: "168h"}, {Since: "7 days ago"}},
		"March 2027 (UTC)":           {{Month: "this"}, {Month: "march"}, {Month: "2027-3"}, {Month: "03/2027"}, {Month: "Mar. 2027"}},
		"February 2027 (UTC)":        {{Month: "last"}, {Month: "Last month"}, {Month: "FEB"}, {Month: "2027–02"}},
		"September 2026 (UTC)":       {{Month: "sept"}, {Month: "September, 2026"}},
		"August 2026 (UTC)":          {{Month: "august"}},
		"since 2027-01-31 UTC": {
			{Since: "2027-01-31"}, {Since: " 2027/1/31\r"}, {Since: "20270131"}, {Since: "31 Jan 2027"}, {Since: "January 31st, 2027"},
			{Since: "31.01.2027"}, {Since: "1/31/2027"}, {Since: "31-jan-2027"}, {Since: "2027-01-31T00:00:00.000Z"},
			{Since: "2027-01-31 02:00 +02:00"}, {Since: "2027-01-31 00:00 utc"}, {Since: "2027-01-30T19:00:00-0500"},
		},
		"since 2027-03-03 UTC":              {{Since: "03/03/2027"}},
		"through 2027-02-28 UTC":            {{Until: "2027-02-28"}, {Until: "2027-02"}, {Until: "2027-03-01T00:00Z"}},
		"2027-03-30 UTC":                    {{Since: "yesterday", Until: "yesterday"}},
		"2027-01-01 through 2027-03-31 UTC": {{Since: "jan", Until: "today"}},
	} {
		for _, d := range typed {
			if p, err := d.Period(lateInMarch); err != nil || p.String() != want {
				t.Errorf("%+v is %q (%v), want %q", d, p, err, want)
			}
		}
	}
}

func TestAPeriodThatIsUnclearIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, typed := range map[string][]Dates{
		"could be 1 February or 2 January": {{Since: "01/02/2027"}, {Until: "1.2.2027"}},
		"with its full year":               {{Since: "01/02/27"}, {Since: "2027-02-30"}, {Until: "31 Jan"}, {Since: "2027"}, {Since: " "}, {Until: "0001-01-01"}},
		"not a month":                      {{Month: "2027-13"}, {Month: "01/27"}, {Month: "3"}, {Month: "2027-01-05"}},
		"hours or days":                    {{Range: "1m"}, {Range: "30"}, {Range: "0d"}, {Range: "-7d"}, {Range: "4000000000d"}},
		"in one way":                       {{Range: "7d", Month: "jan"}, {Month: "jan", Until: "today"}, {Range: "7d", Since: "today"}},
		"is empty":                         {{Since: "today", Until: "yesterday"}},
	} {
		for _, d := range typed {
			if _, err := d.Period(lateInMarch); !fault.Is(err, CodeInvalidPeriod) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%+v: got %v, want %q", d, err, cause)
			}
		}
	}
}
