package statestore

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// merge turns w into the put of the patched value. stored is the zero Entry if the patch creates the value.
func (p *patcher) merge(ctx context.Context, w *write, stored Entry) error {
	minors, err := p.minorsToTry(ctx, w, stored)
	if err != nil {
		return refusedByRules(err)
	}
	env := inheritEnvelope(p.patch.Envelope, &stored.Envelope)
	switch {
	case stored.Envelope.DataRef.IsZero():
		env.Fingerprint, env.Payload, err = p.mergePayload(w, stored, minors)
	case p.changesNothing():
		env.Fingerprint = stored.Envelope.Fingerprint
		env.DataRef = stored.Envelope.DataRef
	default:
		err = errcode.UnsupportedFormat.Errorf(
			"the value of %s is kept elsewhere, behind a data_ref, so it cannot be patched", env.Topic)
	}
	w.op = Op{Envelope: env, If: IfRevision(stored.Revision), KeepExpiry: p.patch.Envelope.TTL == 0}
	return err
}

// inheritEnvelope fills in env with the stored fields that belong to the value, and not to a single write.
func inheritEnvelope(env avroenv.Envelope, stored *avroenv.Envelope) avroenv.Envelope {
	if len(env.Attributes) == 0 {
		env.Attributes = stored.Attributes
	}
	env.CorrelationID = cmp.Or(env.CorrelationID, stored.CorrelationID)
	env.SessionID = cmp.Or(env.SessionID, stored.SessionID)
	env.TTL = cmp.Or(env.TTL, stored.TTL)
	return env
}

// minorsToTry returns the schemas that the patched value may have, best first. Those are the stored value's own
// and then the newer minors. A new value gets the schemas that a put would try.
func (p *patcher) minorsToTry(ctx context.Context, w *write, stored Entry) ([]*schemareg.Schema, error) {
	named, version := p.patch.Envelope.Fingerprint, p.patch.Version
	if stored.Revision == 0 {
		return p.writers(w, named, version)
	}
	own, err := p.store.Schema(ctx, stored.Envelope.Fingerprint)
	if err != nil {
		return nil, err
	}
	if named.IsValid() || version != "" {
		err = p.checkNamedMajor(w, own)
	} else {
		err = p.checkIsUnambiguous(w, own)
	}
	if err != nil {
		return nil, err
	}

	all, err := p.writers(w, fingerprint.Fingerprint{}, strconv.Itoa(own.Version().Major))
	if err != nil {
		return nil, err
	}
	minors := []*schemareg.Schema{own}
	for _, minor := range all {
		if minor.Version().Compare(own.Version()) > 0 {
			minors = append(minors, minor)
		}
	}
	slices.SortFunc(minors, func(a, b *schemareg.Schema) int { return a.Version().Compare(b.Version()) })
	return minors, nil
}

// checkNamedMajor refuses a patch that was written for another major than the stored value's.
// A heartbeat means the same in every major, so it keeps a value alive across a migration.
func (p *patcher) checkNamedMajor(w *write, own *schemareg.Schema) error {
	meant, err := w.registry.Writers(w.rules, p.patch.Envelope.Fingerprint, p.patch.Version)
	if len(meant) == 0 {
		return err
	}
	if major := meant[0].Version().Major; major != own.Version().Major && !p.changesNothing() {
		return errcode.MajorMismatch.Errorf("%s holds a %s, and the patch is for major %d", w.op.Envelope.Topic, own, major)
	}
	return nil
}

// checkIsUnambiguous refuses a patch without a version that sets a field which may mean one thing in the stored
// value's major, and another in the default major. After a migration, its sender may still mean the default major.
func (p *patcher) checkIsUnambiguous(w *write, own *schemareg.Schema) error {
	paths, defaultMajor := w.registry.RedefinedFields(own)
	for _, path := range paths {
		if p.sets(path) {
			return errcode.MajorMismatch.Errorf(
				"%s holds a %s, whose field %s is converted from or to that of the default major, %d; "+
					"name the version that the patch is for", w.op.Envelope.Topic, own, path, defaultMajor)
		}
	}
	return nil
}

// sets reports whether the patch has a member at a path such as location.floor.
func (p *patcher) sets(path string) bool {
	member := p.json
	for name := range strings.SplitSeq(path, ".") {
		member = member.Get(name)
	}
	return member.Kind() != jsontext.Absent
}

// writers returns the schemas that a put could have. If their major takes no writes, it leaves the refusal to the
// put, which may convert the value instead. But a conversion's error can quote the value, so a caller who may not
// read is refused here.
func (p *patcher) writers(w *write, named fingerprint.Fingerprint, version string) ([]*schemareg.Schema, error) {
	schemas, err := w.registry.Writers(w.rules, named, version)
	if len(schemas) > 0 && !p.isBlind {
		return schemas, nil
	}
	return schemas, err
}

// mergePayload applies the patch in the first of the minors that accepts it. If none does, the error is that
// of the newest minor that was tried.
//
// A newer minor fills the fields that the value lacks with its own defaults. If those have changed since, the patch
// would change fields that it does not name. So such a minor is taken only if no later one accepts the patch.
func (p *patcher) mergePayload(
	w *write, stored Entry, minors []*schemareg.Schema,
) (fingerprint.Fingerprint, []byte, error) {
	var refuser *schemareg.Schema
	var refusal error
	var lastResort *schemareg.Schema
	var lastResortPayload []byte
	for i, minor := range minors {
		if i*(len(p.patch.JSON)+len(stored.Envelope.Payload)) > maxRetriedJSON {
			break
		}
		old := stored.Envelope.Payload
		changesMinor := stored.Revision != 0 && i > 0
		if changesMinor {
			var err error
			if old, err = minor.Resolve(minors[0], old); err != nil {
				continue // This minor cannot hold the value, whatever the patch is.
			}
		}
		payload, err := p.applyTo(w.registry.Codec(minor), old, stored.Revision != 0)
		switch {
		case err != nil:
			if refuser == nil || minor.Version().Compare(refuser.Version()) > 0 {
				refuser = minor
				refusal = err
			}
		case !changesMinor || readsAlike(minors[len(minors)-1], minors[0], stored.Envelope.Payload, minor, old):
			return minor.Fingerprint(), payload, nil
		case lastResort == nil:
			lastResort = minor
			lastResortPayload = payload
		}
	}
	if lastResort != nil {
		return lastResort.Fingerprint(), lastResortPayload, nil
	}
	// A minor that this process has not seen yet may accept the patch.
	return fingerprint.Fingerprint{}, nil, refusedByRules(refusedBy(refuser, refusal))
}

// readsAlike reports whether a reader gets the same value from two payloads, each in its writer's schema.
// It is also true if the reader cannot read the first, because then there is no value to preserve.
func readsAlike(reader, writerA *schemareg.Schema, payloadA []byte, writerB *schemareg.Schema, payloadB []byte) bool {
	a, err := reader.Resolve(writerA, payloadA)
	if err != nil {
		return true
	}
	b, err := reader.Resolve(writerB, payloadB)
	return err == nil && bytes.Equal(a, b)
}

func (p *patcher) applyTo(schema *codec.Schema, old []byte, exists bool) ([]byte, error) {
	patch := codec.MergePatch{JSON: p.json, Blind: p.isBlind}
	if !exists {
		return schema.FromPatch(patch, p.store.MaxEnvelope())
	}
	return schema.Patch(old, patch, p.store.MaxEnvelope())
}
