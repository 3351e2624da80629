package schemareg

import (
	"context"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

func (r subjectRegistry) SetLevel(
	ctx context.Context, subject string, level subjects.Level,
) (subjects.Settings, error) {
	return r.changeSettings(ctx, subject, func(tx *transaction) error {
		if err := tx.checkWritable(subject); err != nil {
			return err
		}
		return tx.setLevel(subject, level)
	})
}

func (r subjectRegistry) SetMode(
	ctx context.Context, subject string, mode subjects.Mode, force bool,
) (subjects.Settings, error) {
	return r.changeSettings(ctx, subject, func(tx *transaction) error {
		startsImport := mode == subjects.Import && tx.settingsOf(subject).Mode != subjects.Import
		if startsImport && !force {
			if err := tx.clearForImport(subject); err != nil {
				return err
			}
		}
		return tx.setMode(subject, mode)
	})
}

// changeSettings runs a change of a subject's settings, or of the global ones. It returns those from before.
func (r subjectRegistry) changeSettings(
	ctx context.Context, subject string, change changeFunc,
) (before subjects.Settings, err error) {
	if err := checkSubjectName(subject); err != nil && subject != subjects.Global {
		return subjects.Settings{}, err
	}
	_, err = r.registry.update(ctx, commit, func(tx *transaction) error {
		before = tx.settingsOf(subject)
		return change(tx)
	})
	return before, err
}

// clearForImport makes sure that a subject, or each subject, is empty. It removes soft-deleted versions.
func (tx *transaction) clearForImport(subject string) error {
	inScope := func(v subjectVersion) bool { return subject == subjects.Global || v.subject == subject }
	for _, v := range tx.findSubjectVersions(inScope) {
		if !v.deleted {
			return subjects.NotPermitted.Errorf(
				"the mode IMPORT is for empty subjects, but %s exists; set force=true to import beside it", v)
		}
		if err := tx.emitSubjectVersion(SubjectVersionRemoved, v); err != nil {
			return err
		}
	}
	return nil
}

// setLevel records a level, unless the subject has it already. An empty level removes the setting.
func (tx *transaction) setLevel(subject string, level subjects.Level) (err error) {
	if level != "" {
		level, err = subjects.ParseLevel(string(level))
	}
	if err != nil || tx.subjects[subject].level == level {
		return err
	}
	return tx.emit(Event{Kind: SubjectLevelSet, Subject: subject, Level: string(level)})
}

// setMode is setLevel for the mode.
func (tx *transaction) setMode(subject string, mode subjects.Mode) (err error) {
	if mode != "" {
		mode, err = subjects.ParseMode(string(mode))
	}
	if err != nil || tx.subjects[subject].mode == mode {
		return err
	}
	return tx.emit(Event{Kind: SubjectModeSet, Subject: subject, Mode: string(mode)})
}

// checkWritable refuses a change of a subject, or of the global level, in a read-only mode.
func (s *state) checkWritable(subject string) error {
	mode := s.settingsOf(subject).Mode
	switch {
	case mode != subjects.ReadOnly && mode != subjects.ReadOnlyOverride:
		return nil
	case subject == subjects.Global:
		return subjects.NotPermitted.Errorf("the registry is in the mode %s", mode)
	}
	return subjects.NotPermitted.Errorf("the subject %s is in the mode %s", errcode.Quote(subject), mode)
}
