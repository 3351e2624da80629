package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/schemareg"
)

// A byteSize is a flag such as 1048576, 512KiB or 1MiB.
type byteSize int

var byteUnits = []struct {
	suffix string
	size   int
}{{"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}

func (*byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	for _, unit := range byteUnits {
		if int(*b)%unit.size == 0 {
			return strconv.Itoa(int(*b)/unit.size) + unit.suffix
		}
	}
	return ""
}

func (b *byteSize) Set(text string) error {
	for _, unit := range byteUnits {
		digits, ok := strings.CutSuffix(strings.ToLower(text), strings.ToLower(unit.suffix))
		if n, err := strconv.Atoi(strings.TrimSpace(digits)); ok && err == nil && n > 0 && n <= 1<<30/unit.size {
			*b = byteSize(n * unit.size)
			return nil
		}
	}
	return errors.New("write a size such as 65536, 512KiB or 2MiB")
}

// A choice is a flag with a few possible values.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }
func (c *choice) String() string { return c.value }

func (c *choice) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.allowed, text) {
		return fmt.Errorf("write one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}

// A duration is a flag such as 90s or 30d.
type duration schemareg.Duration

func (*duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return schemareg.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	if err := (*schemareg.Duration)(d).UnmarshalText([]byte(text)); err != nil || *d > 0 {
		return err
	}
	return errors.New("it must be above 0")
}
