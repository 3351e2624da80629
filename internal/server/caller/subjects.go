package caller

import (
	"context"

	"github.com/statestored/statestored/internal/subjects"
)

// readSubjects runs a query on the caller's subjects, if the caller has a permission.
func readSubjects[T any](
	ctx context.Context, c *Caller, permission Permission, query func(subjects.Registry) (T, error),
) (T, error) {
	store, err := c.forReading(ctx, permission)
	if err != nil {
		var zero T
		return zero, err
	}
	return query(c.gateway.access.subjectsOf(store, c.credential))
}

// changeSubjects is readSubjects for a call that may change something.
func changeSubjects[T any](
	ctx context.Context, c *Caller, permission Permission, change func(subjects.Registry) (T, error),
) (T, error) {
	c.wrote = true
	return readSubjects(ctx, c, permission, change)
}

// IdentifiedSchema is [subjects.Registry.SchemaByID]. It needs [FetchSchemas].
func (c *Caller) IdentifiedSchema(ctx context.Context, id int) (subjects.Schema, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) (subjects.Schema, error) {
		return r.SchemaByID(ctx, id)
	})
}

// SubjectNames is [subjects.Registry.Names]. It needs [ReadRegistry].
func (c *Caller) SubjectNames(ctx context.Context, filter subjects.Filter) ([]string, error) {
	return readSubjects(ctx, c, ReadRegistry, func(r subjects.Registry) ([]string, error) {
		return r.Names(ctx, filter)
	})
}

// SubjectVersions is [subjects.Registry.Versions]. It needs [FetchSchemas].
func (c *Caller) SubjectVersions(
	ctx context.Context, subject string, filter subjects.Filter,
) ([]subjects.Version, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) ([]subjects.Version, error) {
		return r.Versions(ctx, subject, filter)
	})
}

// SubjectVersion is [subjects.Registry.Version]. It needs [FetchSchemas].
func (c *Caller) SubjectVersion(
	ctx context.Context, subject string, number int, filter subjects.Filter,
) (subjects.Version, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) (subjects.Version, error) {
		return r.Version(ctx, subject, number, filter)
	})
}

// UsesOfID is [subjects.Registry.Uses]. It needs [FetchSchemas].
func (c *Caller) UsesOfID(ctx context.Context, id int, filter subjects.Filter) ([]subjects.Version, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) ([]subjects.Version, error) {
		return r.Uses(ctx, id, filter)
	})
}

// ReferencedBy is [subjects.Registry.ReferencedBy]. It needs [ReadRegistry].
func (c *Caller) ReferencedBy(ctx context.Context, subject string, number int) ([]int, error) {
	return readSubjects(ctx, c, ReadRegistry, func(r subjects.Registry) ([]int, error) {
		return r.ReferencedBy(ctx, subject, number)
	})
}

// LookupInSubject is [subjects.Registry.Lookup]. It needs [FetchSchemas].
func (c *Caller) LookupInSubject(
	ctx context.Context, subject string, draft subjects.Draft, filter subjects.Filter,
) (subjects.Version, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) (subjects.Version, error) {
		return r.Lookup(ctx, subject, draft, filter)
	})
}

// RegisterInSubject is [subjects.Registry.Register], and logs the version that it adds.
//
// A new version needs [ChangeRegistry]. A caller without that permission still gets the answer for a schema
// that the subject has, because serializers register their schemas as they start.
func (c *Caller) RegisterInSubject(
	ctx context.Context, subject string, draft subjects.Draft,
) (subjects.Version, error) {
	return changeSubjects(ctx, c, RegisterKnownSchemas, func(r subjects.Registry) (subjects.Version, error) {
		if c.has(ChangeRegistry) {
			version, added, err := r.Register(ctx, subject, draft)
			if added {
				c.gateway.log.Info("schema registered", "subject", subject, "version", version.Number, "id", version.ID)
			}
			return version, err
		}
		version, err := r.Lookup(ctx, subject, draft, subjects.Live)
		if err == nil || isServerFault(err) {
			return version, err
		}
		return version, c.credential.refuse("register a schema that the subject does not have", ChangeRegistry.needs)
	})
}

// TestInSubject is [subjects.Registry.Test]. It needs [ReadRegistry].
func (c *Caller) TestInSubject(
	ctx context.Context, subject string, number int, draft subjects.Draft,
) (messages []string, err error) {
	return readSubjects(ctx, c, ReadRegistry, func(r subjects.Registry) ([]string, error) {
		return r.Test(ctx, subject, number, draft)
	})
}

// DeleteSubject is [subjects.Registry.DeleteSubject]. It needs [ChangeRegistry].
func (c *Caller) DeleteSubject(ctx context.Context, subject string, permanent bool) ([]int, error) {
	return changeSubjects(ctx, c, ChangeRegistry, func(r subjects.Registry) ([]int, error) {
		return r.DeleteSubject(ctx, subject, permanent)
	})
}

// DeleteSubjectVersion is [subjects.Registry.DeleteVersion]. It needs [ChangeRegistry].
func (c *Caller) DeleteSubjectVersion(ctx context.Context, subject string, number int, permanent bool) (int, error) {
	return changeSubjects(ctx, c, ChangeRegistry, func(r subjects.Registry) (int, error) {
		return r.DeleteVersion(ctx, subject, number, permanent)
	})
}

// SubjectSettings is [subjects.Registry.Settings]. It needs [FetchSchemas].
func (c *Caller) SubjectSettings(ctx context.Context, subject string) (subjects.Settings, error) {
	return readSubjects(ctx, c, FetchSchemas, func(r subjects.Registry) (subjects.Settings, error) {
		return r.Settings(ctx, subject)
	})
}

// SetSubjectLevel is [subjects.Registry.SetLevel]. It needs [ChangeRegistry].
//
// A caller with only [FetchSchemas] may ask for the level that is in force already, and nothing is stored.
// The client of KafkaJS does that each time it registers in a subject that has no level of its own.
func (c *Caller) SetSubjectLevel(
	ctx context.Context, subject string, level subjects.Level,
) (before subjects.Settings, err error) {
	if c.authenticated && !c.has(ChangeRegistry) {
		settings, err := c.SubjectSettings(ctx, subject)
		if isServerFault(err) || (err == nil && settings.Level == level) {
			return settings, err
		}
	}
	return changeSubjects(ctx, c, ChangeRegistry, func(r subjects.Registry) (subjects.Settings, error) {
		return r.SetLevel(ctx, subject, level)
	})
}

// SetSubjectMode is [subjects.Registry.SetMode]. It needs [ChangeRegistry].
func (c *Caller) SetSubjectMode(
	ctx context.Context, subject string, mode subjects.Mode, force bool,
) (before subjects.Settings, err error) {
	return changeSubjects(ctx, c, ChangeRegistry, func(r subjects.Registry) (subjects.Settings, error) {
		return r.SetMode(ctx, subject, mode, force)
	})
}

// ImportSubjects is [subjects.Registry.Import]. It needs [ProposeChange].
func (c *Caller) ImportSubjects(ctx context.Context, batch subjects.Batch, check bool) (subjects.Report, error) {
	return changeSubjects(ctx, c, ProposeChange(check), func(r subjects.Registry) (subjects.Report, error) {
		return r.Import(ctx, batch, check)
	})
}
