package httpapi

import (
	"net/http"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// listValues serves GET /v1/state.
func listValues(r *request) error {
	format, err := manyValueFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	opts, err := r.listOptions()
	if err != nil {
		return err
	}
	encoder := pageEncoder{request: r, format: format, omitValues: opts.OmitPayloads}

	// The store bounds a page by its size in Avro, but JSON makes values grow. A page that comes
	// out too large is listed again with fewer entries, which also gives it the right cursor.
	for {
		page, err := r.caller.List(r.Context(), opts)
		if err != nil {
			return err
		}
		body, fitting, err := encoder.encode(page)
		if err != nil {
			return err
		}
		if fitting == len(page.Entries) {
			r.w.Header().Add("Vary", "Accept, Accept-Majors")
			r.send(http.StatusOK, format.MediaType, body)
			return nil
		}
		opts.Limit = fitting
	}
}

func (r *request) listOptions() (opts statestore.ListOptions, err error) {
	opts.Cursor = r.query.Get("cursor")
	opts.Type = r.query.Get("type")
	opts.Where = r.query.Get("where")
	opts.As = r.as()
	if text := r.query.Get("fingerprint"); text != "" {
		opts.Fingerprint, err = fingerprint.Parse(text)
		if err != nil {
			return opts, err
		}
	}
	opts.Match, err = r.pattern()
	if err != nil {
		return opts, err
	}
	opts.Limit, err = r.countParam("limit")
	if err != nil {
		return opts, err
	}
	withValues, err := r.boolParam("values", true)
	if err != nil {
		return opts, err
	}
	if !withValues && opts.As != "" && opts.Where == "" {
		return opts, errcode.InvalidRequest.Errorf("as needs the values that values=false leaves out")
	}
	opts.OmitPayloads = !withValues
	return opts, nil
}

// A pageEncoder turns a page of a listing into the body of an answer.
type pageEncoder struct {
	request    *request
	format     wire.Format
	omitValues bool
}

// encode encodes a page. fitting is how many of its entries fit in
// statestore.MaxPageBytes; the first always does. Unless they all fit, the body is nil.
func (e pageEncoder) encode(page statestore.Page) (body []byte, fitting int, err error) {
	jsonBody := []byte(`{"entries":[`)
	size := 0
	for i := range page.Entries {
		entry := &page.Entries[i]
		if e.format == wire.Binary {
			size += len(entry.Envelope.Payload)
		} else {
			text, err := e.entryJSON(entry)
			if err != nil {
				return nil, 0, err
			}
			jsonBody = append(jsontext.Comma(jsonBody), text...)
			size = len(jsonBody)
		}
		if i > 0 && size > statestore.MaxPageBytes {
			return nil, i, nil
		}
	}

	if e.format == wire.Binary {
		if len(page.Damaged) > 0 && !wire.AcceptsDamaged(e.request.Header) {
			return nil, 0, wire.DamagedValue(page.Damaged[0])
		}
		body, err = wire.AcceptedMessages(e.request.Header).AppendPage(nil, page)
		if len(page.Damaged) > 0 {
			body = wire.WrapPage(body, page.Damaged)
		}
		return body, len(page.Entries), err
	}
	jsonBody = append(jsonBody, ']')
	if len(page.Damaged) > 0 {
		jsonBody = append(jsonBody, `,"damaged":[`...)
		for _, topic := range page.Damaged {
			jsonBody = jsontext.AppendString(jsontext.Comma(jsonBody), []byte(topic.String()))
		}
		jsonBody = append(jsonBody, ']')
	}
	if len(page.Unreadable) > 0 {
		unreadable, err := jsontext.Marshal(wire.UnreadablesOf(page.Unreadable))
		if err != nil {
			return nil, 0, err
		}
		jsonBody = append(jsonBody, `,"unreadable":`...)
		jsonBody = append(jsonBody, unreadable...)
	}
	if page.Next != "" {
		jsonBody = append(jsonBody, `,"next":`...)
		jsonBody = jsontext.AppendString(jsonBody, []byte(page.Next))
	}
	return append(jsonBody, "}\n"...), len(page.Entries), nil
}

func (e pageEncoder) entryJSON(entry *statestore.Entry) ([]byte, error) {
	if e.omitValues {
		return wire.EntryJSON(entry, nil)
	}
	return e.request.entryJSON(entry)
}

// getTree serves GET /v1/tree.
func getTree(r *request) error {
	limit, err := r.countParam("limit")
	if err != nil {
		return err
	}
	opts := statestore.TreeOptions{Under: r.query.Get("under"), Limit: limit, Cursor: r.query.Get("cursor")}
	return r.sendResult(r.caller.Tree(r.Context(), opts))
}
