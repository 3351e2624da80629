// Command bench runs statestored beside NATS, etcd and plain Redis, all on loopback, and prints a table in
// Markdown. It needs redis-server. The group "http" also needs wrk and webdis, and "mqtt" needs wrk and mosquitto.
//
// A measure is one thing that is timed, such as "Get, 64 callers". Its entrants take turns, so that a slow
// moment of the machine affects them all, and the table shows each entrant's median, lowest and highest
// result. Measures that share servers form a group.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

var (
	onlyGroups   = regexpFlag("only", "", "run only the groups whose names match this `regexp`")
	onlyMeasures = regexpFlag("measures", "", "run only the measures whose names match this `regexp`")
	without      = regexpFlag("without", "^$", "leave out the contenders whose names match this `regexp`")
	rounds       = flag.Int("rounds", 5, "how often each contender takes its turn")
	turnLength   = flag.Duration("turn", time.Second, "how long a turn lasts")
	profileDir   = flag.String("profiles", "", "a `folder` for CPU profiles of the callers and of each statestored")
)

func regexpFlag(name, byDefault, usage string) *regexp.Regexp {
	value := new(regexp.Regexp)
	flag.TextVar(value, name, regexp.MustCompile(byDefault), usage)
	return value
}

// A group starts and stops its own servers, so that other groups' servers take no CPU time from it.
type group struct {
	name string
	run  func(*rig)
}

// No name is a part of another, so that -only with a name runs that group alone.
var groups = []group{
	{"get", measureGets},
	{"mirror", measureMirror},
	{"put", measurePuts},
	{"envelope", measureFullPuts},
	{"cost", measureRedisCost},
	{"scale", measureScale},
	{"contention", measureContention},
	{"fsync", measureFsync},
	{"http", measureHTTP},
	{"mqtt", measureMQTT},
	{"idle", measureIdle},
	{"watch", ownSite.measureLatency},
	{"fanout", everyTopic.measureLatency},
	{"snapshot", measureFirstSync},
	{"queue", measureQueue},
	{"memory", measureMemory},
}

// shortestTurn leaves time for every measure to make some calls.
const shortestTurn = 100 * time.Millisecond

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if role := os.Getenv(roleVariable); role != "" {
		playRole(ctx, role, os.Args[1:])
		return nil
	}

	flag.Parse()
	chosen, err := chooseGroups()
	if err != nil {
		return err
	}
	fmt.Println(tableHeader)
	for _, g := range chosen {
		withRig(ctx, g)
	}
	return nil
}

// chooseGroups checks the flags, and returns the groups that they ask for.
func chooseGroups() ([]group, error) {
	if *rounds < 1 {
		return nil, fmt.Errorf("-rounds is %d, and must be at least 1", *rounds)
	}
	if *turnLength < shortestTurn {
		return nil, fmt.Errorf("-turn is %s, and must be at least %s", *turnLength, shortestTurn)
	}
	var chosen []group
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
		if onlyGroups.MatchString(g.name) {
			chosen = append(chosen, g)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only %q matches none of the groups: %s", onlyGroups, strings.Join(names, ", "))
	}
	return chosen, nil
}

// check ends the run on an error. It panics, so that deferred calls stop the servers.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
