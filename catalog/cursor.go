package catalog

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
)

// A position is a place in one source's results. The zero value is the start.
type position struct {
	// Cursor is the source's own, for the page that the place is on.
	Cursor string `json:"c,omitempty"`
	Skip   int    `json:"s,omitempty"`
	// Scan marks a place in a Bazaar's whole list rather than in its search.
	Scan bool `json:"a,omitempty"`
}

// then returns the start of the next page, or nil if there is none. A source
// may ignore cursors and give the same one again.
func (p position) then(cursor string) *position {
	if cursor == "" || cursor == p.Cursor || len(cursor) > MaxCursor {
		return nil
	}
	return &position{Cursor: cursor}
}

// A cursor holds all that paging needs, so that any process can go on from it.
type cursor struct {
	// Search ties it to one query and one set of sources.
	Search []byte `json:"q"`
	// PageSize is the first page's limit, which the registry's cursors embed.
	PageSize int `json:"n"`
	// Places has nil for a source that has no more.
	Places []*position `json:"p"`

	// shown are the URLs on earlier pages, oldest first.
	shown []mark
}

// A mark is four bytes of a URL's hash, and the source that showed it.
type mark [5]byte

func markOf(url string, source int) mark {
	sum := sha256.Sum256([]byte(url))
	return mark{sum[0], sum[1], sum[2], sum[3], byte(source)}
}

// shownElsewhere reports whether another source has shown this URL.
func (c *cursor) shownElsewhere(url string, source int) bool {
	m := markOf(url, source)
	return slices.ContainsFunc(c.shown, func(other mark) bool { return [4]byte(other[:]) == [4]byte(m[:]) && other != m })
}

// openCursor returns where a search stands, which with no cursor is its start.
func openCursor(q Query, sources []source) (*cursor, error) {
	identity := fmt.Sprintln(q.Text, q.Kinds, q.Network, q.IncludeUnverified, q.IncludeOutage)
	start := &cursor{PageSize: q.Limit}
	for _, s := range sources {
		identity, start.Places = identity+s.name()+"\n", append(start.Places, &position{})
	}
	sum := sha256.Sum256([]byte(identity))
	if start.Search = sum[:6]; q.Cursor == "" {
		return start, nil
	}

	c := new(cursor)
	head, tail, _ := strings.Cut(q.Cursor, ".")
	places, err := base64.RawURLEncoding.DecodeString(head)
	shown, tailErr := base64.RawURLEncoding.DecodeString(tail)
	if err != nil || tailErr != nil || len(tail) > MaxCursor || len(shown)%len(mark{}) != 0 || json.Unmarshal(places, c) != nil ||
		!slices.Equal(c.Search, start.Search) || len(c.Places) != len(sources) || c.PageSize < 1 || c.PageSize > MaxLimit ||
		slices.ContainsFunc(c.Places, func(p *position) bool { return p != nil && p.Skip < 0 }) {
		return nil, fault.Usage(InvalidCursor, "The cursor is not from this search. Repeat the query and filters that gave it, or start again without it.")
	}
	for m := range slices.Chunk(shown, len(mark{})) {
		c.shown = append(c.shown, mark(m))
	}
	return c, nil
}

// String forgets the oldest marks if there is no room for all.
func (c *cursor) String() string {
	places, _ := json.Marshal(c) // plain fields always encode
	head := base64.RawURLEncoding.EncodeToString(places) + "."
	room := base64.RawURLEncoding.DecodedLen(max(MaxCursor-len(head), 0)) / len(mark{})
	var shown []byte
	for _, m := range c.shown[max(len(c.shown)-room, 0):] {
		shown = append(shown, m[:]...)
	}
	return strings.TrimSuffix(head+base64.RawURLEncoding.EncodeToString(shown), ".")
}
