package httpapi

import "github.com/statestored/statestored/internal/subjects"

// maxSubjectsBody is the limit of an import of subjects, in bytes.
const maxSubjectsBody = 32 << 20

// importSubjects serves POST /v1/subjects/import.
func importSubjects(r *request) error {
	dryRun, err := r.dryRun()
	if err != nil {
		return err
	}
	batch, err := readJSON[subjects.Batch](r, maxSubjectsBody)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.ImportSubjects(r.Context(), batch, dryRun))
}
