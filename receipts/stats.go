package receipts

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
)

// topCount is how many services each ranking holds.
const topCount = 10

// Stats add up a period of the ledger.
type Stats struct {
	// Range is the period's name. Since is inclusive and Until exclusive.
	Range       string `json:"range"`
	Since       string `json:"since,omitempty"`
	Until       string `json:"until,omitempty"`
	GeneratedAt string `json:"generatedAt"`

	Totals      Totals            `json:"totals"`
	Outcomes    map[Outcome]Share `json:"outcomes"`
	Latency     Latency           `json:"latency"`
	TopServices TopServices       `json:"topServices"`
	// Days are the UTC days on which money moved or was signed for, in order.
	Days []Day `json:"days"`
	// Groups are the totals split as was asked, the largest first.
	Groups []Group `json:"groups,omitempty"`
}

// Totals are for the whole period.
type Totals struct {
	Sums
	// SentUSD is the part of the spending that was transfers, not purchases.
	SentUSD chain.USD `json:"sentUsd"`
	// Calls counts every outcome. A transfer is not a call.
	Calls          int `json:"calls"`
	UniqueAPIs     int `json:"uniqueApis"`
	PolicyDeclines int `json:"policyDeclines"`
}

// A Share is how many of the calls ended in one way.
type Share struct {
	Count int     `json:"count"`
	Rate  float64 `json:"rate"`
}

// Latency is how long answered calls took, in all and by phase.
type Latency struct {
	Total  Percentiles            `json:"total"`
	Phases map[string]Percentiles `json:"phases"`
}

// TopServices rank the APIs that were called.
type TopServices struct {
	BySpend []Service `json:"bySpend"`
	ByCalls []Service `json:"byCalls"`
}

// A Service is one API's part in the totals.
type Service struct {
	Name         string    `json:"name"`
	ResourceURL  string    `json:"resourceUrl"`
	ProviderHost string    `json:"providerHost,omitempty"`
	SpendUSD     chain.USD `json:"spendUsd"`
	Calls        int       `json:"calls"`
}

// A Day is one UTC day's part in the totals.
type Day struct {
	Day string `json:"day"`
	Sums
}

// A StatsQuery says what to add up.
type StatsQuery struct {
	Book
	Period Period
	By     []Dimension
	// Unsigned counts the calls that signed nothing, and so left no entry.
	Unsigned map[Outcome]int
}

func newCounter(q StatsQuery) counter {
	c := counter{StatsQuery: q, outcomes: map[Outcome]*Share{}, services: map[string]*Service{}, groups: groups{}, days: []Day{}}
	for _, outcome := range []Outcome{OutcomePaid, OutcomeUnknown, OutcomeRejected, OutcomeFailed, OutcomeDeclined, OutcomeSignedIn} {
		c.outcomes[outcome] = &Share{Count: q.Unsigned[outcome]}
		c.totals.Calls += q.Unsigned[outcome]
	}
	return c
}

// Stats adds up the entries that q selects.
func (l *Ledger) Stats(q StatsQuery) (Stats, error) {
	c := newCounter(q)
	for s, err := range l.Summaries(q.Period) {
		if err != nil {
			return Stats{}, err
		}
		if account, ok := q.Names[s.Payer]; ok {
			c.add(account, s)
		}
	}
	return c.stats(l.now()), nil
}

// A counter takes summaries in order of time.
type counter struct {
	StatsQuery
	totals   Totals
	outcomes map[Outcome]*Share
	services map[string]*Service
	groups   groups
	days     []Day
	dayEnds  time.Time
	took     timings
	phases   [4]timings
}

func (c *counter) add(account string, s *Summary) {
	sums := c.Sums(s)
	if sums != (Sums{}) {
		c.totals.add(sums)
		if !s.Time.Before(c.dayEnds) {
			c.days, c.dayEnds = append(c.days, Day{Day: clock.Day(s.Time)}), s.Time.Truncate(day).Add(day)
		}
		c.days[len(c.days)-1].add(sums)
		if len(c.By) > 0 {
			c.groups.add(c.By, account, s, sums)
		}
	}
	if s.Kind == Transfer {
		c.totals.SentUSD += sums.SpendUSD
		return
	}

	c.totals.Calls++
	if share := c.outcomes[s.Outcome]; share != nil {
		share.Count++
	}
	service := c.services[s.Service]
	if service == nil {
		service = &Service{ResourceURL: strings.Clone(s.Service)}
		c.services[service.ResourceURL] = service
	}
	if s.Name != "" && s.Name != service.Name {
		service.Name = strings.Clone(s.Name)
	}
	service.SpendUSD += sums.SpendUSD
	service.Calls++

	var took time.Duration
	for i, phase := range s.Phases {
		c.phases[i].add(phase)
		took += phase
	}
	if answered := s.Phases[3] > 0; answered {
		c.took.add(took)
	}
}

func (c *counter) stats(now time.Time) Stats {
	s := Stats{
		Range: c.Period.Name, GeneratedAt: clock.ISO(now), Totals: c.totals,
		Outcomes: map[Outcome]Share{}, Days: c.days, Groups: c.groups.sorted(),
		Latency: Latency{c.took.percentiles(), map[string]Percentiles{"settle": {}}}, // a seller settles within the request
		TopServices: TopServices{
			BySpend: c.top(func(s *Service) (int64, int64) { return int64(s.SpendUSD), int64(s.Calls) }),
			ByCalls: c.top(func(s *Service) (int64, int64) { return int64(s.Calls), int64(s.SpendUSD) }),
		},
	}
	s.Since, s.Until = c.Period.Bounds()
	s.Totals.UniqueAPIs, s.Totals.PolicyDeclines = len(c.services), c.Unsigned[OutcomeDeclined]
	for outcome, share := range c.outcomes {
		s.Outcomes[outcome] = Share{share.Count, math.Round(1e6*float64(share.Count)/float64(max(s.Totals.Calls, 1))) / 1e6}
	}
	for i, name := range []string{"discover", "quote", "sign", "request"} {
		s.Latency.Phases[name] = c.phases[i].percentiles()
	}
	return s
}

// top ranks the services by one measure, then the other, then name and URL.
func (c *counter) top(measures func(*Service) (first, second int64)) []Service {
	byMeasure := func(a, b *Service) int {
		a1, a2 := measures(a)
		b1, b2 := measures(b)
		return cmp.Or(cmp.Compare(b1, a1), cmp.Compare(b2, a2))
	}
	top := make([]Service, 0, topCount+1)
	for _, s := range c.services {
		if len(top) == topCount && byMeasure(s, &top[topCount-1]) > 0 {
			continue
		}
		s.ProviderHost = hostOf(s.ResourceURL)
		s.Name = cmp.Or(s.Name, s.ProviderHost)
		i := sort.Search(len(top), func(i int) bool {
			return cmp.Or(byMeasure(s, &top[i]), cmp.Compare(s.Name, top[i].Name), cmp.Compare(s.ResourceURL, top[i].ResourceURL)) < 0
		})
		top = slices.Insert(top, i, *s)[:min(len(top)+1, topCount)]
	}
	return top
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return ""
}
