package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/statestoretest"
)

// A smallDisk fails once it has taken so many bytes.
type smallDisk struct{ free int }

var errDiskFull = errors.New("the disk is full")

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.free)
	d.free -= n
	if n < len(p) {
		return n, errDiskFull
	}
	return n, nil
}

func TestAFailedExportNamesWhoseFaultItIs(t *testing.T) {
	server := statestoretest.New(t, teststore.Pump10)
	testkit.Must(server.Store.Apply(t.Context(), putAt(1)))
	var file bytes.Buffer
	wantEqual(t, testkit.Must(server.Client.Export(t.Context(), &file, statestore.ExportOptions{})), 1)
	export := file.Bytes()
	half := export[:len(export)/2]
	silentAfterHalf := roundTripper(func(r *http.Request) (*http.Response, error) {
		return response(http.StatusOK, io.MultiReader(bytes.NewReader(half), silence{r})), nil
	})

	t.Run("the writer", func(t *testing.T) {
		// Exports differ in length by a few bytes, because the time in the header drops its final zeros.
		for _, free := range []int{0, len(half), len(export) - 10} {
			for _, exporter := range []statestore.Exporter{server.Store, server.Client} {
				_, err := exporter.Export(t.Context(), &smallDisk{free}, statestore.ExportOptions{})
				testkit.WantError(t, err, errDiskFull)
				if errors.Is(err, statestore.ErrUnavailable) || strings.Contains(err.Error(), "server") {
					t.Errorf("%T blames the server: %v", exporter, err)
				}
			}
		}
	})
	t.Run("the caller", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			c := mocked(silentAfterHalf, client.Options{})
			_, err := c.Export(ctx, io.Discard, statestore.ExportOptions{})
			testkit.WantError(t, err, context.DeadlineExceeded, "given up")
		})
	})
	t.Run("a silent server", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := mocked(silentAfterHalf, client.Options{})
			_, err := c.Export(t.Context(), io.Discard, statestore.ExportOptions{})
			testkit.WantError(t, err, statestore.ErrUnavailable, "silent for 30s")
		})
	})
	t.Run("a server that breaks off", func(t *testing.T) {
		c := mocked(func(*http.Request) (*http.Response, error) {
			return response(http.StatusOK, bytes.NewReader(half)), nil
		}, client.Options{})
		_, err := c.Export(t.Context(), io.Discard, statestore.ExportOptions{})
		testkit.WantError(t, err, statestore.ErrUnavailable, "server's log")
	})
}
