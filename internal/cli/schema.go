package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
)

// schemaCommand returns the group of all 'schema' commands. Those that only read the registry are in this file.
func schemaCommand() *cobra.Command {
	return group("schema", "Register, check and look at schemas",
		schemaAddCommand(),
		schemaCheckCommand(),
		schemaImportCommand(),
		schemaShowCommand(),
		schemaListCommand(),
		schemaDiffCommand(),
		schemaUsageCommand(),
		schemaFingerprintCommand(),
		schemaConfigCommand(),
		schemaStatusCommand("retire", "Stop a major from taking writes", schemareg.Retired),
		schemaStatusCommand("activate", "Let a retired or pending major take writes", schemareg.Active))
}

func schemaShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show TYPE [VERSION]",
		Short: "Print a schema, by type or by fingerprint",
		Example: "  statestored schema show Reading 1.1\n" +
			"  statestored schema show 112d5b6c17159035",
		Args: cobra.RangeArgs(1, 2),
	}
	return remote(cmd, completeType, func(c *call) error {
		schema, err := c.schemaByNameOrFingerprint(c.args[0], argOr(c.args, 1, ""))
		if err != nil {
			return err
		}
		c.out.result(schema, func() { c.out.json([]byte(schema.Text())) })
		return nil
	})
}

// schemaByNameOrFingerprint is schemaByName for a name that may also be a fingerprint.
func (c *call) schemaByNameOrFingerprint(name, version string) (*schemareg.Schema, error) {
	// A short name such as Feed is hexadecimal too, but is surely a type.
	const longestHexTypeName = 10
	fp, err := fingerprint.Parse(name)
	if err == nil && len(name) > longestHexTypeName {
		return c.client.Schema(c.ctx, fp)
	}
	return c.schemaByName(name, version)
}

// schemaByName returns a version of a type. If version is empty, it returns the newest
// version, and name may also be that of a major, such as Reading_v1.
func (c *call) schemaByName(name, version string) (*schemareg.Schema, error) {
	registry := c.client.Registry()
	if version != "" {
		return registry.Version(c.ctx, name, version)
	}
	schema, err := registry.Version(c.ctx, name, "latest")
	if !errors.Is(err, schemareg.ErrTypeNotFound) {
		return schema, err
	}
	typeName, major, splitErr := schemareg.SplitName(name)
	if splitErr != nil {
		return nil, err
	}
	return registry.Version(c.ctx, typeName, strconv.Itoa(major))
}

func schemaListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [TYPE]",
		Aliases: []string{"ls"},
		Short:   "List the versions of every type, or of one",
		Args:    cobra.MaximumNArgs(1),
	}
	return remote(cmd, completeType, func(c *call) error {
		types, err := c.selectedTypes()
		if err != nil {
			return err
		}
		if len(types) == 0 {
			c.notef("There are no schemas; 'statestored schema add' registers one.")
		}
		var versions []schemareg.Publication
		for _, typ := range types {
			versions = append(versions, typ.Versions...)
		}
		headings := []any{"TYPE", "VERSION", "FINGERPRINT", "ID", "STATUS", "PUBLISHED", "WAITING FOR"}
		printTable(c.out, versions, headings, func(p schemareg.Publication) []any {
			id := "" // An older server has no ids.
			if p.ID != 0 {
				id = strconv.Itoa(p.ID)
			}
			return []any{p.Type, p.Version, p.Fingerprint, id, p.Status, p.PublishedAt, strings.Join(p.WaitingFor, ", ")}
		})
		return nil
	})
}

// selectedTypes returns the type that the argument names, or every type if there is no argument.
func (c *call) selectedTypes() ([]schemareg.Type, error) {
	if len(c.args) == 0 {
		return c.client.Registry().Types(c.ctx)
	}
	typ, err := c.client.Registry().Type(c.ctx, c.args[0])
	return []schemareg.Type{typ}, err
}

func schemaUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage TYPE",
		Short: "Count the stored values of each version",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeType, func(c *call) error {
		usage, err := c.client.Registry().Usage(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		headings := []any{"VERSION", "FINGERPRINT", "STATUS", "VALUES"}
		printTable(c.out, usage.Fingerprints, headings, func(u schemareg.FingerprintUsage) []any {
			return []any{u.Version, u.Fingerprint, u.Status, u.Values}
		})
		return nil
	})
}
