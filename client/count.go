package client

import (
	"context"
	"net/url"

	"github.com/statestored/statestored/statestore"
)

var _ statestore.Counter = (*Client)(nil)

// Count returns how many values a listing would have; see [statestore.Store.Count].
// Unless opts has Paged, it makes as many requests as the count takes.
func (c *Client) Count(ctx context.Context, opts statestore.CountOptions) (statestore.Count, error) {
	total := statestore.Count{Next: opts.Cursor}
	for {
		page, err := getJSON[statestore.Count](ctx, c, "/v1/count", url.Values{
			"match":  {opts.Match.String()},
			"type":   {opts.Type},
			"where":  {opts.Where},
			"as":     {opts.As},
			"cursor": {total.Next},
		})
		if err != nil {
			return statestore.Count{}, err
		}
		total.Count += page.Count
		total.Unreadable += page.Unreadable
		total.Next = page.Next
		if opts.Paged || total.Next == "" {
			return total, nil
		}
	}
}
