package schemareg

import (
	"context"

	"github.com/statestored/statestored/internal/subjects"
)

// ForeignSubjects are the subjects of another registry that has Confluent's API, for [Registry.ImportSubjects].
type ForeignSubjects struct {
	// Versions may be in any order. They may refer to each other, and to versions that the registry has.
	Versions []ForeignVersion `json:"versions,omitempty"`
	// Levels has compatibility levels, such as "BACKWARD", by subject. The key "" is for the global level.
	// A level is set only where none is set yet.
	Levels map[string]string `json:"levels,omitempty"`
	// DryRun makes the import answer as it otherwise would, and store nothing.
	DryRun bool `json:"-"`
}

// A ForeignVersion is one version of a subject, with the number and the id that the other registry gave it.
type ForeignVersion struct {
	Subject    string             `json:"subject"`
	Version    int                `json:"version"`
	ID         int                `json:"id"`
	Schema     string             `json:"schema"`
	References []ForeignReference `json:"references,omitempty"`
	// Deleted says that the version is soft-deleted.
	Deleted bool `json:"deleted,omitempty"`
}

// A ForeignReference says that a schema uses the type Name, which a version of another subject defines.
type ForeignReference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// A ForeignReport says what [Registry.ImportSubjects] did, or would do.
type ForeignReport struct {
	// Subjects is how many subjects the import had.
	Subjects int `json:"subjects"`
	// Added counts the versions that were new, and Known those that the registry already had.
	Added int `json:"added"`
	Known int `json:"known"`
	// IDOnly lists the versions that got their id, but are no version of a type.
	IDOnly []IDOnlyVersion `json:"id_only,omitempty"`
}

// An IDOnlyVersion is an imported version whose schema cannot be a type, such as "string", or that the rules
// for types refuse. Clients can fetch the schema by its id, but no value can be stored with it.
type IDOnlyVersion struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	Reason  string `json:"reason"`
}

// ImportSubjects copies another registry's subjects with their versions and ids, whatever their levels say.
// It stores all or nothing, and is safe to repeat. An id or a version that means something else here
// is [ErrVersionConflict].
func (r *Registry) ImportSubjects(ctx context.Context, foreign ForeignSubjects) (ForeignReport, error) {
	report, err := r.Subjects().Import(ctx, foreign.batch(), foreign.DryRun)
	public := ForeignReport{Subjects: report.Subjects, Added: report.Added, Known: report.Known}
	for _, v := range report.IDOnly {
		public.IDOnly = append(public.IDOnly, IDOnlyVersion(v))
	}
	return public, err
}

func (f *ForeignSubjects) batch() subjects.Batch {
	batch := subjects.Batch{Levels: map[string]subjects.Level{}}
	for subject, level := range f.Levels {
		batch.Levels[subject] = subjects.Level(level)
	}
	for _, v := range f.Versions {
		draft := subjects.Draft{Text: v.Schema, ID: v.ID, Version: v.Version}
		for _, ref := range v.References {
			draft.References = append(draft.References, subjects.Reference(ref))
		}
		imported := subjects.ImportedVersion{Subject: v.Subject, Draft: draft, Deleted: v.Deleted}
		batch.Versions = append(batch.Versions, imported)
	}
	return batch
}
