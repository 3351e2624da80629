package foreign

import (
	"context"
	"errors"
	"fmt"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/schemareg"
)

// upstreamActor is the author that events name for a schema that was fetched. The caller whose frame
// had the id has not chosen the schema, and needs no right to change the registry.
const upstreamActor = "upstream-registry"

// For returns a tenant's ids and subjects as they are on a server with this upstream: an unknown id
// is fetched and registered, frames carry only the upstream's ids, and subjects cannot be changed.
func (u *Upstream) For(tenant string, registry *schemareg.Registry) subjects.Registry {
	return view{Registry: registry.As(upstreamActor).Subjects(), upstream: u, tenant: tenant}
}

type view struct {
	subjects.Registry // the tenant's own
	upstream          *Upstream
	tenant            string
}

func (v view) SchemaByID(ctx context.Context, id int) (subjects.Schema, error) {
	schema, err := v.Registry.SchemaByID(ctx, id)
	if !errors.Is(err, subjects.SchemaNotFound) {
		return schema, err
	}
	err = v.upstream.share(ctx, fmt.Sprintf("adopt %d %s", id, v.tenant), func(ctx context.Context) error {
		if _, err := v.Registry.SchemaByID(ctx, id); !errors.Is(err, subjects.SchemaNotFound) {
			return err // Another fetch has just ended.
		}
		return v.adopt(ctx, id)
	})
	if err != nil {
		return subjects.Schema{}, err
	}
	return v.Registry.SchemaByID(ctx, id)
}

// adopt fetches the schema with an id, and registers it under that id.
func (v view) adopt(ctx context.Context, id int) error {
	fetched, err := v.upstream.fetch(ctx, id)
	if err != nil {
		return err
	}
	schema, err := v.Adopt(ctx, fetched)
	if errors.Is(err, errcode.OutcomeUnknown) { // The caller's own write has certainly not been made.
		return errcode.Unavailable.Errorf("storage did not answer while the schema id %d was registered", id)
	}
	if err != nil {
		return fmt.Errorf("registering the upstream registry's schema id %d: %w", id, err)
	}
	v.upstream.log.Info("schema fetched from the upstream registry",
		"tenant", v.tenant, "id", id, "fingerprint", schema.Fingerprint)
	return nil
}

// FrameID gives only an id under which the upstream has the schema, because consumers look a frame's id up there.
func (v view) FrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	id, err := v.ForeignFrameID(ctx, fp)
	if err != nil || id != 0 {
		return id, err
	}
	id, err = v.Registry.FrameID(ctx, fp)
	if err != nil {
		return 0, err
	}
	// An upstream that is a statestored, or that has imported from one, gives the schema the same id.
	// Adopting the id fails if the upstream has another schema for it.
	key := fmt.Sprintf("confirm %d %s", id, v.tenant)
	err = v.upstream.share(ctx, key, func(ctx context.Context) error { return v.adopt(ctx, id) })
	if _, isRefusal := subjects.CodeOf(err); isRefusal {
		return 0, errcode.UnsupportedFormat.Errorf(
			"a frame must carry an id of the upstream registry, and none is known here for the schema %s; "+
				"register the schema there, and then put a frame with its id or GET /v1/schema-ids/ID", fp)
	}
	return id, err
}

// readOnly returns the error for any change of a subject.
func (v view) readOnly() error {
	return subjects.NotPermitted.Errorf(
		"subjects cannot be changed here, because this server leaves ids to the upstream registry at %s; "+
			"make the change there", v.upstream.client)
}

// Register still answers for a schema that the subject has, because that changes nothing.
func (v view) Register(ctx context.Context, subject string, draft subjects.Draft) (subjects.Version, bool, error) {
	version, err := v.Lookup(ctx, subject, draft, subjects.Live)
	if _, isRefusal := subjects.CodeOf(err); isRefusal {
		err = v.readOnly()
	}
	return version, false, err
}

func (v view) DeleteSubject(context.Context, string, bool) ([]int, error) { return nil, v.readOnly() }

func (v view) DeleteVersion(context.Context, string, int, bool) (int, error) { return 0, v.readOnly() }

func (v view) SetLevel(context.Context, string, subjects.Level) (subjects.Settings, error) {
	return subjects.Settings{}, v.readOnly()
}

func (v view) SetMode(context.Context, string, subjects.Mode, bool) (subjects.Settings, error) {
	return subjects.Settings{}, v.readOnly()
}

func (v view) Import(context.Context, subjects.Batch, bool) (subjects.Report, error) {
	return subjects.Report{}, v.readOnly()
}
