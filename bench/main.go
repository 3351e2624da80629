// Command bench runs statestored beside its peers, all on loopback, and prints a
// table in Markdown. It needs redis-server, and for HTTP also wrk and webdis.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

var (
	only     = flag.String("only", "", "run only the groups whose names match this `regexp`")
	measures = flag.String("measures", "", "run only the measures whose names match this `regexp`")
	without  = flag.String("without", "^$", "leave out the contenders whose names match this `regexp`")
	rounds   = flag.Int("rounds", 5, "how often each contender takes its turn")
	turn     = flag.Duration("turn", 2*time.Second, "how long a turn lasts")
	profiles = flag.String("profiles", "", "a `folder` for CPU profiles of this process and of each statestored")
)

// A group has servers of its own, so that those of the others take no time from it.
var groups = []struct {
	name string
	run  func(*rig)
}{
	{"calls", calls}, {"fsync", fsync}, {"http", overHTTP}, {"watch", watchLatency}, {"snapshot", firstSync}, {"queue", queue}, {"memory", memory},
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if role := os.Getenv(roleVariable); role != "" {
		playRole(ctx, role, os.Args[1:])
		return
	}
	flag.Parse()
	defer profile(*profiles, "bench")()
	fmt.Println("| Measure | Contender | Result | p50 | p99 | Ratio | Target |\n|---|---|---|---|---|---|---|")
	for _, g := range groups {
		if regexp.MustCompile(*only).MatchString(g.name) {
			withRig(ctx, g.run)
		}
	}
}

// check ends the run on an error. It panics, so that the servers are stopped.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
