package confluent

import (
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// A levelBody is a compatibility level as it is sent. Confluent's registry reports a level as compatibilityLevel,
// and echoes a change as compatibility. hamba's client reads only the latter, so a report has both.
type levelBody struct {
	Reported subjects.Level `json:"compatibilityLevel,omitempty"`
	Echoed   subjects.Level `json:"compatibility"`
}

type modeBody struct {
	Mode subjects.Mode `json:"mode"`
}

// wantsOwnSetting reports whether the request asks for what was set for one subject, and not for what is in force.
func (r *request) wantsOwnSetting() bool { return r.subject != subjects.Global && !r.orGlobal }

func getLevel(r *request) (any, error) {
	settings, err := r.caller.SubjectSettings(r.Context(), r.subject)
	if err != nil {
		return nil, err
	}
	level := settings.Level
	if r.wantsOwnSetting() {
		level = settings.OwnLevel
	}
	if level == "" {
		return nil, levelNotSet.errorf("the subject %s has no compatibility level of its own", errcode.Quote(r.subject))
	}
	return levelBody{Reported: level, Echoed: level}, nil
}

func setLevel(r *request) (any, error) {
	text, err := r.readSetting("compatibility", "compatibilityLevel")
	if err != nil {
		return nil, err
	}
	level, err := subjects.ParseLevel(text)
	if err != nil {
		return nil, err
	}
	_, err = r.caller.SetSubjectLevel(r.Context(), r.subject, level)
	return levelBody{Echoed: level}, err
}

// deleteLevel answers with the level from before.
func deleteLevel(r *request) (any, error) {
	before, err := r.caller.SetSubjectLevel(r.Context(), r.subject, "")
	if err != nil {
		return nil, err
	}
	if before.OwnLevel == "" && r.subject != subjects.Global {
		return nil, subjects.SubjectNotFound.Errorf(
			"the subject %s has no compatibility level of its own", errcode.Quote(r.subject))
	}
	return levelBody{Reported: before.Level, Echoed: before.Level}, nil
}

func getMode(r *request) (any, error) {
	settings, err := r.caller.SubjectSettings(r.Context(), r.subject)
	if err != nil {
		return nil, err
	}
	mode := settings.Mode
	if r.wantsOwnSetting() {
		mode = settings.OwnMode
	}
	if mode == "" {
		return nil, modeNotSet.errorf("the subject %s has no mode of its own", errcode.Quote(r.subject))
	}
	return modeBody{mode}, nil
}

func setMode(r *request) (any, error) {
	text, err := r.readSetting("mode")
	if err != nil {
		return nil, err
	}
	mode, err := subjects.ParseMode(text)
	if err != nil {
		return nil, err
	}
	_, err = r.caller.SetSubjectMode(r.Context(), r.subject, mode, r.force)
	return modeBody{mode}, err
}

// deleteMode answers with the mode from before.
func deleteMode(r *request) (any, error) {
	before, err := r.caller.SetSubjectMode(r.Context(), r.subject, "", false)
	switch {
	case err != nil:
		return nil, err
	case r.subject == subjects.Global:
		return modeBody{before.Mode}, nil
	case before.OwnMode == "":
		return nil, subjects.SubjectNotFound.Errorf("the subject %s has no mode of its own", errcode.Quote(r.subject))
	}
	return modeBody{before.OwnMode}, nil
}
