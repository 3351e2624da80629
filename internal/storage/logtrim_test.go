package storage_test

import (
	"slices"
	"testing"

	"github.com/statestored/statestored/internal/storage"
)

func TestLogCutoffs(t *testing.T) {
	// log returns pieces that each take some 32nds of the limits. With two logs, each has a reserve of four.
	log := func(size storage.LogSize, ids ...int64) (pieces []storage.LogPiece) {
		for _, id := range ids {
			pieces = append(pieces, storage.LogPiece{LastID: id, Size: size * storage.WholeLog / 32})
		}
		return pieces
	}
	for name, c := range map[string]struct {
		first, second []storage.LogPiece
		want          []int64
	}{
		"one log may take everything":     {log(8, 1, 2, 3, 4), nil, []int64{0, 0}},
		"the oldest go first":             {log(8, 1, 3, 5), log(8, 2, 4, 6), []int64{1, 2}},
		"a quiet log gives way":           {log(4, 1, 2, 3, 4), log(8, 5, 6, 7), []int64{2, 0}},
		"a quiet log keeps its reserve":   {log(2, 1, 2, 3), log(8, 4, 5, 6, 7), []int64{1, 4}},
		"a large last entry leaves room":  {log(40, 1), log(8, 2, 3, 4, 5), []int64{0, 2}},
		"the last entries are never lost": {log(40, 1, 2), log(40, 3), []int64{1, 0}},
	} {
		if got := storage.LogCutoffs([][]storage.LogPiece{c.first, c.second}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestGrowthDuringATrimIsNotForgotten(t *testing.T) {
	var growth storage.LogGrowth
	if growth.Add(storage.TrimInterval-1) || !growth.Add(1) {
		t.Fatal("a trim must be due at the interval, and no sooner")
	}
	trims := 0
	growth.Trim(func() {
		if trims++; trims == 1 && growth.Add(storage.TrimInterval) {
			t.Error("two callers were told to trim")
		}
	})
	if trims != 2 || !growth.IsZero() {
		t.Fatalf("%d trims", trims)
	}
}
