package boltstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore/boltstore/internal/boltfile"
)

// A survey is what Salvage must know about a damaged file before it can copy any value.
type survey struct {
	pages  *boltfile.File
	report func(error)

	partitions int
	// tenants has the copies of each tenant's registry, by the name of their partition.
	tenants map[string]map[string]*registryCopy
	// lost has the keys that are cut off from the tree, in order, by the joined path of their bucket.
	lost map[string][]boltfile.Range
}

// The length of a bucket's path says what the bucket is.
const (
	tenantDepth      = 1
	partitionDepth   = 2
	partDepth        = 3 // such as the values, or a queue
	queueBucketDepth = 4
)

// tenantIn returns the tenant of a path. It does not mind damage to the prefix of the tenant's bucket.
func tenantIn(path []string) (name string, ok bool) {
	if len(path) == 0 || len(path[0]) <= len(tenantPrefix) || path[0] == string(metaBucket) {
		return "", false
	}
	name = path[0][len(tenantPrefix):]
	return name, storage.CheckTenant(name) == nil
}

func (s *survey) run(ctx context.Context) error {
	s.tenants = map[string]map[string]*registryCopy{}
	s.lost = map[string][]boltfile.Range{}
	var format []byte
	highestPartition := 0
	err := s.pages.Walk(boltfile.Visitor{
		Entry: func(path []string, entry boltfile.Entry) error {
			if slices.Equal(path, []string{string(metaBucket)}) && bytes.Equal(entry.Key, formatKey) {
				format = entry.Value
			}
			if index, err := strconv.Atoi(string(entry.Key)); err == nil && len(path) == tenantDepth {
				highestPartition = max(highestPartition, min(index, storage.MaxPartitions-1))
			}
			s.note(path, entry)
			return ctx.Err()
		},
		Damage: func(damage boltfile.Damage) error {
			s.report(damage.Err)
			if damage.Lost != nil {
				bucket := joinPath(damage.Lost.Path)
				s.lost[bucket] = append(s.lost[bucket], *damage.Lost)
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	if format == nil && len(s.lost) == 0 && s.tenants[storage.DefaultTenant] == nil {
		return errNotAStore
	}
	if err := s.findLostTenants(ctx); err != nil {
		return err
	}

	s.partitions, err = storage.CheckFormat(format, 0)
	if err != nil && !isDamage(err) { // The format is a newer one.
		return err
	}
	if err != nil {
		s.partitions = highestPartition + 1
		s.report(fmt.Errorf("its format record is lost, so its partition count is taken to be %d", s.partitions))
	}
	return s.findLostRegistry(ctx)
}

// note remembers an entry if it is a tenant, or a part of a registry.
func (s *survey) note(path []string, entry boltfile.Entry) {
	if len(path) == 0 {
		if name, ok := tenantIn([]string{string(entry.Key)}); ok && entry.IsBucket {
			s.addTenant(name)
		}
		return
	}
	tenant, ok := tenantIn(path)
	switch {
	case !ok:
	case len(path) == partitionDepth && bytes.Equal(entry.Key, registryHashKey):
		s.registryCopy(tenant, path[1]).hash = storage.RegistryHash(entry.Value)
	case len(path) == partDepth && path[2] == registryBucket:
		s.registryCopy(tenant, path[1]).add(entry)
	}
}

func (s *survey) addTenant(name string) {
	if s.tenants[name] == nil {
		s.tenants[name] = map[string]*registryCopy{}
	}
}

func (s *survey) registryCopy(tenant, partition string) *registryCopy {
	if s.tenants[tenant][partition] == nil {
		s.tenants[tenant][partition] = &registryCopy{events: map[int64][]byte{}}
	}
	return s.tenants[tenant][partition]
}

// findLostTenants reads the names of the tenants from earlier roots, if the root is lost.
func (s *survey) findLostTenants(ctx context.Context) error {
	defer s.addTenant(storage.DefaultTenant) // Every store has it.
	if s.lost[joinPath(nil)] == nil {
		return nil
	}
	s.report(errors.New("its list of tenants is lost; if it had several, check whose the saved values are"))
	return s.pages.LooseLeaves(func(entries []boltfile.Entry, _ bool) error {
		for _, entry := range entries {
			if _, isTenant := tenantOf(string(entry.Key)); isTenant {
				s.note(nil, entry)
			}
		}
		return ctx.Err()
	})
}

// findLostRegistry gathers events from loose leaves. A registry only grows, so even a leaf that has been
// replaced is still right. But a leaf does not say whose it is, so this works only for a lone tenant.
func (s *survey) findLostRegistry(ctx context.Context) error {
	if len(s.tenants) > 1 || len(s.lost) == 0 {
		return nil
	}
	loose := s.registryCopy(storage.DefaultTenant, "")
	return s.pages.LooseLeaves(func(entries []boltfile.Entry, _ bool) error {
		for _, entry := range entries {
			if string(entry.Key) != registryBucket {
				loose.add(entry)
				continue
			}
			for _, inner := range s.pages.Inline(entry) {
				loose.add(inner)
			}
		}
		return ctx.Err()
	})
}

// registry returns the longest copy of a tenant's registry that matches its hash. If none does, it
// reports that, and returns the longest run of events that parse.
func (s *survey) registry(tenant string) [][]byte {
	var sound, longest [][]byte
	hasSoundCopy := false
	for _, name := range slices.Sorted(maps.Keys(s.tenants[tenant])) {
		c := s.tenants[tenant][name]
		events := c.firstEvents()
		if len(events) > len(longest) {
			longest = events
		}
		if storage.EmptyRegistry.Next(events...) == c.hash && len(events) >= len(sound) {
			sound, hasSoundCopy = events, true
		}
	}
	if hasSoundCopy {
		return sound
	}
	if len(s.tenants[tenant]) > 0 {
		s.report(fmt.Errorf("the registry of the tenant %s may be incomplete; it has %d events", tenant, len(longest)))
	}
	return longest
}

// A registryCopy is what is left of one partition's copy of a registry.
type registryCopy struct {
	events map[int64][]byte // by position
	hash   storage.RegistryHash
}

// add ignores an entry that is not an event.
func (c *registryCopy) add(entry boltfile.Entry) {
	position, rest, ok := cutInt(entry.Key)
	if ok && len(rest) == 0 && bytes.HasPrefix(entry.Value, []byte("{")) && json.Valid(entry.Value) {
		c.events[position] = entry.Value
	}
}

// firstEvents returns the events up to the first that is missing.
func (c *registryCopy) firstEvents() [][]byte {
	var events [][]byte
	for c.events[int64(len(events))] != nil {
		events = append(events, c.events[int64(len(events))])
	}
	return events
}

// ownerOf returns the tenant that has lost a topic's record, if exactly one tenant may have.
func (s *survey) ownerOf(topic []byte, partition int) (owner string, ok bool) {
	for tenant := range s.tenants {
		place := []string{tenantPrefix + tenant, string(partitionName(partition)), valuesBucket, string(topic)}
		if !s.isLost(place) {
			continue
		}
		if ok {
			return "", false
		}
		owner, ok = tenant, true
	}
	return owner, ok
}

// isLost reports whether a key, or a bucket around it, is cut off from the tree.
// place is the key's path, and then the key.
func (s *survey) isLost(place []string) bool {
	for depth, name := range place {
		ranges, key := s.lost[joinPath(place[:depth])], []byte(name)
		above := sort.Search(len(ranges), func(i int) bool { return bytes.Compare(ranges[i].Low, key) > 0 })
		if above > 0 && ranges[above-1].Has(key) {
			return true
		}
	}
	return false
}

func joinPath(path []string) string { return strings.Join(path, "/") }
