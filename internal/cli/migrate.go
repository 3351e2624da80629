package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

type migrateFlags struct {
	to     int
	match  string
	dryRun bool
}

func migrateCommand() *cobra.Command {
	var f migrateFlags
	cmd := &cobra.Command{
		Use:   "migrate TYPE --to MAJOR",
		Short: "Rewrite a type's stored values in another major",
		Long: "Rewrite a type's stored values in another major, by its registered conversions.\n\n" +
			"Publishers and readers may run meanwhile, and a newer write is never overwritten. It is safe to\n" +
			"stop the command and to run it again. It lists the values that it cannot convert, and goes on.\n" +
			"To rewrite only one major's values, give a TYPE such as Reading_v1.",
		Example: "  statestored migrate Reading --to 2 --dry-run\n" +
			"  statestored migrate Reading --to 2 --match Site.berlin",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.IntVar(&f.to, "to", 0, "the `major` to rewrite the values in")
	flags.StringVar(&f.match, "match", "", "only the topics of a `pattern` such as 'Site.*.Reading', or of a place")
	flags.BoolVar(&f.dryRun, "dry-run", false, "convert and check every value, show a few, and write none")
	return remote(cmd, completeType, f.run)
}

func (f *migrateFlags) run(c *call) error {
	if f.to < 1 {
		return usageErrorf("--to takes the major to rewrite the values in, such as 2")
	}
	// An empty pattern would select everything, and is most likely an unset shell variable.
	if c.cmd.Flags().Changed("match") && strings.Trim(f.match, ".") == "" {
		return usageErrorf("--match takes a place or a pattern")
	}
	pattern, err := c.selectionOf(strings.TrimSuffix(f.match, "."))
	if err != nil {
		return err
	}
	opts := statestore.MigrateOptions{Type: c.args[0], To: f.to, Match: pattern, DryRun: f.dryRun}
	run := migrationRun{call: c, opts: opts, verb: "Migrated"}
	if f.dryRun {
		run.verb = "Would migrate"
	}
	run.progress = newProgress(c.cmd.ErrOrStderr(), run.verb)
	if f.match == "" {
		run.expected = run.countValues()
	}

	err = run.takeSteps()
	run.progress.clear()
	if err == nil {
		return run.printSummary()
	}
	isOutcomeUnknown := errors.Is(err, statestore.ErrOutcomeUnknown)
	mayHaveWritten := run.migrated > 0 || isOutcomeUnknown || c.ctx.Err() != nil
	if mayHaveWritten && !f.dryRun {
		c.notef("Stopped after at least %s. Run the command again to go on.", plural(run.migrated, "value"))
	}
	if isOutcomeUnknown {
		err = errcode.Tag(errNeedsNoHint, err)
	}
	return cmp.Or(context.Cause(c.ctx), err)
}

// withConversionHint adds a line to a major_mismatch that says how to start a conversion.
// A write gets the hint of withHint instead, because --version mends its mismatch.
func withConversionHint(err error) error {
	return fmt.Errorf("%w\n%s", err, "'statestored schema diff' across two majors prints a conversion to start from.")
}

// A migrationRun is one run of 'statestored migrate'.
type migrationRun struct {
	*call
	opts     statestore.MigrateOptions
	verb     string
	progress *progress
	expected int64 // how many values there are to rewrite, or 0 if that is unknown

	migrated, failed int
	showedSamples    bool
}

// countValues returns how many values are stored in the majors to rewrite, or 0 if the server cannot say.
func (r *migrationRun) countValues() (count int64) {
	typ, onlyMajor := avroname.CutMajor(r.opts.Type)
	usage, _ := r.client.Registry().Usage(r.ctx, typ) // The first step reports any error.
	for _, used := range usage.Fingerprints {
		major := used.Version.Major
		if major != r.opts.To && (onlyMajor == 0 || major == onlyMajor) {
			count += used.Values
		}
	}
	return count
}

func (r *migrationRun) takeSteps() error {
	for {
		step, err := r.client.Migrate(r.ctx, r.opts)
		if err != nil {
			return err
		}
		r.migrated += step.Migrated
		r.failed += len(step.Failed)
		if err := r.printStep(wire.MigrateStepOf(step)); err != nil {
			return err
		}
		if step.Next == "" {
			return nil
		}
		r.opts.Cursor = step.Next

		fraction := float64(unknownFraction)
		if r.expected > 0 {
			fraction = float64(r.migrated+r.failed) / float64(r.expected)
		}
		r.progress.show(int64(r.migrated), fraction)
	}
}

// printStep prints the first samples of a dry run, and each value that failed.
func (r *migrationRun) printStep(step wire.MigrateStep) error {
	if r.showedSamples {
		step.Samples = nil
	}
	if len(step.Samples)+len(step.Failed) > 0 {
		r.progress.clear()
	}
	for _, sample := range step.Samples {
		r.showedSamples = true
		r.out.result(sample, func() {
			r.out.linef("%s", sample.Topic)
			r.out.linef("  %s  %s", sample.From, r.out.abbreviate(sample.Before))
			r.out.linef("  %s  %s", sample.To, r.out.abbreviate(sample.After))
		})
	}
	for _, failed := range step.Failed {
		r.out.result(failed, func() { r.out.linef("%s: %s", failed.Topic, failed.Problem.Detail) })
	}
	return r.out.flush()
}

// A migrationSummary is the last line that 'migrate --json' prints.
type migrationSummary struct {
	Migrated int  `json:"migrated"`
	Failed   int  `json:"failed"`
	DryRun   bool `json:"dry_run,omitempty"`
}

// printSummary returns an error if any value failed, so that a script does not go on to retire the major.
func (r *migrationRun) printSummary() error {
	summary := migrationSummary{Migrated: r.migrated, Failed: r.failed, DryRun: r.opts.DryRun}
	r.out.result(summary, func() { r.out.linef("%s %s to major %d.", r.verb, plural(r.migrated, "value"), r.opts.To) })
	if r.failed > 0 {
		return fmt.Errorf("%s cannot be migrated; mend the conversion or the values, and run the command again",
			plural(r.failed, "value"))
	}
	return nil
}
