package schemareg

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// A Definition says what some topics hold, who writes them and who reads them.
type Definition struct {
	// Name is 1 to 128 ASCII letters, digits and _.-, and starts with a letter or digit.
	Name string `json:"name"`
	// Pattern matches no topic that another definition's does.
	Pattern topicpath.Pattern `json:"pattern"`
	// Type is a full or short name. If empty, it is the pattern's last segment.
	Type string `json:"type"`
	// Producer is the id of a topic's only writer. In it, {Sensor} stands for the
	// topic's id after the kind Sensor, and {2} for its second id.
	Producer  string     `json:"producer"`
	Consumers []Consumer `json:"consumers,omitempty"`
	// TTL is that of a value whose envelope has none.
	TTL Duration `json:"ttl,omitempty"`
	// DedupWindow replaces the store's.
	DedupWindow Duration `json:"dedup_window,omitempty"`
	Description string   `json:"description,omitempty"`
	// State, if empty, is StateActive for a new definition, and else stays as it is.
	State State `json:"state"`
	// DeprecationWindow is how long it stays deprecated before it retires; 90 days if 0.
	DeprecationWindow Duration `json:"deprecation_window,omitempty"`

	// The registry sets these two when it deprecates the definition.
	DeprecatedAt time.Time `json:"deprecated_at,omitzero"`
	SunsetAt     time.Time `json:"sunset_at,omitzero"`
}

// A Consumer is a program that reads a definition's topics.
type Consumer struct {
	// ID is written as a producer's is. With authentication, it is the program's identity.
	ID string `json:"id"`
	// Majors are those of the type that it can read: at least one.
	Majors []int `json:"majors"`
}

func (d Definition) clone() Definition {
	d.Consumers = slices.Clone(d.Consumers)
	for i := range d.Consumers {
		d.Consumers[i].Majors = slices.Clone(d.Consumers[i].Majors)
	}
	return d
}

func (d Definition) typeName() string {
	pattern := d.Pattern.String()
	return cmp.Or(d.Type, pattern[strings.LastIndexByte(pattern, '.')+1:])
}

// consumer returns nil if there is none with that id.
func (d Definition) consumer(id string) *Consumer {
	if i := slices.IndexFunc(d.Consumers, func(c Consumer) bool { return c.ID == id }); i >= 0 {
		return &d.Consumers[i]
	}
	return nil
}

// A definition is one in a state.
type definition struct {
	Definition
	producer template
}

const (
	maxConsumers   = 1000
	maxMajors      = 100 // of one consumer
	maxDescription = 2000
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// normalize checks what takes no registry, and gives equal definitions one form.
func (d Definition) normalize() (Definition, error) {
	d = d.clone()
	d.Description, d.DeprecatedAt, d.SunsetAt = strings.TrimSpace(d.Description), time.Time{}, time.Time{}
	switch {
	case !validName.MatchString(d.Name):
		return d, errcode.InvalidRequest.Errorf("the name %s must be 1 to 128 ASCII letters, digits and _.-, and start with a letter or digit", errcode.Quote(d.Name))
	case !d.Pattern.IsValid():
		return d, errcode.InvalidRequest.Errorf("a definition needs a pattern, such as Site.*.Sensor.*.Reading")
	case len(d.Description) > maxDescription || !utf8.ValidString(d.Description) ||
		strings.ContainsFunc(d.Description, func(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }):
		return d, errcode.InvalidRequest.Errorf("the description must be text of at most %d bytes", maxDescription)
	}
	if d.Type = d.typeName(); d.Type == "*" || d.Type == ">" {
		return d, errcode.InvalidRequest.Errorf("the pattern %s ends in a wildcard, so the definition needs a type", d.Pattern)
	}
	_, err := parseTemplate(d.Producer, d.Pattern)
	return d, cmp.Or(err, d.State.check(), normalizeConsumers(d.Consumers), d.TTL.check("ttl", 100*year),
		d.DedupWindow.check("dedup_window", year), d.DeprecationWindow.check("deprecation_window", 100*year))
}

func normalizeConsumers(consumers []Consumer) error {
	if len(consumers) > maxConsumers {
		return errcode.TooLarge.Errorf("a definition can have %d consumers, not %d", maxConsumers, len(consumers))
	}
	slices.SortFunc(consumers, func(a, b Consumer) int { return strings.Compare(a.ID, b.ID) })
	for i := range consumers {
		c := &consumers[i]
		switch c.Majors = slices.Compact(slices.Sorted(slices.Values(c.Majors))); {
		case !isIdentity(c.ID):
			return errcode.InvalidRequest.Errorf("the consumer id %s must be short text on one line, with no space at either end", errcode.Quote(c.ID))
		case i > 0 && c.ID == consumers[i-1].ID:
			return errcode.InvalidRequest.Errorf("the consumer %s comes twice", errcode.Quote(c.ID))
		case len(c.Majors) == 0 || len(c.Majors) > maxMajors || c.Majors[0] < 1 || slices.Max(c.Majors) > maxNumber:
			return errcode.InvalidRequest.Errorf("the consumer %s needs the majors that it can read, 1 to %d numbers such as [1, 2]", errcode.Quote(c.ID), maxMajors)
		}
	}
	return nil
}

func isIdentity(id string) bool { return id != "" && avroenv.Producer{ID: id}.Validate() == nil }

// differences names the fields in which two normalized definitions differ.
func (d Definition) differences(e Definition) (fields []string) {
	for _, f := range []struct {
		name string
		same bool
	}{
		{"pattern", d.Pattern == e.Pattern},
		{"type", d.Type == e.Type},
		{"producer", d.Producer == e.Producer},
		{"consumers", slices.EqualFunc(d.Consumers, e.Consumers, func(a, b Consumer) bool { return a.ID == b.ID && slices.Equal(a.Majors, b.Majors) })},
		{"ttl", d.TTL == e.TTL},
		{"dedup_window", d.DedupWindow == e.DedupWindow},
		{"description", d.Description == e.Description},
		{"state", d.State == e.State},
		{"deprecation_window", d.DeprecationWindow == e.DeprecationWindow},
	} {
		if !f.same {
			fields = append(fields, f.name)
		}
	}
	return fields
}
