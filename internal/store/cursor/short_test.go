package cursor

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"
)

// cursorOfTimes returns a cursor of times in microseconds, the first two of which are a whole span apart.
func cursorOfTimes(count int, span uint64, rest string) (cursor string, times []uint64) {
	const start = 1798272000000000
	random := rand.New(rand.NewPCG(uint64(count), span))
	times = []uint64{start + span, start}
	for len(times) < count {
		times = append(times, start+random.Uint64N(span+1))
	}
	var position []byte
	for _, micros := range times {
		position = binary.BigEndian.AppendUint64(position, micros)
	}
	return Encode("s", string(position)+rest), times
}

func TestTheShortFormKeepsEveryNumber(t *testing.T) {
	for _, count := range []int{2, 383, 384, 1023, 1024} {
		for width := range 60 {
			for _, rest := range []string{"", "tail"} {
				long, times := cursorOfTimes(count, 1<<width-1, rest)
				short := Shorten(long)
				if want := len(long) > longestUnshortened && width <= maxWidth; want != (len(short) < len(long)) {
					t.Fatalf("%d numbers of %d bits: %d characters became %d", count, width, len(long), len(short))
				}
				if Lengthen(short) != long || Shorten(short) != short || CountUint64s(short) != count {
					t.Fatalf("%d numbers of %d bits do not come back", count, width)
				}
				for i, want := range times {
					if got, ok := Uint64At(short, i); got != want || !ok {
						t.Fatalf("number %d of %d bits is %d, %v; want %d", i, width, got, ok, want)
					}
				}
			}
		}
	}
}

func TestTheShortFormHasItsStatedLength(t *testing.T) {
	const twoYears = 2 * 366 * 24 * time.Hour
	long, _ := cursorOfTimes(1024, uint64(twoYears.Microseconds()), "tail")
	if length := len(Shorten(long)); length > 7900 {
		t.Fatalf("got %d characters", length)
	}
}

func TestAShortFormThatWasCutIsRefused(t *testing.T) {
	long, _ := cursorOfTimes(400, 1000, "tail")
	short := Shorten(long)
	for length := 1; length < len(short); length++ {
		if _, err := Decode("s", Lengthen(short[:length])); err == nil {
			t.Fatalf("%d of %d characters were accepted", length, len(short))
		}
	}
}

// No text makes the readers panic, and shortening never changes what a valid cursor says.
func FuzzShortForm(f *testing.F) {
	long, _ := cursorOfTimes(400, 1000, "")
	for _, seed := range []string{long, Shorten(long), "~", "~AAAAAAAAAAAAAAAAAAAAAAAA", "~AAE4\n\n\n\nAAAAAAAAAAAAAAAAAAAAAAAA"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		for i := range CountUint64s(cursor) {
			Uint64At(cursor, i)
		}
		back := Lengthen(Shorten(cursor))
		if _, err := Decode("s", cursor); err == nil && back != cursor {
			t.Fatalf("%q became %q", cursor, back)
		}
	})
}
