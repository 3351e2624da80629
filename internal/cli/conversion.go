package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

func conversionCommand() *cobra.Command {
	return group("conversion", "Manage the conversions between a type's majors",
		conversionSetCommand(),
		conversionListCommand(),
		conversionShowCommand(),
		conversionRemoveCommand())
}

type conversionSetFlags struct {
	fields  []string
	drops   []string
	onWrite bool
	check   bool
}

func conversionSetCommand() *cobra.Command {
	var f conversionSetFlags
	cmd := &cobra.Command{
		Use:   "set TYPE FROM TO [FILE]",
		Short: "Register a conversion, or replace it whole",
		Long: "Register a conversion from one major to another, or replace it whole. " +
			"If it could lose data, list its problems, and exit with 3.\n\n" +
			"FILE has the conversion as JSON, and - stands for standard input. The flags add to it.",
		Example: "  statestored conversion set Tank 1 2 --field 'millilitres=old.litres * 1000' --drop spare\n" +
			"  statestored conversion set Tank 2 1 down.json --check",
		Args: cobra.RangeArgs(3, 4),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.fields, "field", nil,
		"a field of TO and what it gets, as `name=expression`; repeat the flag for more")
	flags.StringSliceVar(&f.drops, "drop", nil, "`fields` of FROM that are left out on purpose")
	flags.BoolVar(&f.onWrite, "on-write", false, "once FROM is retired, convert its puts and store them in TO")
	flags.BoolVar(&f.check, "check", false, "only check the conversion, and change nothing")
	return remote(cmd, completeType, f.run)
}

func (f *conversionSetFlags) run(c *call) error {
	conversion, err := f.conversion(c)
	if err != nil {
		return err
	}
	set := c.client.Registry().SetConversion
	outcome := "Registered"
	if f.check {
		set = c.client.Registry().CheckConversion
		outcome = "Found no problem in"
	}
	stored, _, err := set(c.ctx, conversion)
	if err != nil {
		c.printProblems(err)
		return err
	}
	c.out.result(stored, func() {
		c.out.linef("%s the conversion of %s.", outcome, describeConversion(stored.Type, stored.From, stored.To))
	})
	return nil
}

// conversion puts together the file, the arguments and the flags.
func (f *conversionSetFlags) conversion(c *call) (schemareg.Conversion, error) {
	conversion := schemareg.Conversion{}
	from, to, err := c.conversionMajors()
	if err != nil {
		return conversion, err
	}
	if path := argOr(c.args, 3, ""); path != "" {
		text, err := readInput(c.cmd, path)
		if err != nil {
			return conversion, err
		}
		if err := jsontext.Unmarshal(text, &conversion); err != nil {
			const hint = "The file must be JSON. To apply YAML, put it in a folder, and use 'statestored sync'."
			return conversion, fmt.Errorf("%s: %w\n%s", path, err, hint)
		}
	}
	if conversion.Fields == nil {
		conversion.Fields = map[string]string{}
	}
	for _, text := range f.fields {
		name, expression, found := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		if !found {
			return conversion, usageErrorf("write a field as 'millilitres=old.litres * 1000', not %q", text)
		}
		if _, isRepeated := conversion.Fields[name]; isRepeated {
			return conversion, usageErrorf("the field %q is given twice", name)
		}
		conversion.Fields[name] = strings.TrimSpace(expression)
	}
	conversion.Drops = append(conversion.Drops, f.drops...)
	if c.cmd.Flags().Changed("on-write") {
		conversion.OnWrite = f.onWrite
	}
	err = wire.AddressConversion(&conversion, c.args[0], from, to)
	return conversion, err
}

// conversionMajors returns the arguments FROM and TO, which follow TYPE.
func (c *call) conversionMajors() (from, to int, err error) {
	from, fromErr := strconv.Atoi(c.args[1])
	to, toErr := strconv.Atoi(c.args[2])
	if fromErr != nil || toErr != nil {
		return 0, 0, usageErrorf("FROM and TO are majors, such as 1 and 2, not %q and %q", c.args[1], c.args[2])
	}
	return from, to, nil
}

func conversionListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [TYPE]",
		Aliases: []string{"ls"},
		Short:   "List the conversions of every type, or of one",
		Args:    cobra.MaximumNArgs(1),
	}
	return remote(cmd, completeType, func(c *call) error {
		types, err := c.selectedTypes()
		if err != nil {
			return err
		}
		var all []schemareg.Conversion
		for _, typ := range types {
			if len(typ.Majors) < 2 {
				continue
			}
			conversions, err := c.client.Registry().Conversions(c.ctx, typ.Name)
			if err != nil {
				return err
			}
			all = append(all, conversions...)
		}
		if len(all) == 0 {
			c.notef("There are no conversions; 'statestored conversion set' registers one.")
		}
		headings := []any{"TYPE", "FROM", "TO", "ON WRITE", "FIELDS", "DROPS"}
		printTable(c.out, all, headings, func(v schemareg.Conversion) []any {
			fields := slices.Sorted(maps.Keys(v.Fields))
			return []any{v.Type, v.From, v.To, v.OnWrite, strings.Join(fields, ", "), strings.Join(v.Drops, ", ")}
		})
		return nil
	})
}

func conversionShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show TYPE FROM TO",
		Short: "Print a conversion, as the JSON that 'conversion set' takes",
		Args:  cobra.ExactArgs(3),
	}
	return remote(cmd, completeType, func(c *call) error {
		from, to, err := c.conversionMajors()
		if err != nil {
			return err
		}
		conversion, err := c.client.Registry().Conversion(c.ctx, c.args[0], from, to)
		if err != nil {
			return err
		}
		text, err := jsontext.Marshal(conversion)
		if err != nil {
			return err
		}
		c.out.json(text)
		return nil
	})
}

func conversionRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove TYPE FROM TO",
		Short: "Remove a conversion",
		Args:  cobra.ExactArgs(3),
	}
	return remote(cmd, completeType, func(c *call) error {
		from, to, err := c.conversionMajors()
		if err != nil {
			return err
		}
		return c.client.Registry().RemoveConversion(c.ctx, c.args[0], from, to)
	})
}

// describeConversion names a conversion, as in "plant.Tank from major 1 to 2".
func describeConversion(typ string, from, to int) string {
	return fmt.Sprintf("%s from major %d to %d", typ, from, to)
}
