package tenant

import (
	"context"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// A RegistryCopy is one partition's copy of the registry, as it is stored.
type RegistryCopy struct {
	Hash    storage.RegistryHash
	Records [][]byte
}

// ReadRegistryCopy reads a partition's copy of the registry.
func ReadRegistryCopy(ctx context.Context, engine storage.RegistryLog, partition int) (stored RegistryCopy, err error) {
	stored.Hash, err = engine.RegistryHash(ctx, partition)
	if err == nil {
		stored.Records, err = engine.ReadRegistry(ctx, partition, 0)
	}
	return stored, err
}

// IsSound reports whether the records match the hash.
func (c RegistryCopy) IsSound() bool { return storage.EmptyRegistry.LeadsTo(c.Hash, c.Records) }

// RestoreRegistry mends partition 0's copy of the registry, if that is damaged and another partition has
// the records that match its hash. The other copies follow partition 0's, so its damage would spread.
func (t *Tenant) RestoreRegistry(ctx context.Context) error {
	first, err := ReadRegistryCopy(ctx, t.Engine, 0)
	if err != nil || first.IsSound() {
		return err
	}
	for _, p := range t.Partitions[1:] {
		other, err := ReadRegistryCopy(ctx, t.Engine, p.Index)
		if err != nil || storage.EmptyRegistry.Next(other.Records...) != first.Hash {
			continue
		}
		t.Log.Error("partition 0's copy of the registry is damaged; restoring it", "from", p.Index)
		_, err = t.Engine.ReplaceRegistry(ctx, 0, first.Hash, other.Records)
		return err
	}
	return nil
}

// explainRegistryError gives the code Damaged to a failure to read the registry, if damage is its cause.
func (t *Tenant) explainRegistryError(ctx context.Context, cause error) error {
	if first, err := ReadRegistryCopy(ctx, t.Engine, 0); err != nil || first.IsSound() {
		return cause
	}
	return errcode.Damaged.Errorf("the registry of the tenant %s is damaged, and has no sound copy: %v", t.Name, cause)
}
