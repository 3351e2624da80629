package httpapi_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/httpapi"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A probe is a request that succeeds for the tokens named in allowed, and for no other.
type probe struct {
	target, body string
	allowed      string
}

// Every name in the default tenant that the probes do not send holds this word.
const secret = "classified"

var probeTokens = map[string]auth.Token{
	"admin":     {Identity: "ops", Scopes: []string{"admin"}},
	"registry":  {Identity: "ci", Scopes: []string{"registry"}},
	"scraper":   {Identity: "prometheus", Scopes: []string{"metrics"}},
	"worker":    {Identity: "w", Scopes: []string{"work:jobs", "read:Job.>", "write:Done.>"}},
	"reader":    {Identity: "r", Scopes: []string{"read:Site.1.>"}},
	"writer":    {Identity: "plc", Scopes: []string{"write:Site.1.>"}},
	"consumer":  {Identity: "web", Scopes: []string{"read:Yard.>"}},
	"elsewhere": {Identity: "plc", Scopes: []string{"read:Site.2.>", "write:Site.2.>"}},
}

// probes has a request for each route. A route without one fails the test.
func probes() map[string]probe {
	const (
		public        = ""
		readers       = "admin reader"
		writers       = "admin writer"
		workers       = "admin worker"
		auditors      = "admin registry"
		allButScraper = "admin registry worker reader writer consumer elsewhere"

		jobs   = "/v1/subscriptions/jobs"
		letter = jobs + "/dead-letters/Job.1.Pump"
		major  = "/v1/types/Pump/majors/2"
		ack    = major + "/acknowledgements/web"

		conversion = "/v1/types/Pump/conversions/1/2"
		toHertz    = `{"fields":{"hertz":"double(old.rpm) / 60"}}`

		entry         = `{"topic":"Site.1.Pump","value":{"rpm":2}}`
		settlements   = `{"settlements":[{"receipt":"RECEIPT","action":"extend"},{"receipt":"x","action":"complete"}]}`
		keys          = `{"versions":[{"subject":"keys","version":1,"id":8,"schema":"\"string\""}],"levels":{"keys":"NONE"}}`
		republication = `{"receipt":"RECEIPT","topic":"Done.1.Pump"}`
	)
	pumpSchema := "/v1/schemas/" + testkit.Must(fingerprint.Of(teststore.Pump10)).String()
	archive := string(testkit.Must(folder.Pack(fstest.MapFS{"a.avsc": {Data: []byte(record("Fan_v1"))}})))
	return map[string]probe{
		"GET /":               {"/", "", public},
		"GET /console/{file}": {"/console/app.js", "", public},
		"GET /openapi.yaml":   {"/openapi.yaml", "", public},
		"GET /healthz":        {"/healthz", "", public},
		"GET /readyz":         {"/readyz", "", public},
		"GET /metrics":        {"/metrics", "", "admin scraper"},
		"GET /v1/export":      {"/v1/export", "", "admin"},

		"GET /console/{folder}/{file}": {"/console/shell/api.js", "", public},
		"GET /v1/whoami":               {"/v1/whoami", "", allButScraper + " scraper"},

		"POST /v1/schemas":                        {"/v1/schemas", record("Fan_v1"), "admin"},
		"POST /v1/schemas?dry_run":                {"/v1/schemas?dry_run", record("Fan_v1"), auditors},
		"GET /v1/schemas/{hash}":                  {pumpSchema, "", allButScraper},
		"GET /v1/schemas/{hash}/id":               {pumpSchema + "/id", "", allButScraper},
		"GET /v1/schema-ids/{id}":                 {"/v1/schema-ids/7", "", allButScraper},
		"POST /v1/subjects/import":                {"/v1/subjects/import", keys, "admin"},
		"POST /v1/subjects/import?dry_run":        {"/v1/subjects/import?dry_run", keys, auditors},
		"GET /v1/types":                           {"/v1/types", "", auditors},
		"GET /v1/types/{type}":                    {"/v1/types/Pump", "", auditors},
		"GET /v1/types/{type}/versions/{version}": {"/v1/types/Pump/versions/1", "", auditors},
		"GET /v1/types/{type}/usage":              {"/v1/types/Pump/usage", "", auditors},
		"GET /v1/types/{type}/diff":               {"/v1/types/Pump/diff?from=1", "", auditors},
		"PUT /v1/types/{type}/config":             {"/v1/types/Pump/config", `{"default_major":2}`, "admin"},

		"PUT /v1/types/{type}/majors/{major}/status": {major + "/status", `{"status":"retired"}`, "admin"},

		"PUT /v1/types/{type}/majors/{major}/acknowledgements/{consumer}":    {ack, "", "admin consumer"},
		"DELETE /v1/types/{type}/majors/{major}/acknowledgements/{consumer}": {ack, "", "admin consumer"},

		"GET /v1/types/{type}/conversions":                     {"/v1/types/Pump/conversions", "", auditors},
		"GET /v1/types/{type}/conversions/{from}/{to}":         {conversion, "", auditors},
		"PUT /v1/types/{type}/conversions/{from}/{to}":         {conversion, toHertz, "admin"},
		"PUT /v1/types/{type}/conversions/{from}/{to}?dry_run": {conversion + "?dry_run", toHertz, auditors},
		"DELETE /v1/types/{type}/conversions/{from}/{to}":      {conversion, "", "admin"},

		"GET /v1/topics":              {"/v1/topics", "", auditors},
		"GET /v1/topics/{name}":       {"/v1/topics/yard", "", auditors},
		"PUT /v1/topics/{name}":       {"/v1/topics/yard", `{"pattern":"Yard.*.Pump","producer":"p"}`, "admin"},
		"DELETE /v1/topics/{name}":    {"/v1/topics/yard", "", "admin"},
		"PUT /v1/topics/{name}/state": {"/v1/topics/yard/state", `{"state":"active"}`, "admin"},
		"GET /v1/resolve/*":           {"/v1/resolve/Yard.1.Pump", "", auditors},
		"POST /v1/sync":               {"/v1/sync", archive, "admin"},
		"POST /v1/sync?dry_run":       {"/v1/sync?dry_run", archive, auditors},
		"GET /v1/events":              {"/v1/events", "", auditors},
		"GET /v1/envelope-profiles":   {"/v1/envelope-profiles", "", auditors},

		"GET /v1/state/*":     {pump, "", readers},
		"GET /v1/history/*":   {"/v1/history/Site.1.Pump", "", readers},
		"PUT /v1/state/*":     {pump, `{"rpm":2}`, writers},
		"PATCH /v1/state/*":   {pump, `{"rpm":2}`, writers},
		"DELETE /v1/state/*":  {pump, "", writers},
		"GET /v1/state":       {"/v1/state?under=Site.1", "", readers},
		"DELETE /v1/state":    {"/v1/state?under=Site.1", "", writers},
		"POST /v1/validate/*": {"/v1/validate/Site.1.Pump", `{"rpm":2}`, writers},
		"POST /v1/batch/get":  {"/v1/batch/get", `{"topics":["Site.1.Pump"]}`, readers},
		"POST /v1/batch/put":  {"/v1/batch/put", `{"entries":[` + entry + `]}`, writers},
		"POST /v1/txn":        {"/v1/txn", `{"ops":[` + entry + `]}`, writers},
		"GET /v1/watch":       {"/v1/watch?under=Site.1", "", readers},
		"GET /v1/count":       {"/v1/count?under=Site.1", "", readers},
		"GET /v1/refusals":    {"/v1/refusals", "", "admin worker reader consumer elsewhere"},
		"GET /v1/tree":        {"/v1/tree?under=Site.1", "", readers},

		"POST /v1/types/{type}/migrate": {"/v1/types/Pump/migrate?to=2&dry_run",
			`{"conversion":{"from":1,"fields":{"hertz":"double(old.rpm) / 60.0"}}}`, "admin"},

		"GET /v1/subscriptions":           {"/v1/subscriptions", "", auditors + " worker"},
		"GET /v1/subscriptions/{name}":    {jobs, "", auditors + " worker"},
		"PUT /v1/subscriptions/{name}":    {jobs, `{"pattern":"Job.>","lease":"1m"}`, "admin"},
		"DELETE /v1/subscriptions/{name}": {jobs, "", "admin"},

		"POST /v1/subscriptions/{name}/receive":   {jobs + "/receive?max=9", "", workers},
		"POST /v1/subscriptions/{name}/settle":    {jobs + "/settle", settlements, workers},
		"POST /v1/subscriptions/{name}/republish": {jobs + "/republish", republication, workers},

		"GET /v1/subscriptions/{name}/dead-letters":                 {jobs + "/dead-letters", "", workers},
		"POST /v1/subscriptions/{name}/dead-letters/replay":         {jobs + "/dead-letters/replay", "", workers},
		"DELETE /v1/subscriptions/{name}/dead-letters":              {jobs + "/dead-letters", "", workers},
		"POST /v1/subscriptions/{name}/dead-letters/{topic}/replay": {letter + "/replay", "", workers},
		"DELETE /v1/subscriptions/{name}/dead-letters/{topic}":      {letter, "", workers},
	}
}

// populate gives a tenant what the probes ask for, with a word in every place that they can show.
// It returns the receipt of a message that is leased.
func populate(t *testing.T, store *statestore.Store, word string) (receipt string) {
	ctx, r := t.Context(), store.Registry().As(word)
	teststore.Register(t, r, record("Of"+word+"_v1"), `{"doc":"`+word+`",`+teststore.Pump10[1:], teststore.Pump20)
	testkit.Must(r.Subjects().Adopt(ctx, subjects.Foreign{ID: 7, Text: record("Of" + word + "_v1")}))
	_, _, err := r.Define(ctx, schemareg.Definition{
		Name: "yard", Pattern: topicpath.MustParsePattern("Yard.*.Pump"), Producer: word, State: schemareg.StateDraft,
		Consumers: []schemareg.Consumer{{ID: "web", Majors: []int{1}}, {ID: word, Majors: []int{1, 2}}},
	})
	testkit.Check(t, err)
	_, _, err = r.SetConversion(ctx, schemareg.Conversion{
		Type: "Pump", From: 1, To: 2, Fields: map[string]string{"hertz": "double(old.rpm) // " + word},
	})
	testkit.Check(t, err)
	op := teststore.JSON("Site.1.Pump", `{"rpm":1}`)
	op.Envelope.CorrelationID = word
	testkit.Must(store.Apply(ctx, op))
	testkit.Must(store.Apply(ctx, teststore.JSON("Site.1.Of"+word, "{}")))

	_, _, err = store.Subscribe(ctx, schemareg.Subscription{Name: "jobs", Pattern: topicpath.MustParsePattern("Job.>")})
	testkit.Check(t, err)
	for _, topic := range []string{"Job.1.Pump", "Job.2.Pump", "Job.3.Pump"} {
		op.Envelope.Topic = topicpath.MustParse(topic)
		testkit.Must(store.Apply(ctx, op))
	}
	held := testkit.Must(store.Receive(ctx, "jobs", statestore.ReceiveOptions{Max: 2}))
	testkit.Must(store.Settle(ctx, "jobs",
		[]statestore.Settlement{{Receipt: held[0].Receipt, Action: statestore.MoveToDeadLetters}}))
	return held[1].Receipt
}

// contents returns numbers that change with every change to a tenant.
func contents(t *testing.T, store *statestore.Store) (revisions []int64) {
	for _, e := range testkit.Must(store.List(t.Context(), statestore.ListOptions{})).Entries {
		revisions = append(revisions, e.Revision)
	}
	jobs := testkit.Must(store.Subscription(t.Context(), "jobs"))
	return append(revisions, jobs.Backlog, jobs.InFlight, jobs.DeadLetters,
		testkit.Must(store.Registry().Events(t.Context(), schemareg.EventOptions{})).Latest)
}

// try sends a probe, and returns the status and the answer's headers and body. It reads a stream
// up to "synced". If an element of a batch is forbidden, the status is 403.
func (s server) try(method string, p probe, token string) (status int, answer string) {
	resp := s.request(method+" "+p.target, p.body, "Authorization: Bearer "+token)
	defer func() { testkit.Check(s, resp.Body.Close()) }()
	var text strings.Builder
	testkit.Check(s, resp.Header.Write(&text))
	for lines := bufio.NewScanner(resp.Body); lines.Scan() && lines.Text() != "event: synced"; {
		var exported exportfile.Line
		_ = json.Unmarshal(lines.Bytes(), &exported) // Most answers are no export.
		text.WriteString(lines.Text() + string(exported.Event) + string(exported.Envelope))
	}
	if strings.Contains(text.String(), `"code":"forbidden"`) {
		return http.StatusForbidden, text.String()
	}
	return resp.StatusCode, text.String()
}

// A probeTest sends one probe with every token.
type probeTest struct {
	*testing.T
	method   string
	probe    probe
	access   caller.Access
	secrets  map[string]string // of probeTokens, by the same names
	outsider string            // an admin's token of the tenant acme
}

// start serves a new store with the secret in it. It returns the probe with that store's receipt.
func (t probeTest) start() (server, probe) {
	store := teststore.Miniredis(t.T).Open(statestore.Options{})
	p := t.probe.withReceipt(populate(t.T, store, secret))
	return server{t.T, teststore.ServeTo(t.T, store, t.access), store}, p
}

func (p probe) withReceipt(receipt string) probe {
	p.body = strings.ReplaceAll(p.body, "RECEIPT", receipt)
	return p
}

// want checks a probe's status, where 200 stands for any success, and that the secret stays hidden.
func (t probeTest) want(s server, p probe, who, token string, want int) {
	t.Helper()
	status, answer := s.try(t.method, p, token)
	if status < 300 {
		status = http.StatusOK
	}
	if status != want || strings.Contains(answer, secret) {
		t.Errorf("%s: status %d, want %d: %s", who, status, want, answer)
	}
}

func (t probeTest) run() {
	s, p := t.start()
	before := contents(t.T, s.store)
	allowed := strings.Fields(p.allowed)
	if len(allowed) == 0 {
		t.want(s, p, "nobody", "", http.StatusOK)
		return
	}
	t.want(s, p, "nobody", "", http.StatusUnauthorized)
	t.want(s, p, "a guess", "sst_guess", http.StatusUnauthorized)
	for name, token := range t.secrets {
		if !slices.Contains(allowed, name) {
			t.want(s, p, name, token, http.StatusForbidden)
		}
	}

	// Another tenant's admin succeeds only once that tenant has the same things, and then gets its own.
	if _, answer := s.try(t.method, p, t.outsider); strings.Contains(answer, secret) {
		t.Errorf("another tenant got %s", answer)
	}
	acme := testkit.Must(s.store.Tenant(t.Context(), "acme"))
	inAcme := t.probe.withReceipt(populate(t.T, acme, "public"))
	wantInAcme := http.StatusOK
	if p.target == "/metrics" { // They describe all tenants.
		wantInAcme = http.StatusForbidden
	}
	t.want(s, inAcme, "another tenant", t.outsider, wantInAcme)
	if after := contents(t.T, s.store); !slices.Equal(before, after) {
		t.Errorf("the tenant changed from %v to %v", before, after)
	}

	for _, name := range allowed {
		s, p := t.start()
		if status, answer := s.try(t.method, p, t.secrets[name]); status >= 300 {
			t.Errorf("%s: status %d: %s", name, status, answer)
		}
	}
}

// allRoutes returns every route of the server, as in "GET /v1/types". It includes HEAD routes.
func allRoutes(t *testing.T) (routes []string) {
	gateway := caller.NewGateway(teststore.Bolt(t).Open(statestore.Options{}), caller.Access{}, quiet)
	collect := func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routes = append(routes, method+" "+path)
		return nil
	}
	testkit.Check(t, chi.Walk(httpapi.New(gateway, quiet).(chi.Routes), collect))
	return routes
}

func TestEveryRouteChecksScopeAndTenant(t *testing.T) {
	tokens := teststore.NewTokens(t)
	secrets := map[string]string{}
	for name, token := range probeTokens {
		secrets[name] = tokens.Add(token)
	}
	outsider := tokens.Add(auth.Token{Identity: "ops", Tenant: "acme", Scopes: []string{"admin"}})

	all := probes()
	used := map[string]bool{}
	for _, route := range allRoutes(t) {
		method, _, _ := strings.Cut(route, " ")
		route = strings.Replace(route, http.MethodHead, http.MethodGet, 1)
		if _, ok := all[route]; !ok {
			t.Errorf("%s has no probe", route)
		}
		for _, name := range []string{route, route + "?dry_run"} {
			p, ok := all[name]
			if !ok {
				continue
			}
			used[name] = true
			t.Run(method+" "+p.target, func(t *testing.T) {
				probeTest{T: t, method: method, probe: p, access: tokens.Access, secrets: secrets,
					outsider: outsider}.run()
			})
		}
	}
	if len(used) != len(all) {
		t.Errorf("only %d of %d probes have a route", len(used), len(all))
	}
}
