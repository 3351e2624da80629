package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
)

func schemaAddCommand() *cobra.Command {
	var opts schemareg.RegisterOptions
	cmd := &cobra.Command{
		Use:   "add FILE...",
		Short: "Register schemas, in the order given",
		Long: "Register schemas as they are, in the order given. " +
			"A file holds one type, an array of named types, or a protocol.",
		Example: "  statestored schema add location.avsc truck.avsc\n" +
			"  statestored schema add truck.avsc --version 2",
		Args: cobra.MinimumNArgs(1),
	}
	addVersionFlag(cmd, &opts.Version)
	return remote(cmd, nil, func(c *call) error {
		for _, path := range c.args {
			if isFolder(path) {
				return usageErrorf("%s is a folder, which 'statestored sync' takes", path)
			}
			registration, err := c.registerFile(path, opts)
			if err != nil {
				return err
			}
			c.printRegistration(path, registration, "Registered", nil)
		}
		return nil
	})
}

func addVersionFlag(cmd *cobra.Command, version *string) {
	cmd.Flags().StringVar(version, "version", "",
		"the major to register in, such as 2, for a name without _vN; or an exact `version`, such as 1.2")
}

// registerFile sends the schema in a file to the server's registry.
func (c *call) registerFile(path string, opts schemareg.RegisterOptions) (schemareg.Registration, error) {
	text, err := readSchemaInput(c.cmd, path)
	if err != nil {
		return schemareg.Registration{}, err
	}
	registration, err := c.client.Registry().RegisterWith(c.ctx, string(text), opts)
	if err != nil {
		return schemareg.Registration{}, fmt.Errorf("%s: %w", path, err)
	}
	return registration, nil
}

// A registrationJSON is what 'schema add --json' and 'schema check --json' print for a file.
type registrationJSON struct {
	schemareg.Publication
	New         bool                    `json:"new"`
	Added       []schemareg.Publication `json:"added,omitempty"`
	Warnings    []schemareg.Warning     `json:"warnings,omitempty"`
	Differences []schemareg.Difference  `json:"differences,omitempty"`
}

// printRegistration prints what became of the schema in a file, with any differences from an
// older version. verb is as for describeRegistration.
func (c *call) printRegistration(
	path string, r schemareg.Registration, verb string, differences []schemareg.Difference,
) {
	result := registrationJSON{
		Publication: r.Publication,
		New:         r.New,
		Added:       r.Added,
		Warnings:    r.Warnings,
		Differences: differences,
	}
	c.out.result(result, func() {
		for _, line := range describeRegistration(r, verb) {
			c.out.linef("%s", line)
		}
		c.printDifferences(differences)
		c.printWarnings(path, r.Warnings)
	})
}

// describeRegistration returns lines about each type of a file. The line about a new
// version starts with verb, which is "Registered" or "It would be".
func describeRegistration(r schemareg.Registration, verb string) []string {
	var lines []string
	for _, added := range r.Added {
		lines = append(lines, describePublication(added, verb)...)
	}
	if !r.New {
		verb = "Already registered as"
	}
	return append(lines, describePublication(r.Publication, verb)...)
}

func describePublication(p schemareg.Publication, verb string) []string {
	line := fmt.Sprintf("%s %s %s (%s), fingerprint %s", verb, p.Type, p.Version, p.Compatibility, p.Fingerprint)
	if p.ID != 0 { // An older server has no ids.
		line += fmt.Sprintf(", id %d", p.ID)
	}
	lines := []string{line + "."}
	if p.WaitingFor != nil {
		consumers := strings.Join(p.WaitingFor, ", ")
		lines = append(lines, fmt.Sprintf("It takes no writes until it is acknowledged by %s.", consumers))
	}
	return lines
}

// printWarnings prints the registry's warnings to standard error. A warning that names no file is about defaultPath.
func (c *call) printWarnings(defaultPath string, warnings []schemareg.Warning) {
	_ = c.out.flush() // The warnings must follow any table. The command's last flush returns the error.
	for _, warning := range warnings {
		place := cmp.Or(warning.File, defaultPath)
		if warning.Path != "" {
			place += ": field " + warning.Path
		}
		c.notef("warning: %s: %s", place, warning.Detail)
	}
}
