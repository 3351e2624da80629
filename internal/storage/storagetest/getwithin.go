package storagetest

import (
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

func testGetWithin(s *suite) {
	const small, large, expired, absent = "Site.1.Pump", "Site.2.Pump", "Site.3.Pump", "Site.4.Pump"
	const largeSize = 2000
	s.do(put(small, "a"), storage.Passed)
	s.do(put(large, strings.Repeat("x", largeSize)), storage.Passed)
	s.do(withTTL(time.Second, put(expired, "a")), storage.Passed)
	s.advance(time.Minute)

	var reads []storage.Read
	for _, topic := range []string{small, large, expired, absent} {
		reads = append(reads, storage.Read{Topic: topicpath.MustParse(topic), MaxBytes: largeSize / 2})
	}
	reads = append(reads, storage.Read{Topic: topicpath.MustParse(large)})

	for _, rounds := range []int{1, 20} { // An engine may read many records in another way than a few.
		records := testkit.Must(s.engine.GetWithin(s.Context(), partition, slices.Repeat(reads, rounds)))
		s.equal(len(records), rounds*len(reads))
		for got := range slices.Chunk(records, len(reads)) {
			size := got[1].Withheld
			if size < largeSize || size > 2*largeSize {
				s.Fatalf("got the size %d", size)
			}
			s.equal(got, []storage.Record{s.get(small), {Withheld: size}, {}, {}, s.get(large)})
		}
	}
}
