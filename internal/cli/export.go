package cli

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/cli/avroexport"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore"
)

type exportFlags struct {
	store       storeFlags
	server      serverFlags
	typeName    string
	tenant      string
	skipDamaged bool
}

func exportCommand() *cobra.Command {
	f := exportFlags{store: storeFlags{options: statestore.Options{MustExist: true}}}
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write a backup, or one major's values as an Avro container file",
		Long: "Write a backup of a store to a file, or to standard output.\n\n" +
			"It reads the storage itself, with all its tenants. With --server it reads the token's tenant\n" +
			"through a server. Use --server while a server has the store's file open.",
		Example: "  statestored export backup.jsonl --store redis://127.0.0.1:6379\n" +
			"  statestored export --server http://127.0.0.1:7470 | gzip > backup.jsonl.gz\n" +
			"  statestored export readings.avro --type Reading_v1",
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.typeName, "type", "",
		"a `major` such as Reading_v1, or a type that has only one, "+
			"to write as an Avro container file in its newest minor")
	flags.StringVar(&f.tenant, "tenant", "", "the only tenant to export")
	flags.BoolVar(&f.skipDamaged, "skip-damaged", false, "leave out what is damaged in the storage, rather than fail")
	f.store.addLocation(flags)
	f.server.add(flags, "")
	return cmd
}

func (f *exportFlags) run(cmd *cobra.Command, args []string) error {
	path := argOr(args, 0, stdioPath)
	if isBoltFile(path) {
		return fmt.Errorf("%s is a store; name another file", path)
	}
	export := f.exportFromStorage
	if f.usesServer(cmd) {
		export = f.exportFromServer
	}
	progress := newProgress(cmd.ErrOrStderr(), "Exported")
	defer progress.clear()
	var values int64
	err := writeOutput(cmd, path, func(w io.Writer) (err error) {
		values, err = export(cmd, w, statestore.ExportOptions{Progress: progress.showCount})
		return err
	})
	if err != nil {
		return err
	}
	progress.linef("Exported %s.", plural(values, "value"))
	return nil
}

// usesServer reports whether to export through a server. A --store on the command line wins over STATESTORED_SERVER.
func (f *exportFlags) usesServer(cmd *cobra.Command) bool {
	if f.server.url == "" {
		return false
	}
	return onCommandLine(cmd, "server") || !onCommandLine(cmd, "store")
}

func (f *exportFlags) exportFromServer(
	cmd *cobra.Command, w io.Writer, opts statestore.ExportOptions,
) (values int64, err error) {
	if onCommandLine(cmd, "store") || f.tenant != "" || f.skipDamaged {
		return 0, errors.New(
			"--server goes with none of --store, --tenant and --skip-damaged, which are for the storage itself")
	}
	err = f.server.withClient(func(c *client.Client) (err error) {
		if f.typeName != "" {
			values, err = avroexport.Write(cmd.Context(), w, c, c.Registry(), f.typeName, opts)
		} else {
			values, err = c.Export(cmd.Context(), w, opts)
		}
		return err
	})
	return values, err
}

func (f *exportFlags) exportFromStorage(
	cmd *cobra.Command, w io.Writer, opts statestore.ExportOptions,
) (values int64, err error) {
	ctx := cmd.Context()
	opts.AllTenants = f.tenant == ""
	export := func(store *statestore.Store) (err error) {
		if f.tenant != "" {
			store, err = existingTenant(ctx, store, f.tenant)
			if err != nil {
				return err
			}
		}
		if f.typeName != "" {
			values, err = avroexport.Write(ctx, w, store, store.Registry(), f.typeName, opts)
		} else {
			values, err = store.Export(ctx, w, opts)
		}
		return err
	}
	if f.skipDamaged {
		opts.Damaged = func(err error) { notef(cmd, "Left out: %v", err) }
		err = f.store.withSalvagedCopy(cmd, func(err error) { notef(cmd, "%v", err) }, export)
	} else {
		err = f.store.withStore(cmd, export)
	}
	if errors.Is(err, storage.ErrLocked) {
		return 0, fmt.Errorf("%w; or export through that server, with --server", err)
	}
	return values, err
}

// existingTenant returns a tenant's part of the store. Unlike Store.Tenant, it refuses a name that the store lacks.
func existingTenant(ctx context.Context, store *statestore.Store, name string) (*statestore.Store, error) {
	names, err := store.Tenants(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("the store has no tenant %q, only %q", name, names)
	}
	return store.Tenant(ctx, name)
}

// isBoltFile reports whether path is a bbolt database, which an export must never replace.
func isBoltFile(path string) bool {
	const (
		boltMagic       = 0xED0CDAED
		boltMagicOffset = 16 // after the header of the first page
	)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // Opening a named pipe would block.
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // It was only read.
	var magic [4]byte
	_, err = file.ReadAt(magic[:], boltMagicOffset)
	return err == nil && binary.NativeEndian.Uint32(magic[:]) == boltMagic
}
