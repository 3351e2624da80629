// Quickstart reads a battery's state into the struct of Battery 1.1, whichever
// minor wrote it. STATESTORED_SERVER names a server other than the default.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/topicpath"
)

//go:embed Battery_v1.1.avsc
var schema string

type battery struct {
	Percent   int    `avro:"percent"`
	Chemistry string `avro:"chemistry"`
}

func main() {
	c, err := client.New(os.Getenv("STATESTORED_SERVER"), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	batteries, err := typed.Bind[battery](c, schema)
	if err != nil {
		log.Fatal(err)
	}
	entry, err := batteries.Get(context.Background(), topicpath.MustParse("Site.berlin.Sensor.7.Battery"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v, written as %s\n", entry.Value, entry.Version)
}
