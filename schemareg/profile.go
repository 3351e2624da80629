package schemareg

import (
	"context"
	"time"

	"github.com/statestored/statestored/avroenv"
)

// DefaultDedupWindow is how long a store remembers a message id, until the store's options
// or a topic's definition set another window.
const DefaultDedupWindow = time.Hour

// maxDedupWindow bounds the store's window, and that of a definition.
const maxDedupWindow = year

// An EnvelopeProfile describes one way to transport an envelope, such as in HTTP headers.
type EnvelopeProfile struct {
	avroenv.Profile
	// DedupWindow is the store's dedup window. It applies to each topic whose definition
	// sets none.
	DedupWindow Duration `json:"dedup_window"`
}

// EnvelopeProfiles returns the profiles of [avroenv.Profiles], each with the dedup window
// that is in force.
func (r *Registry) EnvelopeProfiles(ctx context.Context) ([]EnvelopeProfile, error) {
	return queryLatest(ctx, r, func(s *state) ([]EnvelopeProfile, error) {
		var all []EnvelopeProfile
		for _, profile := range avroenv.Profiles() {
			all = append(all, EnvelopeProfile{Profile: profile, DedupWindow: s.dedupWindow})
		}
		return all, nil
	})
}

func (src rulesSource) SetDedupWindow(ctx context.Context, window time.Duration) error {
	if window == 0 {
		return nil
	}
	if err := Duration(window).check("the dedup window", maxDedupWindow); err != nil {
		return err
	}
	if src.registry.current().dedupWindow == Duration(window) {
		return nil // An update would need the leader's partition, which may be down.
	}
	_, err := src.registry.update(ctx, commit, func(tx *transaction) error {
		if tx.dedupWindow == Duration(window) {
			return nil
		}
		return tx.emit(Event{Kind: EnvelopeProfileChanged, DedupWindow: Duration(window)})
	})
	return err
}
