package statestore

import "time"

// maxPageTime is how long one page of a count or of a filtered listing goes on examining values.
const maxPageTime = time.Second

// A workLimit bounds the work for one page, however few values match and however slow the filter is.
// The zero workLimit is never reached.
type workLimit struct {
	maxExamined int
	began       time.Time

	examined int // the values so far; the caller adds to it
}

func newWorkLimit(maxExamined int) *workLimit {
	return &workLimit{maxExamined: maxExamined, began: time.Now()}
}

func (l *workLimit) isReached() bool {
	return l.maxExamined > 0 && (l.examined >= l.maxExamined || time.Since(l.began) >= maxPageTime)
}
