package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// This file has the kinds of flag that pflag lacks. The Type, String and Set methods are those of pflag.Value.

// A byteSize is a size such as 1048576, 512KiB, 1MiB or 2GiB, from 1 to maxByteSize.
type byteSize int

const maxByteSize = min(1<<40, math.MaxInt)

// byteUnits has the largest unit first.
var byteUnits = []struct {
	suffix string
	bytes  int
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}

func (*byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	for _, unit := range byteUnits {
		if int(*b)%unit.bytes == 0 {
			return strconv.Itoa(int(*b)/unit.bytes) + unit.suffix
		}
	}
	return "" // This is not reached, as the last unit divides every size.
}

func (b *byteSize) Set(text string) error {
	for _, unit := range byteUnits {
		digits, hasSuffix := strings.CutSuffix(strings.ToLower(text), strings.ToLower(unit.suffix))
		if !hasSuffix {
			continue
		}
		count, err := strconv.Atoi(strings.TrimSpace(digits))
		if err == nil && count > 0 && count <= maxByteSize/unit.bytes {
			*b = byteSize(count * unit.bytes)
			return nil
		}
	}
	return errors.New("write a size such as 65536, 512KiB or 2MiB")
}

// A choice is one of a few lower-case words. The user may write it in any case.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }
func (c *choice) String() string { return c.value }

func (c *choice) Set(text string) error {
	word := strings.ToLower(text)
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("write one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = word
	return nil
}

// A duration is a length of time above 0, such as 90s or 30d. The zero value means that the flag is not set.
type duration schemareg.Duration

func (*duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return schemareg.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	var parsed schemareg.Duration
	if err := parsed.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if parsed <= 0 {
		return errors.New("it must be above 0")
	}
	*d = duration(parsed)
	return nil
}

// A revisionFlag is --if-revision. Since 0 is a revision to ask for, it must know whether it was given.
type revisionFlag struct {
	cmd      *cobra.Command
	revision int64
}

func (f *revisionFlag) add(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().Int64Var(&f.revision, "if-revision", 0,
		"write only if the value has this `revision`; with 0, only if there is no value")
}

// condition returns the zero Condition, which always holds, if the flag was not given.
func (f *revisionFlag) condition() statestore.Condition {
	if !f.cmd.Flags().Changed("if-revision") {
		return statestore.Condition{}
	}
	return statestore.IfRevision(f.revision)
}
