package schemareg

import (
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file has what a definition says about the history of its topics.

// The limits of Definition.History and Definition.HistoryFor.
const (
	maxHistory    = 10_000
	maxHistoryFor = 100 * year
)

func (d Definition) checkHistory() error {
	if d.History < 0 || d.History > maxHistory {
		return errcode.InvalidRequest.Errorf("history must be a count of changes from 1 to %d, not %d", maxHistory, d.History)
	}
	return d.HistoryFor.check("history_for", maxHistoryFor)
}

// parseHistory reads the setting history in a folder's YAML.
func (d *Definition) parseHistory(text string) error {
	count, ok := parseNumber(text)
	if !ok {
		return errcode.InvalidRequest.Errorf(
			"%s is no count of changes, such as 100; a duration belongs in history_for", errcode.Quote(text))
	}
	d.History = count
	return nil
}

func (d *Definition) historyLimits() storage.HistoryLimits {
	return storage.HistoryLimits{Changes: d.History, Age: time.Duration(d.HistoryFor)}
}

// keepsLessHistoryThan reports whether d would remove changes that old keeps.
func (d *Definition) keepsLessHistoryThan(old *Definition) bool {
	if !old.historyLimits().KeepsAny() {
		return false
	}
	hasLowerCount := d.History > 0 && (old.History == 0 || d.History < old.History)
	hasLowerAge := d.HistoryFor > 0 && (old.HistoryFor == 0 || d.HistoryFor < old.HistoryFor)
	return hasLowerCount || hasLowerAge || !d.historyLimits().KeepsAny()
}

func (snap snapshot) HistoryLimits(topic topicpath.Topic) storage.HistoryLimits {
	if def := snap.state.definitionOf(topic); def != nil {
		return def.historyLimits()
	}
	return storage.HistoryLimits{}
}

func (snap snapshot) LastHistoryChange() int64 {
	events := snap.state.events
	for i := len(events) - 1; i >= 0; i-- {
		if events[i].changesHistoryLimits() {
			return events[i].Sequence
		}
	}
	return 0
}

// changesHistoryLimits reports whether an event may have given other limits to a topic that has a history.
func (e *Event) changesHistoryLimits() bool {
	if slices.Contains(e.Changed, "history") || slices.Contains(e.Changed, "history_for") {
		return true
	}
	losesTopics := e.Kind == TopicRemoved || slices.Contains(e.Changed, "pattern")
	return losesTopics && e.Definition.historyLimits().KeepsAny()
}
