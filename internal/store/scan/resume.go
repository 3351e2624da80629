package scan

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

var errPaused = errors.New("the walk is paused")

// WalkFrom is a walk that can pause, and go on in a later request. It returns the position at which it paused,
// or "" at the end. A position never names a hidden topic. To go on, pass it as from, on a query with the same
// [Query.Patterns]. To start, pass "".
//
// visit returns how many of a page's items it has dealt with, which must be at least one if there are any.
// The walk pauses soon after visit has asked for that, and at once if visit has left some items.
func (q *Query) WalkFrom(
	ctx context.Context, from string, scan storage.Scan, visit func([]storage.Item) (done int, pause bool, err error),
) (resume string, err error) {
	ranges := q.ranges()
	first, after, err := parsePosition(from, len(ranges))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx) // ends a read ahead that is no longer needed
	defer cancel()
	for i := first; i < len(ranges); i++ {
		w := rangeWalk{query: q, scanned: ranges[i], scan: scan, after: after}
		after = ""
		err := w.run(ctx, func(_ Range, page storage.ScanResult) error {
			done, pause, err := visit(page.Items)
			switch {
			case err != nil || !pause:
				return err
			case done == len(page.Items) && page.Resume == "":
				if i+1 < len(ranges) {
					resume = formatPosition(i+1, "")
				}
			case done > 0:
				resume = formatPosition(i, page.Items[done-1].Key)
			case q.hidesTopics: // page.Resume may be a hidden topic.
				return nil
			default:
				resume = formatPosition(i, page.Resume)
			}
			return errPaused
		})
		if errors.Is(err, errPaused) {
			return resume, nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

// A position in a walk is the index of a range, a space, and the topic after which that range goes on.
func formatPosition(index int, after string) string { return fmt.Sprintf("%d %s", index, after) }

func parsePosition(position string, ranges int) (index int, after string, err error) {
	if position == "" {
		return 0, "", nil
	}
	number, after, _ := strings.Cut(position, " ")
	index, err = strconv.Atoi(number)
	if err != nil || index < 0 || index >= ranges {
		return 0, "", errcode.InvalidRequest.Errorf("the cursor was not given out by this store")
	}
	return index, after, nil
}
