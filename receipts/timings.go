package receipts

import (
	"math"
	"time"
)

// Percentiles are by nearest rank, and nil when nothing was timed.
type Percentiles struct {
	P50Ms *float64 `json:"p50Ms"`
	P95Ms *float64 `json:"p95Ms"`
}

// timings are durations in microseconds, up to 71 minutes.
type timings []uint32

// add leaves out a step that did not take place.
func (t *timings) add(d time.Duration) {
	if d > 0 {
		*t = append(*t, uint32(min(d.Microseconds(), math.MaxUint32)))
	}
}

func (t timings) percentiles() Percentiles {
	if len(t) == 0 {
		return Percentiles{}
	}
	at := func(percent int) *float64 { return new(float64(t.nth((percent*len(t)+99)/100)) / 1000) }
	return Percentiles{at(50), at(95)}
}

// nth returns the value at a rank, counted from 1. It finds it a byte at a
// time, by counting, which takes a small part of the time of a sort.
func (t timings) nth(rank int) (value uint32) {
	for shift := 24; shift >= 0; shift -= 8 {
		var counts [256]int
		for _, v := range t {
			if (v^value)>>shift < 256 {
				counts[byte(v>>shift)]++
			}
		}
		digit := 0
		for ; rank > counts[digit]; digit++ {
			rank -= counts[digit]
		}
		value |= uint32(digit) << shift
	}
	return value
}
