package httpapi

import (
	"net/http"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type (
	entryItem  = statestore.BatchItem[statestore.Entry]
	resultItem = statestore.BatchItem[statestore.Result]
)

// maxBatchBody leaves room for the envelopes around the largest batch of values.
const maxBatchBody = 2 * statestore.MaxPageBytes

// batchGet serves POST /v1/batch/get.
func batchGet(r *request) error {
	topics, format, err := readBatch(r, "topics", wire.TopicFromJSON, wire.ReadTopics)
	if err != nil {
		return err
	}
	entries, err := wire.RunValid(topics, func(valid []topicpath.Topic) ([]entryItem, error) {
		return r.caller.GetBatchAs(r.uncancelled(), valid, r.as())
	})
	if err != nil {
		return err
	}
	if format == wire.JSON {
		return r.sendEntriesJSON(entries)
	}
	version := wire.AcceptedMessages(r.Header)
	return r.sendBinary(func(dst []byte) ([]byte, error) { return version.AppendEntries(dst, entries, r.problem) })
}

// sendEntriesJSON answers a batch get in JSON. That makes values grow once more, so the size
// is checked again.
func (r *request) sendEntriesJSON(entries []entryItem) error {
	size := 0
	return sendResultsJSON(r, entries, func(entry *statestore.Entry) ([]byte, error) {
		if size > statestore.MaxPageBytes {
			return nil, caller.ErrBatchFull
		}
		text, err := r.entryJSON(entry)
		size += len(text)
		return text, err
	})
}

// batchPut serves POST /v1/batch/put.
func batchPut(r *request) error {
	ops, format, err := readBatch(r, "entries", wire.OpFromJSON, wire.ReadOps)
	if err != nil {
		return err
	}
	results, err := wire.RunValid(ops, func(valid []statestore.Op) ([]resultItem, error) {
		return r.caller.ApplyBatch(r.Context(), valid)
	})
	if err != nil {
		return err
	}
	return r.sendWriteResults(format, results)
}

// runTransaction serves POST /v1/txn.
func runTransaction(r *request) error {
	items, format, err := readBatch(r, "ops", wire.OpFromJSON, wire.ReadOps)
	if err != nil {
		return err
	}
	ops, err := wire.AllOrNothing(items)
	if err != nil {
		return err
	}
	results, err := r.caller.Txn(r.Context(), ops)
	if err != nil {
		return err
	}
	return r.sendWriteResults(format, wire.Items(results))
}

func (r *request) sendWriteResults(format wire.Format, results []resultItem) error {
	if format == wire.JSON {
		return sendResultsJSON(r, results, marshalJSON)
	}
	return r.sendBinary(func(dst []byte) ([]byte, error) { return wire.AppendResults(dst, results, r.problem) })
}

// readBatch reads the list in a request's body, and returns the body's format, which the answer
// has too. In JSON, the list is the body's only member, and key is its name. An element that is
// invalid becomes the error of its own item.
func readBatch[T any](
	r *request,
	key string,
	elementFromJSON func(jsontext.Value) (T, error),
	listFromBinary func([]byte) ([]statestore.BatchItem[T], error),
) (items []statestore.BatchItem[T], format wire.Format, err error) {
	format, err = manyValueFormats.ofBody(r)
	if err != nil {
		return nil, format, err
	}
	body, err := r.readBody("batch", maxBatchBody)
	if err != nil {
		return nil, format, err
	}
	if format == wire.Binary {
		items, err = listFromBinary(body)
	} else {
		items, err = listFromJSON(body, key, elementFromJSON)
	}
	return items, format, err
}

func listFromJSON[T any](
	body []byte, key string, elementFromJSON func(jsontext.Value) (T, error),
) ([]statestore.BatchItem[T], error) {
	object, err := jsontext.Parse(body)
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf("invalid body: %w", err)
	}
	list := object.Get(key)
	if list.Kind() != jsontext.Array || object.Len() != 1 {
		return nil, errcode.InvalidRequest.Errorf(`the body must be {%q: […]}`, key)
	}
	if list.Len() > statestore.MaxPageEntries {
		return nil, wire.ErrTooMany
	}
	var items []statestore.BatchItem[T]
	for element := range list.Items() {
		value, err := elementFromJSON(element)
		items = append(items, statestore.BatchItem[T]{Value: value, Err: err})
	}
	return items, nil
}

// sendResultsJSON answers with {"results": […]}. An item that has an error, or for which encode
// fails, becomes a problem.
func sendResultsJSON[T any](r *request, items []statestore.BatchItem[T], encode func(*T) ([]byte, error)) error {
	body := []byte(`{"results":[`)
	for i := range items {
		var text []byte
		err := items[i].Err
		if err == nil {
			text, err = encode(&items[i].Value)
		}
		if err != nil {
			text, err = jsontext.Marshal(r.problem(err))
		}
		if err != nil {
			return err
		}
		body = append(jsontext.Comma(body), text...)
	}
	r.send(http.StatusOK, wire.JSON.MediaType, append(body, "]}\n"...))
	return nil
}

func marshalJSON[T any](value *T) ([]byte, error) { return jsontext.Marshal(value) }

// sendBinary answers with the binary message that appendMessage adds to a pooled buffer.
func (r *request) sendBinary(appendMessage func(dst []byte) ([]byte, error)) error {
	buffer := scratch.Get()
	defer scratch.Put(buffer)
	body, err := appendMessage(buffer.Bytes())
	if err != nil {
		return err
	}
	scratch.Keep(buffer, body)
	r.send(http.StatusOK, wire.Binary.MediaType, body)
	return nil
}
