package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestAnExportThatFailsMidwayIsNotAWholeAnswer(t *testing.T) {
	redis := miniredis.RunT(t)
	store := teststore.At(t, "redis://"+redis.Addr()).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	large := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 100_000)) // more than the export buffers
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", large)))
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.2.Pump", large)))
	url := teststore.Serve(t, store) + "/v1/export"

	download := func(method string) error {
		response, err := http.DefaultClient.Do(testkit.Must(http.NewRequest(method, url, nil)))
		testkit.Check(t, err)
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("got %s", response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	testkit.Check(t, download(http.MethodGet))
	testkit.Check(t, download(http.MethodHead))
	redis.HSet("statestored:{default:0/1}:values", "Site.2.Pump", "garbage")
	testkit.WantError(t, download(http.MethodGet), io.ErrUnexpectedEOF)

	t.Run("curl exits with an error", func(t *testing.T) {
		const partialFile = 18 // curl's exit status for a transfer that ends early
		curl := exec.CommandContext(t.Context(), testkit.Program(t, "curl"), "--disable", "--noproxy", "*", "-s", url)
		received, err := curl.Output()
		if len(received) == 0 || curl.ProcessState.ExitCode() != partialFile {
			t.Errorf("got %d bytes, %v", len(received), err)
		}
	})
}
