package watchcheck_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/watchcheck"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"

	"github.com/statestored/statestored/internal/testing/testkit"
)

func topic(id string) topicpath.Topic { return topicpath.MustParse("T." + id + ".X") }

// history returns a watch that saw events such as "put a 1", which is a kind, a topic and a
// revision. Revisions 1 and 2 were written before the watch synced. The value of revision 5 expired as revision 6.
func history(events string) *watchcheck.History {
	h := &watchcheck.History{
		Match: topicpath.MustParsePattern("T.*.X"),
		Final: map[topicpath.Topic]int64{topic("a"): 4},
		Writes: []watchcheck.Write{
			{Topic: topic("a"), Revision: 1, Payload: []byte("1")},
			{Topic: topic("b"), Revision: 2, Payload: []byte("2")},
			{Topic: topic("a"), Revision: 3, Payload: []byte("3"), Began: 100},
			{Topic: topic("a"), Revision: 4, Payload: []byte("4"), Began: 100},
			{Topic: topic("c"), Revision: 5, Payload: []byte("5"), Began: 100, HasTTL: true},
			{Topic: topic("b"), Revision: 8, Began: 100},
		},
	}
	for i, text := range strings.Split(events, ", ") {
		words := strings.Fields(text)
		e := watchcheck.Seen{At: int64(i + 1)}
		e.Kind = statestore.EventKind(words[0])
		if len(words) > 1 {
			e.Entry.Envelope.Topic = topic(words[1])
			e.Entry.Revision = testkit.Must(strconv.ParseInt(words[2], 10, 64))
		}
		switch words[0] {
		case "put":
			e.Entry.Envelope.Payload = []byte(words[len(words)-1])
		case "expire":
			e.Kind = statestore.EventDelete
			e.Expired = true
		case "unmatch":
			e.Kind = statestore.EventDelete
			e.Unmatched = true
		case "checkpoint":
			e.Cursor = "c"
		}
		h.Seen = append(h.Seen, e)
	}
	return h
}

func TestEachCheckerCatchesItsFault(t *testing.T) {
	const good = "put a 1, put b 2, synced, put a 3, put a 4, put c 5, expire c 6, delete b 8"
	for _, c := range []struct{ from, to, caught string }{
		{"", "", ""},
		{"put a 1, put b 2, synced", "put b 2, reset, put a 1, put b 2, synced, stale, synced", ""},
		{"synced", "checkpoint, synced", "phased"},
		{"put a 3", "put a 3 wrong", "faithful"},
		{"expire c 6", "expire c 6, expire c 7", "faithful"},
		{"delete b 8", "expire b 7, delete b 8", "faithful"},
		{"put a 4", "put a 4, put a 4", "ordered"},
		{"put a 3, ", "", "complete"},
		{"put c 5, expire c 6, ", "", "complete"},
		{"expire c 6, ", "", "convergent"},
	} {
		if caught := caughtBy(history(strings.Replace(good, c.from, c.to, 1))); caught != c.caught {
			t.Errorf("%q for %q: caught by %q, want %q", c.to, c.from, caught, c.caught)
		}
	}
}

// caughtBy returns the names of the checkers that find a fault, in order.
func caughtBy(h *watchcheck.History) string {
	var caught []string
	for name, check := range watchcheck.Checkers {
		if check(h) != nil {
			caught = append(caught, name)
		}
	}
	slices.Sort(caught)
	return strings.Join(caught, " ")
}

func TestEachCheckerCatchesItsFaultInAFilteredView(t *testing.T) {
	const good = "put a 1, synced, unmatch a 3, put c 5, expire c 6"
	for _, c := range []struct{ from, to, caught string }{
		{"", "", ""},
		{"unmatch a 3", "unmatch a 3, unmatch a 4", "faithful"},
		{"unmatch a 3", "unmatch a 3, stale, synced, delete b 8", "faithful"},
		{"unmatch a 3", "delete a 3", "faithful"},
		{"unmatch a 3", "put a 3, unmatch a 4", "faithful"},
		{"unmatch a 3", "unmatch a 4", "complete"},
		{", put c 5, expire c 6", "", "complete"},
		{"unmatch a 3, ", "", "complete convergent"},
		{"synced, unmatch a 3", "unmatch a 3, synced", "phased"},
	} {
		h := history(strings.Replace(good, c.from, c.to, 1))
		h.Passes = func(payload []byte) bool { return string(payload) == "1" || string(payload) == "5" }
		if caught := caughtBy(h); caught != c.caught {
			t.Errorf("%q for %q: caught by %q, want %q", c.to, c.from, caught, c.caught)
		}
	}
}
