package boltstore

import (
	"context"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
)

func (e *engine) Tenant(_ context.Context, name string) (storage.Engine, error) {
	tenant := &engine{
		file:         e.file,
		clock:        e.clock,
		limits:       e.limits,
		tenantBucket: []byte(tenantPrefix + name),
		committed:    make([]signal, e.Partitions()),
	}
	err := e.file.write(func(tx *bbolt.Tx) (changed bool, err error) {
		if tx.Bucket(tenant.tenantBucket) != nil {
			return false, nil
		}
		return true, tenant.createPartitions(tx)
	})
	return tenant, err
}

// createPartitions creates the tenant's bucket, and the buckets of all its partitions.
func (e *engine) createPartitions(tx *bbolt.Tx) error {
	tenant, err := tx.CreateBucket(e.tenantBucket)
	if err != nil {
		return err
	}
	for index := range e.Partitions() {
		root, err := createBuckets(tenant, partitionName(index), partitionBuckets)
		if err != nil {
			return err
		}
		if err := root.Put(headKey, encodeInt(e.clock().UnixMicro())); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) Tenants(context.Context) ([]string, error) {
	var names []string
	err := e.file.read(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(bucket []byte, _ *bbolt.Bucket) error {
			if name, isTenant := tenantOf(string(bucket)); isTenant {
				names = append(names, name)
			}
			return nil
		})
	})
	return names, err
}

// tenantOf returns the name of the tenant that a bucket at the root belongs to.
func tenantOf(bucket string) (name string, isTenant bool) {
	name, isTenant = strings.CutPrefix(bucket, tenantPrefix)
	return name, isTenant && storage.CheckTenant(name) == nil
}
