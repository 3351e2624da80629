// Package backoff spaces out attempts.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Delay doubles from First to Longest. Each sleep is a random part of it, so
// that those who failed together do not come back together.
type Delay struct {
	First, Longest time.Duration
	current        time.Duration
}

// Sleep waits, or returns when ctx ends.
func (d *Delay) Sleep(ctx context.Context) {
	d.current = min(max(2*d.current, d.First), d.Longest)
	select {
	case <-time.After(d.current/2 + rand.N(d.current/2+1)):
	case <-ctx.Done():
	}
}

// Reset goes back to First.
func (d *Delay) Reset() { d.current = 0 }
