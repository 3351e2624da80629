// Quickstart reads a battery's state into the generated struct of Battery 1.1, whichever
// minor wrote it. STATESTORED_SERVER names a server other than the default.
package main

//go:generate go run ../../cmd/statestored gen go . --package fleet --out fleet

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/examples/quickstart/fleet"
)

func main() {
	c, err := client.New(os.Getenv("STATESTORED_SERVER"), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	batteries, err := fleet.BindBatteryV1(c)
	if err != nil {
		log.Fatal(err)
	}
	topic, err := fleet.BatteriesTopic("berlin", "7")
	if err != nil {
		log.Fatal(err)
	}
	entry, err := batteries.Get(context.Background(), topic)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v, written as %s\n", entry.Value, entry.Version)
}
