package httpapi

import (
	"errors"

	"github.com/statestored/statestored/internal/store/exportfile"
)

// export serves GET /v1/export. If it fails midway, the answer is broken off.
func export(r *request) error {
	s, err := r.openStream(exportfile.MediaType)
	if err != nil {
		return err
	}
	defer s.close()
	err = s.source.Export(s)
	if errors.Is(err, errHeadOnly) {
		return nil
	}
	return err
}
