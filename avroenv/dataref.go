package avroenv

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
)

const hashPrefix = "sha256:"

// ErrDataMismatch means that what was fetched is not what its DataRef describes.
var ErrDataMismatch = errors.New("the fetched data does not match its data_ref")

// A Fetcher opens the URL of a DataRef. Any writer can choose that URL, so a
// Fetcher should refuse those outside the places that it expects.
type Fetcher func(ctx context.Context, url string) (io.ReadCloser, error)

// NewDataRef describes a payload that the caller has put at a URL.
func NewDataRef(url string, payload []byte) DataRef {
	sum := sha256.Sum256(payload)
	return DataRef{URL: url, SizeBytes: int64(len(payload)), ContentHash: hashPrefix + hex.EncodeToString(sum[:])}
}

// Fetch returns the payload, once its size and hash are checked. It reads at
// most one byte more than SizeBytes.
func (d DataRef) Fetch(ctx context.Context, fetch Fetcher) ([]byte, error) {
	body, err := fetch(ctx, d.URL)
	var payload []byte
	if err == nil {
		payload, err = io.ReadAll(io.LimitReader(body, min(d.SizeBytes, math.MaxInt64-1)+1))
		err = errors.Join(err, body.Close())
	}
	switch got := NewDataRef(d.URL, payload); {
	case err != nil:
		return nil, fmt.Errorf("fetching a data_ref: %w", err)
	case got.SizeBytes != d.SizeBytes:
		return nil, errcode.InvalidPayload.Errorf("%w: it is not %d bytes long", ErrDataMismatch, d.SizeBytes)
	case !strings.EqualFold(got.ContentHash, hashPrefix+strings.TrimPrefix(d.ContentHash, hashPrefix)):
		return nil, errcode.InvalidPayload.Errorf("%w: its hash is %s", ErrDataMismatch, got.ContentHash)
	}
	return payload, nil
}
