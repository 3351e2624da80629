package confluent

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// wantClientsFault fails the test for an error that would not be sent as the client's fault.
func wantClientsFault(t *testing.T, err error) {
	t.Helper()
	if _, status := classify(err, errcode.Of(err).Status); err != nil && status >= http.StatusInternalServerError {
		t.Fatalf("%v has the status %d", err, status)
	}
}

func TestAFailureOfTheServerKeepsItsStatus(t *testing.T) {
	for err, want := range map[error][2]int{
		errcode.Unavailable.Errorf("down"):    {50001, 503},
		errcode.OutcomeUnknown.Errorf("slow"): {50002, 504},
		errcode.Overloaded.Errorf("full"):     {429, 429},
		errors.New("a bug"):                   {500, 500},
	} {
		if errorCode, status := classify(err, errcode.Of(err).Status); [2]int{int(errorCode), status} != want {
			t.Errorf("%v has the code %d and the status %d, want %v", err, errorCode, status, want)
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add([]byte(`{"schema":"\"int\"","schemaType":"AVRO","references":[{"name":"a","subject":":.:b","version":-1}],"id":-1}`))
	f.Add([]byte(`{"schema":"x","ruleSet":{"domainRules":[]},"metadata":{"a":1e999},"version":3}`))
	f.Add([]byte(`{"mode":"IMPORT","alias":null}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := parseSetting(body, "mode")
		wantClientsFault(t, err)
		draft, err := parseDraft(body)
		wantClientsFault(t, err)
		if err != nil || len(draft.References) > 0 {
			return
		}
		draft.References = nil
		again, err := parseDraft(testkit.Must(json.Marshal(draft)))
		if err != nil || !reflect.DeepEqual(again, draft) {
			t.Fatalf("%+v came back as %+v, %v", draft, again, err)
		}
	})
}

func FuzzParams(f *testing.F) {
	f.Add("a%2Fb", "latest", "12", "deleted=True&offset=1&limit=-1&subjectPrefix=:*:a")
	f.Add(":.prod:a", "-1", "x", "offset=2147483647&limit=2147483647")
	f.Add(guidOf(subjects.Schema{ID: 7}), "1", "7", "%")
	f.Fuzz(func(t *testing.T, subject, version, id, query string) {
		if id, ok := idInGUID(subject); ok && id < 0 {
			t.Fatalf("%q has the id %d", subject, id)
		}
		path := chi.RouteParams{Keys: []string{"subject", "version", "id"}, Values: []string{subject, version, id}}
		p, err := parseParams(path, query)
		wantClientsFault(t, err)
		if err == nil && p.version < 1 && p.version != subjects.Latest {
			t.Fatalf("%q is the version %d", version, p.version)
		}
		if got := page([]int{1, 2, 3}, p); got == nil || (p.limit > 0 && len(got) > p.limit) {
			t.Fatalf("%q selects %v", query, got)
		}
	})
}
