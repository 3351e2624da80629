package httpapi

import (
	"fmt"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// getHistory serves GET /v1/history/{topic}.
func getHistory(r *request) error {
	r.w.Header().Add("Vary", "Accept")
	topic, err := r.topic()
	if err != nil {
		return err
	}
	format, err := manyValueFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	opts, err := r.historyOptions()
	if err != nil {
		return err
	}

	// JSON makes values grow. A page that comes out too large is read again with fewer changes,
	// which also gives it the right cursor.
	for {
		page, err := r.caller.History(r.Context(), topic, opts)
		if err != nil {
			return err
		}
		if format == wire.Binary {
			return r.sendBinary(func(dst []byte) ([]byte, error) { return wire.AppendHistory(dst, page) })
		}
		changes, err := r.changesThatFit(page.Changes)
		if err != nil {
			return err
		}
		if len(changes) == len(page.Changes) {
			return r.sendJSON(http.StatusOK, historyAnswer{Changes: changes, Next: page.Next})
		}
		opts.Limit = len(changes)
	}
}

type historyAnswer struct {
	Changes []wire.Change `json:"changes"`
	Next    string        `json:"next,omitempty"`
}

func (r *request) historyOptions() (opts statestore.HistoryOptions, err error) {
	opts.Cursor = r.query.Get("cursor")
	opts.As = r.as()
	if r.query.Get("since") != "" {
		opts.Since, err = r.timeParam("since")
		if err != nil {
			return opts, err
		}
	}
	opts.Limit, err = r.countParam("limit")
	return opts, err
}

// changesThatFit returns the JSON form of the changes, up to the put that brings it above statestore.MaxPageBytes.
func (r *request) changesThatFit(changes []statestore.Change) ([]wire.Change, error) {
	inJSON := make([]wire.Change, 0, len(changes))
	size := 0
	for i := range changes {
		if size > statestore.MaxPageBytes && changes[i].Kind == statestore.EventPut {
			break
		}
		change, err := wire.ChangeOf(&changes[i], r.entryJSON)
		if err != nil {
			return nil, err
		}
		size += len(change.Entry)
		inJSON = append(inJSON, change)
	}
	return inJSON, nil
}

// presentOrPastValue returns a topic's value, as of ?at= if the request has that. An empty time is
// refused, because the present value must not pass for a past one.
func (r *request) presentOrPastValue(topic topicpath.Topic) (statestore.Entry, error) {
	if !r.query.Has("at") {
		return r.caller.Get(r.uncancelled(), topic)
	}
	at, err := r.timeParam("at")
	if err != nil {
		return statestore.Entry{}, err
	}
	return r.caller.GetAt(r.Context(), topic, at)
}

func (r *request) timeParam(name string) (time.Time, error) {
	t, err := wire.ParseTime(r.query.Get(name), time.Now())
	if err != nil {
		return t, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}
