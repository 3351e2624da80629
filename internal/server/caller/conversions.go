package caller

import (
	"context"

	"github.com/statestored/statestored/schemareg"
)

// Conversions is [schemareg.Registry.Conversions]. It needs [ReadRegistry].
func (c *Caller) Conversions(ctx context.Context, typ string) ([]schemareg.Conversion, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return nil, err
	}
	return store.Registry().Conversions(ctx, typ)
}

// Conversion is [schemareg.Registry.Conversion]. It needs [ReadRegistry].
func (c *Caller) Conversion(ctx context.Context, typ string, from, to int) (schemareg.Conversion, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.Conversion{}, err
	}
	return store.Registry().Conversion(ctx, typ, from, to)
}

// SetConversion is [schemareg.Registry.SetConversion], or CheckConversion for a dry run. It needs [ProposeChange].
func (c *Caller) SetConversion(
	ctx context.Context, conversion schemareg.Conversion, dryRun bool,
) (stored schemareg.Conversion, created bool, err error) {
	store, err := c.forWriting(ctx, ProposeChange(dryRun))
	if err != nil {
		return schemareg.Conversion{}, false, err
	}
	if dryRun {
		return store.Registry().CheckConversion(ctx, conversion)
	}
	return store.Registry().SetConversion(ctx, conversion)
}

// RemoveConversion is [schemareg.Registry.RemoveConversion]. It needs [ChangeRegistry].
func (c *Caller) RemoveConversion(ctx context.Context, typ string, from, to int) error {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return err
	}
	return store.Registry().RemoveConversion(ctx, typ, from, to)
}
