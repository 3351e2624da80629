package cli

import (
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/schemareg"
)

// A subjectImportResult is what 'schema import --json' prints.
type subjectImportResult struct {
	schemareg.ForeignReport
	PassedOver      []foreign.PassedOver `json:"passed_over,omitempty"`
	MetadataLeftOut []string             `json:"metadata_left_out,omitempty"`
}

func schemaImportCommand() *cobra.Command {
	var source foreignFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import URL",
		Short: "Copy the subjects and ids of a Confluent schema registry",
		Long: "Copy the subjects, versions, references, ids and compatibility levels of a registry that has " +
			"Confluent's API, including soft-deleted versions.\n\n" +
			"It stores all or nothing, and is safe to repeat. " +
			"It passes over subjects that are not supported, such as those in Protobuf, and lists them.",
		Example: "  statestored schema import http://localhost:8081 --dry-run\n" +
			"  STATESTORED_REGISTRY_AUTH=KEY:SECRET statestored schema import https://registry.example",
		Args: cobra.ExactArgs(1),
	}
	source.add(cmd.Flags(), "registry")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what the import would do, and store nothing")
	remote(cmd, nil, func(c *call) error {
		contents, err := readForeignRegistry(c, &source)
		if err != nil {
			return err
		}
		contents.DryRun = dryRun
		report, err := c.client.Registry().ImportSubjects(c.ctx, contents.ForeignSubjects)
		if errors.Is(err, schemareg.ErrVersionConflict) {
			return fmt.Errorf("%w\nNothing was imported", err)
		}
		if err != nil {
			return err
		}
		result := subjectImportResult{report, contents.PassedOver, contents.WithMetadata}
		c.out.result(result, func() { result.print(c.out, dryRun) })
		return nil
	})
	allowEnvironment(cmd, "registry-auth", "registry-ca")
	return cmd
}

// readForeignRegistry reads all of the registry at the URL in the first argument.
func readForeignRegistry(c *call, source *foreignFlags) (foreign.Contents, error) {
	registry, err := source.client(c.args[0])
	if err != nil {
		return foreign.Contents{}, usageErrorf("%v", err)
	}
	defer registry.Close()
	contents, err := registry.ReadAll(c.ctx)
	if err == nil {
		return contents, nil
	}
	// The cause is not wrapped, because the advice for its kind would be about --server and --server-ca.
	message := err.Error()
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		message += "; to trust that authority, give its certificate to --registry-ca"
	}
	return foreign.Contents{}, errors.New(message)
}

func (r *subjectImportResult) print(out *output, dryRun bool) {
	verb := "Imported"
	if dryRun {
		verb = "Would import"
	}
	out.linef("%s %s: %s new, %d already here.", verb, plural(r.Subjects, "subject"), plural(r.Added, "version"), r.Known)
	for _, v := range r.IDOnly {
		out.linef("Only an id: %s version %d (id %d): %s", v.Subject, v.Version, v.ID, v.Reason)
	}
	for _, subject := range r.MetadataLeftOut {
		out.linef("Without its metadata: %s", subject)
	}
	for _, passed := range r.PassedOver {
		out.linef("Passed over: %s: %s", passed.Subject, passed.Reason)
	}
}
