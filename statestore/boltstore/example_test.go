package boltstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/statestored/statestored/statestore/boltstore"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	store, err := boltstore.Open(ctx, filepath.Join(dir, "store.db"), boltstore.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer store.Close()

	registered, err := store.Registry().RegisterFS(ctx, os.DirFS("../../schemas/examples"))
	fmt.Println(len(registered), "schemas", err)
	// Output: 6 schemas <nil>
}
