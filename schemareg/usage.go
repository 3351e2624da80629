package schemareg

import (
	"context"
	"strings"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
)

// A Usage says how many stored values are of a type now.
type Usage struct {
	Type   string `json:"type"`
	Values int64  `json:"values"`
	// Fingerprints has each of the type's, oldest first.
	Fingerprints []FingerprintUsage `json:"fingerprints"`
}

// A FingerprintUsage counts the values that one schema wrote.
type FingerprintUsage struct {
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	Version     Version                 `json:"version"` // the earliest that has it
	Status      Status                  `json:"status"`
	Values      int64                   `json:"values"`
}

// Usage counts a type's values, from counters that each write keeps. A store's
// List finds them, by type or by fingerprint.
func (r *Registry) Usage(ctx context.Context, typ string) (Usage, error) {
	counts, err := r.holdings.Count(ctx) // first, so that the state knows every fingerprint
	if err != nil {
		return Usage{}, err
	}
	return fresh(ctx, r, func(s *state) (Usage, error) {
		t, err := s.typeNamed(typ)
		usage := Usage{Type: t.name}
		for _, v := range s.distinct(t.versions) {
			values := counts[v.Fingerprint().String()]
			usage.Values += values
			usage.Fingerprints = append(usage.Fingerprints, FingerprintUsage{v.Fingerprint(), v.version, t.majors[v.version.Major].status, values})
		}
		return usage, err
	})
}

// distinct returns the earliest version of each fingerprint.
func (s *state) distinct(versions []version) (earliest []version) {
	for _, v := range versions {
		if s.byFingerprint[v.Fingerprint()] == v.Schema {
			earliest = append(earliest, v)
		}
	}
	return earliest
}

func (r *Registry) checkUnused(ctx context.Context, s *state, typ string, major int) error {
	counts, err := r.holdings.Count(ctx)
	var values int64
	for _, v := range s.distinct(s.types[typ].minors(major)) {
		values += counts[v.Fingerprint().String()]
	}
	if values > 0 {
		name := joinName(typ, major)
		return errcode.InUse.Errorf("%s is the version of %d stored values; list them with /v1/state?type=%[1]s and rewrite or delete them, or use force", name, values)
	}
	return err
}

// checkTypesKept refuses definitions, added or removed, that would leave a stored
// value in a topic of another type. It reads only where such a value can be.
func (r *Registry) checkTypesKept(ctx context.Context, s *state, added, removed []*definition) error {
	if len(added)+len(removed) == 0 {
		return nil
	}
	counts, err := r.holdings.Count(ctx)
	if err != nil {
		return err
	}
	typeOf := map[string]string{}
	for fp, schema := range s.byFingerprint {
		if counts[fp.String()] > 0 {
			typeOf[fp.String()] = schema.typ
		}
	}
	check := func(def *definition, ofItsType bool) error {
		var tags []string
		for tag, typ := range typeOf {
			if (typ == def.Type) == ofItsType {
				tags = append(tags, tag)
			}
		}
		if tags == nil {
			return nil
		}
		for held, err := range r.holdings.Find(ctx, def.Pattern, tags) {
			if err != nil {
				return err
			}
			if t, _ := s.typeOf(held.Topic, s.definitionOf(held.Topic)); t.name != typeOf[held.Tag] {
				return errcode.TypeMismatch.Errorf("the definition %s cannot change the type of topics that hold a %s; list them with /v1/state?type=%[2]s&match=%s, and delete them first",
					def.Name, typeOf[held.Tag], def.Pattern)
			}
		}
		return nil
	}
	for _, def := range added {
		if err := check(def, false); err != nil {
			return err
		}
	}
	for _, def := range removed {
		if attribute := s.types[def.Type].attribute; attribute == "" || !strings.HasSuffix(def.Pattern.String(), "."+attribute) {
			if err := check(def, true); err != nil {
				return err
			}
		}
	}
	return nil
}
