package redisstore

import (
	"strconv"
	"testing"
)

func FuzzPollAnswers(f *testing.F) {
	f.Add("1798272000000000", "fed8351c05a844d6", "3")
	f.Add("1.798272e+12", "", "1798272000000 600")
	f.Add("inf", "0", "-")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		state := parsePolledState(pollAnswer{reply: []any{first, second, third}})
		if head, err := strconv.ParseInt(first, 10, 64); state.Err == nil && (err != nil || state.Head != head) {
			t.Errorf("the head %q was read as %d", first, state.Head)
		}
		if score, err := parseScore(first); err == nil && (score < 0 || score > maxScore) {
			t.Errorf("the score %q was read as %d", first, score)
		}
		if due := byQueueClock(2000, pollAnswer{reply: third, now: 1000}); due.At != 2000 && due.At != due.Now {
			t.Errorf("the queue clock %q gave %+v", third, due)
		}
	})
}
