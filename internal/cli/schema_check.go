package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

type schemaCheckFlags struct {
	version string
	policy  schemareg.Compatibility
	offline offlineFlags
}

func schemaCheckCommand() *cobra.Command {
	var f schemaCheckFlags
	cmd := &cobra.Command{
		Use:   "check [OLD] NEW",
		Short: "Say what a schema would be registered as, or what it breaks",
		Long: "Say what a schema would be registered as. " +
			"If it is incompatible, say what it breaks, and exit with 3.\n\n" +
			"Given one file, it asks the server. Given two, it compares them, and needs no server.",
		Args: cobra.RangeArgs(1, 2),
	}
	addVersionFlag(cmd, &f.version)
	cmd.Flags().StringVar((*string)(&f.policy), "compatibility", "",
		"the `policy` by which to compare two files: full or backward")
	f.offline.add(cmd)
	return remote(cmd, nil, f.run)
}

func (f *schemaCheckFlags) run(c *call) error {
	var err error
	if len(c.args) == 1 {
		err = f.askServer(c, c.args[0])
	} else {
		err = f.compareFiles(c, c.args[0], c.args[1])
	}
	c.printProblems(err)
	return err
}

// printProblems prints an error that lists problems, if --json was given. People read the problems in the error.
func (c *call) printProblems(err error) {
	if incompatible, ok := errors.AsType[*schemareg.IncompatibleError](err); ok {
		c.out.result(wire.ProblemOf(incompatible, false), func() {})
	}
	if invalid, ok := errors.AsType[*schemareg.ConversionError](err); ok {
		c.out.result(wire.ProblemOf(invalid, false), func() {})
	}
}

func (f *schemaCheckFlags) askServer(c *call, path string) error {
	if f.policy != "" {
		return usageErrorf("--compatibility is for comparing two files; the server judges by the type's own policy")
	}
	registration, err := c.registerFile(path, schemareg.RegisterOptions{Check: true, Version: f.version})
	if err != nil {
		return err
	}
	c.printRegistration(path, registration, "It would be", nil)
	return nil
}

// compareFiles registers the old schema and then the new one in a registry in memory, and prints the outcome.
func (f *schemaCheckFlags) compareFiles(c *call, oldPath, newPath string) error {
	newText, err := readSchemaInput(c.cmd, newPath)
	if err != nil {
		return err
	}
	oldText, err := readSchemaInput(c.cmd, oldPath)
	if err != nil {
		return err
	}
	registry, err := f.offline.newRegistry(c.ctx, oldText, newText)
	if err != nil {
		return err
	}
	_, oldSchema, err := registerAndGet(c.ctx, registry, oldText, "")
	if err != nil {
		return f.offline.fileError(oldPath, err)
	}
	_, err = registry.Configure(c.ctx, oldSchema.Type(), schemareg.Config{Compatibility: f.policy})
	if err != nil {
		return err
	}
	registration, newSchema, err := registerAndGet(c.ctx, registry, newText, f.version)
	if err != nil {
		return f.offline.fileError(newPath, err)
	}
	if oldSchema.Type() != registration.Type {
		return fmt.Errorf("%s and %s are different types, so neither is a version of the other",
			oldSchema.Type(), registration.Type)
	}
	c.printRegistration(newPath, registration, "It would be", oldSchema.Diff(newSchema))
	return nil
}
