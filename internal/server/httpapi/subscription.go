package httpapi

import (
	"net/http"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// The limits of JSON bodies, in bytes.
const (
	maxSubscriptionBody  = 8 << 10
	maxSettlementsBody   = 8 << 20
	maxRepublicationBody = 16 << 10
)

// listSubscriptions serves GET /v1/subscriptions.
func listSubscriptions(r *request) error {
	subscriptions, err := r.caller.Subscriptions(r.Context())
	return r.sendResult(wire.Subscriptions{Subscriptions: subscriptions}, err)
}

// getSubscription serves GET /v1/subscriptions/{name}.
func getSubscription(r *request) error {
	return r.sendResult(r.caller.Subscription(r.Context(), r.param("name")))
}

// subscribe serves PUT /v1/subscriptions/{name}. The body may also have the counts that a GET
// returns, so that a subscription can be read, edited and put back.
func subscribe(r *request) error {
	given, err := readJSON[statestore.SubscriptionState](r, maxSubscriptionBody)
	if err != nil {
		return err
	}
	if err := wire.Agree("name", &given.Name, r.param("name")); err != nil {
		return err
	}
	state, created, err := r.caller.Subscribe(r.Context(), given.Subscription)
	if err != nil {
		return err
	}
	return r.sendJSON(createdOrOK(created), state)
}

// unsubscribe serves DELETE /v1/subscriptions/{name}.
func unsubscribe(r *request) error {
	return r.sendNoContent(r.caller.Unsubscribe(r.Context(), r.param("name")))
}

// receive serves POST /v1/subscriptions/{name}/receive. It may wait, so it counts as a stream.
func receive(r *request) error {
	format, err := manyValueFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	maxMessages, err := r.countParam("max")
	if err != nil {
		return err
	}
	wait, err := r.wait()
	if err != nil {
		return err
	}
	s, err := r.openStream(format.MediaType)
	if err != nil {
		return err
	}
	defer s.close()
	opts := statestore.ReceiveOptions{Max: maxMessages, Wait: wait, As: r.as()}
	messages, err := s.source.Receive(r.param("name"), opts)
	if err != nil {
		return err
	}

	// Messages travel in the same form as dead letters.
	letters := wire.AsLetters(messages)
	if format == wire.Binary {
		return r.sendBinaryLetters(statestore.DeadLetterPage{Letters: letters})
	}
	inJSON, err := wire.MessagesOf(letters, r.entryJSON)
	return r.sendResult(messagesAnswer{Messages: inJSON}, err)
}

type messagesAnswer struct {
	Messages []wire.Message `json:"messages"`
}

func (r *request) sendBinaryLetters(page statestore.DeadLetterPage) error {
	version := wire.AcceptedMessages(r.Header)
	return r.sendBinary(func(dst []byte) ([]byte, error) { return version.AppendLetters(dst, page) })
}

// settle serves POST /v1/subscriptions/{name}/settle.
func settle(r *request) error {
	given, err := readJSON[wire.Settlements](r, maxSettlementsBody)
	if err != nil {
		return err
	}
	results, err := r.caller.Settle(r.Context(), r.param("name"), given.Settlements)
	if err != nil {
		return err
	}
	return sendResultsJSON(r, results, marshalJSON)
}

// republish serves POST /v1/subscriptions/{name}/republish.
func republish(r *request) error {
	given, err := readJSON[wire.Republication](r, maxRepublicationBody)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Republish(r.Context(), r.param("name"), given.Receipt, given.Topic, given.Producer))
}

// listDeadLetters serves GET /v1/subscriptions/{name}/dead-letters.
func listDeadLetters(r *request) error {
	format, err := manyValueFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	limit, err := r.countParam("limit")
	if err != nil {
		return err
	}
	opts := statestore.DeadLetterOptions{Limit: limit, Cursor: r.query.Get("cursor")}
	page, err := r.caller.DeadLetters(r.Context(), r.param("name"), opts)
	if err != nil {
		return err
	}
	if format == wire.Binary {
		return r.sendBinaryLetters(page)
	}
	inJSON, err := wire.MessagesOf(page.Letters, r.entryJSON)
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, deadLettersAnswer{DeadLetters: inJSON, Next: page.Next})
}

type deadLettersAnswer struct {
	DeadLetters []wire.Message `json:"dead_letters"`
	Next        string         `json:"next,omitempty"`
}

// replayDeadLetter serves POST /v1/subscriptions/{name}/dead-letters/{topic}/replay.
func replayDeadLetter(r *request) error {
	topic, err := topicpath.Parse(r.param("topic"))
	if err != nil {
		return err
	}
	return r.sendNoContent(r.caller.ReplayDeadLetter(r.Context(), r.param("name"), topic))
}

// dropDeadLetter serves DELETE /v1/subscriptions/{name}/dead-letters/{topic}.
func dropDeadLetter(r *request) error {
	topic, err := topicpath.Parse(r.param("topic"))
	if err != nil {
		return err
	}
	return r.sendNoContent(r.caller.DropDeadLetter(r.Context(), r.param("name"), topic))
}
