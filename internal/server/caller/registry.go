package caller

import (
	"context"
	"io/fs"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// Schema is [statestore.Store.Schema]. It needs [FetchSchemas].
func (c *Caller) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error) {
	store, err := c.forReading(ctx, FetchSchemas)
	if err != nil {
		return nil, err
	}
	return store.Schema(ctx, fp)
}

// SchemaByHash is [schemareg.Registry.SchemaByHash]. It needs [FetchSchemas].
func (c *Caller) SchemaByHash(ctx context.Context, hash string) (*schemareg.Schema, error) {
	store, err := c.forReading(ctx, FetchSchemas)
	if err != nil {
		return nil, err
	}
	return store.Registry().SchemaByHash(ctx, hash)
}

// Types is [schemareg.Registry.Types]. It needs [ReadRegistry].
func (c *Caller) Types(ctx context.Context) ([]schemareg.Type, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return nil, err
	}
	return store.Registry().Types(ctx)
}

// Type is [schemareg.Registry.Type]. It needs [ReadRegistry].
func (c *Caller) Type(ctx context.Context, name string) (schemareg.Type, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.Type{}, err
	}
	return store.Registry().Type(ctx, name)
}

// Version is [schemareg.Registry.Version]. It needs [ReadRegistry].
func (c *Caller) Version(ctx context.Context, typ, selector string) (*schemareg.Schema, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return nil, err
	}
	return store.Registry().Version(ctx, typ, selector)
}

// Usage is [schemareg.Registry.Usage]. It needs [ReadRegistry].
func (c *Caller) Usage(ctx context.Context, typ string) (schemareg.Usage, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.Usage{}, err
	}
	return store.Registry().Usage(ctx, typ)
}

// Configure is [schemareg.Registry.Configure]. It needs [ChangeRegistry].
func (c *Caller) Configure(ctx context.Context, typ string, config schemareg.Config) (schemareg.Type, error) {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return schemareg.Type{}, err
	}
	return store.Registry().Configure(ctx, typ, config)
}

// SetStatus is [schemareg.Registry.SetStatus]. It needs [ChangeRegistry].
func (c *Caller) SetStatus(
	ctx context.Context, typ string, major int, change schemareg.StatusChange,
) (schemareg.Major, error) {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return schemareg.Major{}, err
	}
	return store.Registry().SetStatus(ctx, typ, major, change)
}

// Acknowledge is [schemareg.Registry.Acknowledge]. It needs [ActAsConsumer].
func (c *Caller) Acknowledge(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error) {
	store, err := c.forWriting(ctx, ActAsConsumer(consumer))
	if err != nil {
		return schemareg.Major{}, err
	}
	return store.Registry().Acknowledge(ctx, typ, major, consumer)
}

// Withdraw is [schemareg.Registry.Withdraw]. It needs [ActAsConsumer].
func (c *Caller) Withdraw(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error) {
	store, err := c.forWriting(ctx, ActAsConsumer(consumer))
	if err != nil {
		return schemareg.Major{}, err
	}
	return store.Registry().Withdraw(ctx, typ, major, consumer)
}

// Definitions is [schemareg.Registry.Definitions]. It needs [ReadRegistry].
func (c *Caller) Definitions(
	ctx context.Context, filter schemareg.DefinitionFilter,
) ([]schemareg.Definition, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return nil, err
	}
	return store.Registry().Definitions(ctx, filter)
}

// Definition is [schemareg.Registry.Definition]. It needs [ReadRegistry].
func (c *Caller) Definition(ctx context.Context, name string) (schemareg.Definition, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.Definition{}, err
	}
	return store.Registry().Definition(ctx, name)
}

// Resolve is [schemareg.Registry.Resolve]. It needs [ReadRegistry].
func (c *Caller) Resolve(ctx context.Context, topic topicpath.Topic) (schemareg.Resolution, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.Resolution{}, err
	}
	return store.Registry().Resolve(ctx, topic)
}

// Define is [schemareg.Registry.DefineWithReport]. It needs [ChangeRegistry].
func (c *Caller) Define(ctx context.Context, def schemareg.Definition) (schemareg.DefineReport, error) {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return schemareg.DefineReport{}, err
	}
	return store.Registry().DefineWithReport(ctx, def)
}

// SetState is [schemareg.Registry.SetState]. It needs [ChangeRegistry].
func (c *Caller) SetState(
	ctx context.Context, name string, change schemareg.StateChange,
) (schemareg.Definition, error) {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return schemareg.Definition{}, err
	}
	return store.Registry().SetState(ctx, name, change)
}

// RemoveDefinition is [schemareg.Registry.RemoveDefinition]. It needs [ChangeRegistry].
func (c *Caller) RemoveDefinition(ctx context.Context, name string) error {
	store, err := c.forWriting(ctx, ChangeRegistry)
	if err != nil {
		return err
	}
	return store.Registry().RemoveDefinition(ctx, name)
}

// Sync is [schemareg.Registry.Sync]. It needs [ProposeChange].
func (c *Caller) Sync(ctx context.Context, folder fs.FS, opts schemareg.SyncOptions) (schemareg.SyncReport, error) {
	store, err := c.forWriting(ctx, ProposeChange(opts.Check))
	if err != nil {
		return schemareg.SyncReport{}, err
	}
	return store.Registry().Sync(ctx, folder, opts)
}

// EnvelopeProfiles is [schemareg.Registry.EnvelopeProfiles]. It needs [ReadRegistry].
func (c *Caller) EnvelopeProfiles(ctx context.Context) ([]schemareg.EnvelopeProfile, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return nil, err
	}
	return store.Registry().EnvelopeProfiles(ctx)
}

// Events is [schemareg.Registry.Events], except that it ignores opts.Wait. To wait, use
// [Stream.Events]. It needs [ReadRegistry].
func (c *Caller) Events(ctx context.Context, opts schemareg.EventOptions) (schemareg.EventPage, error) {
	store, err := c.forReading(ctx, ReadRegistry)
	if err != nil {
		return schemareg.EventPage{}, err
	}
	opts.Wait = 0
	return store.Registry().Events(ctx, opts)
}
