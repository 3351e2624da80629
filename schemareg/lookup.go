package schemareg

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"math/bits"
	"strings"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
)

// Schema returns the schema with a fingerprint, or [ErrSchemaNotFound]. If several minors
// share the fingerprint, it returns the earliest. Once a process has seen the schema, the
// answer comes from memory.
func (r *Registry) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*Schema, error) {
	return queryCached(ctx, r, func(s *state) (*Schema, error) { return s.schemaByFingerprint(fp) })
}

// SchemaByHash is like [Registry.Schema], but takes a hash in hex: the fingerprint, or the
// SHA-256 or MD5 of the schema's canonical form. The length of the text says which.
func (r *Registry) SchemaByHash(ctx context.Context, hash string) (*Schema, error) {
	isDigest := len(hash) == hex.EncodedLen(sha256.Size) || len(hash) == hex.EncodedLen(md5.Size)
	if !isDigest {
		fp, err := fingerprint.Parse(hash)
		if err != nil {
			return nil, err
		}
		return r.Schema(ctx, fp)
	}
	return queryCached(ctx, r, func(s *state) (*Schema, error) {
		if schema := s.byDigest[strings.ToLower(hash)]; schema != nil {
			return schema, nil
		}
		return nil, errcode.SchemaNotFound.Errorf("no schema's canonical form has the hash %s", errcode.Quote(hash))
	})
}

func (s *state) schemaByFingerprint(fp fingerprint.Fingerprint) (*Schema, error) {
	if schema := s.byFingerprint[fp]; schema != nil {
		return schema, nil
	}
	return nil, errcode.SchemaNotFound.Errorf("no schema has the fingerprint %s; %s", fp, s.fingerprintHint(fp))
}

// fingerprintHint says what to do about an unknown fingerprint. It recognizes two common
// mistakes: the wrong byte order, and the variant that the library hamba/avro computes.
func (s *state) fingerprintHint(fp fingerprint.Fingerprint) string {
	reversed := bits.ReverseBytes64(fp.Uint64())
	for _, crc := range []uint64{reversed, fp.Uint64()} {
		meant := s.byHambaCRC[crc]
		if meant != nil && meant.codec.CRC64 != crc {
			return "this is hamba/avro's variant, which hashes logical types: " +
				meant.String() + " has " + meant.Fingerprint().String()
		}
	}
	if meant := s.byFingerprint[fingerprint.FromUint64(reversed)]; meant != nil {
		return "its bytes are reversed: " + meant.String() + " has " + meant.Fingerprint().String()
	}
	return "register the schema first"
}

// Version returns one version of a type. typ is the type's full or short name. The selector
// is a version such as "1.2", a major such as "1" for that major's newest minor, or "latest"
// for the highest version. The error is [ErrTypeNotFound] or [ErrSchemaNotFound] if the type
// or the version does not exist.
func (r *Registry) Version(ctx context.Context, typ, selector string) (*Schema, error) {
	query := func(s *state) (*Schema, error) { return snapshot{s}.Version(typ, selector) }
	// An exact version never changes, but the newest one may have.
	if strings.Contains(selector, ".") {
		return queryCached(ctx, r, query)
	}
	return queryLatest(ctx, r, query)
}

// typeNamed finds a type by its full name, or else by its short name.
func (s *state) typeNamed(name string) (typeState, error) {
	if t, ok := s.types[name]; ok {
		return t, nil
	}
	if t, ok := s.types[s.typeByAttribute[name]]; ok {
		return t, nil
	}
	return typeState{}, errcode.TypeNotFound.Errorf("no type is called %s; %s", errcode.Quote(name), s.typeHint(name))
}

// typeHint says what to do about a name that no type has.
func (s *state) typeHint(name string) string {
	short := avroname.Short(name)
	typ, major := avroname.CutMajor(short)
	if major > 0 && s.typeByAttribute[typ] != "" {
		return "leave out the major, and write " + typ
	}
	for attribute := range s.typeByAttribute {
		if strings.EqualFold(attribute, short) {
			return "did you mean " + attribute + "?"
		}
	}
	return "register a schema named " + errcode.Quote(short) + " or " + errcode.Quote(short+"_v1") + " first"
}
