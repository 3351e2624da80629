package cli

import (
	"context"
	"strconv"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
)

// sparsePages is a listing whose pages have the given sizes, or less where the caller's limit says so.
type sparsePages struct {
	statestore.Reader
	sizes []int
}

func (s sparsePages) List(_ context.Context, opts statestore.ListOptions) (statestore.Page, error) {
	index := 0
	if opts.Cursor != "" {
		index = testkit.Must(strconv.Atoi(opts.Cursor))
	}
	page := statestore.Page{Entries: make([]statestore.Entry, min(s.sizes[index], opts.Limit))}
	if index+1 < len(s.sizes) {
		page.Next = strconv.Itoa(index + 1)
	}
	return page, nil
}

// A server returns an empty page that is not the last when matches are rare.
func TestAListingGoesOnAfterEmptyPages(t *testing.T) {
	listing := sparsePages{sizes: []int{0, 0, 2, 0, 3}}
	for limit, want := range map[int]int{0: 5, 1: 1, 2: 2, 4: 4, 9: 5} {
		got := 0
		count := func(page statestore.Page) error {
			got += len(page.Entries)
			return nil
		}
		err := forEachPage(t.Context(), listing, statestore.ListOptions{}, limit, count)
		if err != nil || got != want {
			t.Errorf("with the limit %d: got %d entries and %v, want %d", limit, got, err, want)
		}
	}
}
