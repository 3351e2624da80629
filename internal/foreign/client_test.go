package foreign_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestBadOptionsAreRefusedWithoutShowingThePassword(t *testing.T) {
	for opts, phrase := range map[foreign.Options]string{
		{URL: "https://u:s3cret/x@localhost"}:                 "%2F",
		{URL: "https://u:12/s3cret@localhost"}:                "%2F",
		{URL: "u:s3cret@localhost:8081"}:                      "https://",
		{URL: "https://localhost?key=s3cret"}:                 "no query",
		{URL: "https://u:s3cret@localhost", UserInfo: "u:pw"}: "twice",
		{URL: "https://localhost", UserInfo: "s3cret"}:        "USER:PASSWORD",
	} {
		_, err := foreign.New(opts)
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v gives %v", opts, err)
		}
	}
}

func TestAnErrorSaysWhatTheRegistryAnsweredAndHidesTheCredentials(t *testing.T) {
	for status, phrase := range map[int]string{
		http.StatusOK:           "not a registry's JSON",
		http.StatusFound:        "302 Found",
		http.StatusUnauthorized: "check the credentials",
		http.StatusNotFound:     "404 Not Found",
		http.StatusBadGateway:   `"***, from u with ***"`,
	} {
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, "%s, from %s with %s", r.Header.Get("Authorization")[len("Basic "):], user, password)
		}))
		t.Cleanup(echo.Close)
		_, err := connect(t, strings.Replace(echo.URL, "//", "//u:s3cret%2F@", 1)).ReadAll(t.Context())
		testkit.WantError(t, err, errcode.Unavailable, echo.URL, phrase)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestUnsupportedSubjectsArePassedOver(t *testing.T) {
	answers := map[string]string{
		"/subjects?deleted=true": `["a/b", "proto", "ruled", "direct", "chained", ":.staging:x"]`,
		"/config":                `{"compatibilityLevel":"FULL"}`,
		"/config/a%2Fb":          `{"compatibilityLevel":"NONE"}`,
	}
	for subject, version := range map[string]string{
		"a%2Fb":   `{"id":1,"schema":"\"int\"","ruleSet":{"domainRules":[]},"metadata":{"tags":{"f":["PII"]}}}`,
		"proto":   `{"id":2,"schema":"message M {}","schemaType":"PROTOBUF"}`,
		"ruled":   `{"id":3,"schema":"\"long\"","ruleSet":{"domainRules":[{"name":"encrypt"}]}}`,
		"direct":  avro(4, `"R"`, subjects.Reference{Name: "R", Subject: "ruled", Version: 1}),
		"chained": avro(5, `"D"`, subjects.Reference{Name: "D", Subject: "direct", Version: 1}),
	} {
		answers["/subjects/"+subject+"/versions?deleted=true"] = "[1]"
		answers["/subjects/"+subject+"/versions/1?deleted=true"] = version
	}
	contents := testkit.Must(connect(t, startFake(t, answers).URL).ReadAll(t.Context()))

	got := fmt.Sprint(contents.Versions, contents.Levels, contents.WithMetadata)
	if want := `[{a/b 1 1 "int" [] true}] map[:FULL a/b:NONE] [a/b]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	reasons := map[string]string{
		":.staging:x": "context", "proto": "PROTOBUF", "ruled": "rule set", "direct": `"ruled"`, "chained": `"direct"`,
	}
	for _, passed := range contents.PassedOver {
		if strings.Contains(passed.Reason, reasons[passed.Subject]) {
			delete(reasons, passed.Subject)
		}
	}
	if len(reasons) > 0 {
		t.Errorf("%v lacks %v", contents.PassedOver, reasons)
	}
}
