package statestore

import "context"

// CountAtMost is a paged Count that examines about as many values as it is told, for tests of paging.
func (s *Store) CountAtMost(ctx context.Context, opts CountOptions, values int) (Count, error) {
	return s.count(ctx, opts, newWorkLimit(values))
}
