package client

import (
	"context"
	"net/http"

	"github.com/statestored/statestored/internal/wire"
)

// ReplayAllDeadLetters turns all of a subscription's dead letters into messages again, and returns how many
// it replayed; see [statestore.Store.ReplayAllDeadLetters]. With an error the count is 0, although some
// letters may be done.
func (c *Client) ReplayAllDeadLetters(ctx context.Context, subscription string) (replayed int, err error) {
	post := request{method: http.MethodPost, path: subscriptionPath(subscription) + "/dead-letters/replay"}
	body, err := exchange(ctx, c, post, decodeJSON[wire.Replayed])
	return body.Replayed, err
}

// DropAllDeadLetters removes all of a subscription's dead letters, and returns how many it removed; see
// [statestore.Store.DropAllDeadLetters]. With an error the count is 0, although some letters may be gone.
func (c *Client) DropAllDeadLetters(ctx context.Context, subscription string) (dropped int, err error) {
	del := request{method: http.MethodDelete, path: subscriptionPath(subscription) + "/dead-letters"}
	body, err := exchange(ctx, c, del, decodeJSON[wire.Dropped])
	return body.Dropped, err
}
