package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/expression/celexpr"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// offlineFlags are for the commands that judge schemas without a server. Those commands
// register the schemas in a registry in memory, and so follow the server's own rules.
type offlineFlags struct {
	schemaFolder string
}

func (f *offlineFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.schemaFolder, "schemas", "",
		"a `folder` with the schemas that a file refers to, for use without a server")
}

// newRegistry returns a registry in memory. It starts with those schemas
// of the --schemas folder that the texts refer to, and is otherwise empty.
func (f *offlineFlags) newRegistry(ctx context.Context, texts ...[]byte) (*schemareg.Registry, error) {
	registry, _, err := schemareg.New(ctx, new(memoryLog), noValues{}, celexpr.New(), nil)
	if err != nil || f.schemaFolder == "" {
		return registry, err
	}
	fsys, err := openFolder(f.schemaFolder)
	if err != nil {
		return nil, err
	}
	paths, err := referencedFiles(fsys, texts)
	if err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		_, err = registry.RegisterFS(ctx, filteredFS{FS: fsys, paths: paths})
	}
	return registry, err
}

// fileError adds a file's name to its error. If a type is unknown, it suggests --schemas.
func (f *offlineFlags) fileError(path string, err error) error {
	if f.schemaFolder == "" && strings.Contains(err.Error(), "unknown type") {
		return fmt.Errorf("%s: %w\nIf it is in another file, give that file's folder to --schemas", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// registerAndGet registers a schema, and returns it as the registry holds it. version may be empty.
func registerAndGet(
	ctx context.Context, registry *schemareg.Registry, text []byte, version string,
) (schemareg.Registration, *schemareg.Schema, error) {
	registration, err := registry.RegisterWith(ctx, string(text), schemareg.RegisterOptions{Version: version})
	if err != nil {
		return registration, nil, err
	}
	schema, err := registry.Version(ctx, registration.Type, registration.Version.String())
	return registration, schema, err
}

// noValues tells a registry without a store that no schema is in use.
type noValues struct{}

func (noValues) Count(context.Context) (map[string]int64, error) { return map[string]int64{}, nil }

func (noValues) Find(context.Context, topicpath.Pattern, []string) iter.Seq2[storage.StoredValue, error] {
	return func(func(storage.StoredValue, error) bool) {}
}

// A memoryLog keeps a registry's records in memory, in place of a storage engine.
// It has only one user, so no append can conflict with another. It is not safe for concurrent use.
type memoryLog struct{ records [][]byte }

func (*memoryLog) Partitions() int { return 1 }

func (l *memoryLog) RegistryHash(context.Context, int) (storage.RegistryHash, error) {
	return storage.EmptyRegistry.Next(l.records...), nil
}

func (l *memoryLog) ReadRegistry(_ context.Context, _, from int) ([][]byte, error) {
	return l.records[from:], nil
}

func (l *memoryLog) AppendRegistry(
	_ context.Context, _ int, _ storage.RegistryHash, records [][]byte,
) (bool, error) {
	l.records = append(l.records, records...)
	return true, nil
}

func (l *memoryLog) ReplaceRegistry(
	_ context.Context, _ int, _ storage.RegistryHash, records [][]byte,
) (bool, error) {
	l.records = records
	return true, nil
}
