package schemareg

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// A conversionSet has the conversions of one type within a state, and the routes that they form. A nil set is
// empty. Only its caches ever change, so states share it until the type's conversions, versions or
// statuses do.
type conversionSet struct {
	sorted []*Conversion  // by From, and then by To
	routes map[int]routes // by the major that they lead to
	// changedAt has, for a major, the sequence of the last event that changed the routes to it.
	changedAt map[int]int64

	compiled sync.Map // compileKey → compileResult
	chains   sync.Map // chainKey → chainResult
}

// routes lead to one major. For each major that has a route, they give the conversion to start with.
type routes map[int]*Conversion

func (set *conversionSet) all() []*Conversion {
	if set == nil {
		return nil
	}
	return set.sorted
}

// between returns the conversion from one major directly to another, or nil.
func (set *conversionSet) between(from, to int) *Conversion {
	for _, c := range set.all() {
		if c.From == from && c.To == to {
			return c
		}
	}
	return nil
}

// withEmptyCaches returns the set for a type whose versions or statuses have changed.
func (set *conversionSet) withEmptyCaches() *conversionSet {
	if set == nil {
		return nil
	}
	return &conversionSet{sorted: set.sorted, routes: set.routes, changedAt: set.changedAt}
}

// withEvent returns the set after the event with the given sequence has added, changed or removed a conversion.
func (set *conversionSet) withEvent(kind EventKind, c Conversion, sequence int64) *conversionSet {
	if set == nil {
		set = new(conversionSet)
	}
	replaced := set.between(c.From, c.To)
	sorted := slices.DeleteFunc(slices.Clone(set.sorted), func(other *Conversion) bool { return other == replaced })
	if kind != ConversionRemoved {
		sorted = append(sorted, &c)
	}
	slices.SortFunc(sorted, func(a, b *Conversion) int { return cmp.Or(a.From-b.From, a.To-b.To) })

	next := &conversionSet{sorted: sorted, routes: map[int]routes{}, changedAt: map[int]int64{}}
	maps.Copy(next.changedAt, set.changedAt)
	targets := map[int]bool{c.To: true}
	for _, other := range sorted {
		targets[other.To] = true
	}
	for target := range targets {
		next.routes[target] = findRoutes(sorted, target)
		if !maps.Equal(next.routes[target], set.routes[target]) {
			next.changedAt[target] = sequence
		}
	}
	return next
}

// findRoutes finds the shortest route from each major to target, by a breadth-first search that starts at target.
//
// A route goes only up or only down. A detour such as 2 → 1 → 3 would drop the fields that major 1 lacks, although
// majors 2 and 3 may both have them.
func findRoutes(conversions []*Conversion, target int) routes {
	found := routes{}
	for queue := []int{target}; len(queue) > 0; queue = queue[1:] {
		reached := queue[0]
		for _, c := range conversions {
			keepsDirection := reached == target || (c.From < reached) == (reached < target)
			if c.To == reached && keepsDirection && found[c.From] == nil {
				found[c.From] = c
				queue = append(queue, c.From)
			}
		}
	}
	return found
}

// route returns the conversions that lead from one major to another, in order, or nil if none do.
func (set *conversionSet) route(from, to int) []*Conversion {
	var route []*Conversion
	for c := set.routes[to][from]; c != nil; c = set.routes[to][c.To] {
		route = append(route, c)
	}
	return route
}

// routeOnWrite returns the conversions that take a put in a retired major to an active major, or nil if none do.
// They all have OnWrite, and lead only through retired majors. Of the shortest such routes, the one that starts
// towards the highest major wins.
func (t typeState) routeOnWrite(from int) []*Conversion {
	routeTo := map[int][]*Conversion{from: nil}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		reached := queue[0]
		if t.status(reached) == Active {
			return routeTo[reached]
		}
		if t.status(reached) != Retired {
			continue
		}
		for _, c := range slices.Backward(t.conversions.all()) {
			_, isSeen := routeTo[c.To]
			if c.From == reached && c.OnWrite && !isSeen {
				routeTo[c.To] = append(slices.Clip(routeTo[reached]), c)
				queue = append(queue, c.To)
			}
		}
	}
	return nil
}

// applyConversion adds, replaces or removes a conversion. The event is the next one of the log.
func (s *state) applyConversion(e Event) {
	t := s.types[e.Type]
	t.conversions = t.conversions.withEvent(e.Kind, e.Conversion, int64(len(s.events)+1))
	s.types[e.Type] = t
}
