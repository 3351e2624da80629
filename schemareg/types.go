package schemareg

import (
	"cmp"
	"context"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
)

// A Compatibility has two uses. As a type's policy it is [Full] or [Backward], and says what
// a new minor must satisfy. In a [Publication] it is any of the four values, and says how
// that version relates to the earlier ones.
type Compatibility string

const (
	// Full means that a minor and all earlier minors can read each other's values.
	Full Compatibility = "full"
	// Backward means that a minor can read the values of all earlier minors.
	Backward Compatibility = "backward"
	// Initial marks the first version of a type.
	Initial Compatibility = "initial"
	// Breaking marks the first version of each further major.
	Breaking Compatibility = "breaking"
)

func (c Compatibility) isPolicy() bool { return c == Full || c == Backward }

// A Publication describes one registered version. [Registry.Version] returns its schema.
type Publication struct {
	// Type is the full name without any _vN, such as fleet.Reading.
	Type string `json:"type"`
	// Name is the full name as the schema has it, such as fleet.Reading_v1.
	Name        string                  `json:"name"`
	Version     Version                 `json:"version"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	// ID is the version's [Schema.ID].
	ID int `json:"id,omitempty"`
	// Compatibility says how the version relates to the earlier ones.
	Compatibility Compatibility `json:"compatibility"`
	PublishedAt   time.Time     `json:"published_at"`
	// Status, StatusChangedAt and WaitingFor come from the version's [Major], except that
	// StatusChangedAt is never before PublishedAt.
	Status          Status    `json:"status"`
	StatusChangedAt time.Time `json:"status_changed_at"`
	WaitingFor      []string  `json:"waiting_for,omitempty"`
}

// A Type describes all the schemas that share a name, apart from any _vN suffix.
type Type struct {
	// Name is the full name without any _vN, such as fleet.Reading.
	Name string `json:"type"`
	// Attribute is the last segment of the topics that hold this type without a definition.
	// It is the type's short name, or empty if a type in another namespace had that first.
	Attribute string `json:"attribute,omitempty"`
	Config
	// Majors are in order, lowest first.
	Majors []Major `json:"majors"`
	// Versions are in order, lowest first.
	Versions []Publication `json:"versions"`
}

// A Config holds a type's settings. [Registry.Configure] leaves the setting of a zero field
// as it is.
type Config struct {
	// Compatibility is the type's policy: [Full], which is the default, or [Backward].
	Compatibility Compatibility `json:"compatibility,omitempty"`
	// DefaultMajor is the major in which a JSON write is stored if it names no version.
	// It starts as the major that was registered first.
	DefaultMajor int `json:"default_major,omitempty"`
}

// overriddenBy returns c with the fields that are set in change.
func (c Config) overriddenBy(change Config) Config {
	return Config{
		Compatibility: cmp.Or(change.Compatibility, c.Compatibility),
		DefaultMajor:  cmp.Or(change.DefaultMajor, c.DefaultMajor),
	}
}

// checkPolicy accepts a Compatibility that is a policy, or is not set.
func (c Config) checkPolicy() error {
	if c.Compatibility != "" && !c.Compatibility.isPolicy() {
		return errcode.InvalidRequest.Errorf(
			`compatibility must be "full" or "backward", not %s`, errcode.Quote(string(c.Compatibility)))
	}
	return nil
}

// Types returns every type, in order of full name.
func (r *Registry) Types(ctx context.Context) ([]Type, error) {
	return queryLatest(ctx, r, func(s *state) ([]Type, error) {
		types := make([]Type, 0, len(s.types))
		for _, name := range sortedKeys(s.types) {
			types = append(types, s.describeType(s.types[name]))
		}
		return types, nil
	})
}

// Type returns the type with a full or short name, or [ErrTypeNotFound].
func (r *Registry) Type(ctx context.Context, name string) (Type, error) {
	return queryLatest(ctx, r, func(s *state) (Type, error) {
		t, err := s.typeNamed(name)
		if err != nil {
			return Type{}, err
		}
		return s.describeType(t), nil
	})
}

// Configure changes the settings of the type with a full or short name, and returns the
// type. A new policy applies only to later versions. A default major must already exist.
func (r *Registry) Configure(ctx context.Context, name string, config Config) (changed Type, err error) {
	if err := config.checkPolicy(); err != nil {
		return Type{}, err
	}
	_, err = r.update(ctx, commit, func(tx *transaction) error {
		t, err := tx.typeNamed(name)
		if err != nil {
			return err
		}
		if err := tx.checkAndConfigure(t, config); err != nil {
			return err
		}
		changed = tx.describeType(tx.types[t.name])
		return nil
	})
	return changed, err
}

// checkAndConfigure is configure for settings from a user, whose default major may not exist.
func (tx *transaction) checkAndConfigure(t typeState, change Config) error {
	if change.DefaultMajor != 0 && !t.hasMajor(change.DefaultMajor) {
		return errcode.InvalidRequest.Errorf(
			"default_major cannot be %d: %s has only %s", change.DefaultMajor, t.name, t.versionList())
	}
	return tx.configure(t.name, change)
}

// configure records the settings that are set in change, unless the type already has them.
func (tx *transaction) configure(typ string, change Config) error {
	config := tx.types[typ].config
	if config.overriddenBy(change) == config {
		return nil
	}
	return tx.emit(Event{
		Kind:          TypeConfigured,
		Type:          typ,
		Compatibility: change.Compatibility,
		DefaultMajor:  change.DefaultMajor,
	})
}

func (s *state) describeType(t typeState) Type {
	described := Type{Name: t.name, Attribute: t.attribute, Config: t.settings()}
	for _, major := range sortedKeys(t.majors) {
		described.Majors = append(described.Majors, s.describeMajor(t.name, major))
	}
	for _, v := range t.versions {
		described.Versions = append(described.Versions, s.withMajorStatus(v.publication()))
	}
	return described
}

// publication describes a version without its major's status. That status can still change
// at the end of a transaction, so withMajorStatus adds it afterwards.
func (v publishedVersion) publication() Publication {
	return Publication{
		Type:          v.typ,
		Name:          v.Name(),
		Version:       v.version,
		Fingerprint:   v.Fingerprint(),
		ID:            v.ID(),
		Compatibility: v.compatibility,
		PublishedAt:   v.publishedAt,
	}
}

// withMajorStatus returns p with the fields that come from its major.
func (s *state) withMajorStatus(p Publication) Publication {
	major := s.describeMajor(p.Type, p.Version.Major)
	p.Status = major.Status
	p.WaitingFor = major.WaitingFor
	p.StatusChangedAt = major.StatusChangedAt
	if p.StatusChangedAt.Before(p.PublishedAt) {
		p.StatusChangedAt = p.PublishedAt
	}
	return p
}
