package statestore_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

var (
	valveFields = []string{
		field("open", "boolean"),
		field("code", "string", `"default":""`),
		field("counts", `{"type":"map","values":"int"}`, `"default":{}`),
		field("spot", `["null",`+record("Spot", field("x", "int"), field("y", "int"))+`]`, `"default":null`),
	}
	valve10 = record("Valve_v1", valveFields...)
	valve11 = record("Valve_v1", strings.Join(valveFields, ","), field("site", "string", `"default":"here"`))
	valve12 = record("Valve_v1", strings.Join(valveFields, ","), field("site", "string", `"default":"here"`),
		field("floor", "int", `"default":0`))
	valve20 = record("Valve_v2", field("open", "double"))

	valve = topicpath.MustParse(valveTopic)
)

const valveTopic = "Site.köln~2F1.Valve"

func valvePatch(text string) statestore.Patch {
	return statestore.Patch{Envelope: avroenv.Envelope{Topic: valve}, JSON: []byte(text)}
}

func mustPatch(t *testing.T, api teststore.API, patch statestore.Patch) statestore.Result {
	t.Helper()
	result, err := api.Patch(t.Context(), patch)
	testkit.Check(t, err)
	return result
}

func wantPatchRefused(t *testing.T, api teststore.API, patch statestore.Patch, want error, phrases ...string) {
	t.Helper()
	_, err := api.Patch(t.Context(), patch)
	testkit.WantError(t, err, want, phrases...)
}

func valveJSON(t *testing.T, api teststore.API) string {
	env := testkit.Must(api.Get(t.Context(), valve)).Envelope
	schema := testkit.Must(api.Schema(t.Context(), env.Fingerprint))
	return string(testkit.Must(schema.AppendJSON(nil, env.Payload, schemareg.PlainJSON)))
}

func TestAPatchKeepsWhatItDoesNotName(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, valve10)
		wantPatchRefused(t, w, valvePatch(`{"open":true}`), statestore.ErrTopicNotFound)
		op := jsonOp(valveTopic, `{"open":true,"code":"c","counts":{"a":1,"b":2},"spot":{"x":1,"y":2}}`)
		op.Envelope.TTL = time.Hour
		op.Envelope.Attributes = map[string]string{"k": "v"}
		op.Envelope.SessionID = "s"
		op.Envelope.MessageID = "first"
		apply(t, w, op)
		before := testkit.Must(w.Get(ctx, valve))

		time.Sleep(2 * time.Millisecond) // A renewal would now show.
		result := mustPatch(t, w, valvePatch(`{"open":false,"counts":{"a":null,"c":3},"spot":{"y":5}}`))
		testkit.WantJSON(t, valveJSON(t, w), `{"open":false,"code":"c","counts":{"b":2,"c":3},"spot":{"x":1,"y":5}}`)
		after := testkit.Must(w.Get(ctx, valve))
		env := after.Envelope
		if after.Revision != result.Revision || result.Created || !after.ExpiresAt.Equal(before.ExpiresAt) {
			t.Errorf("%+v after %+v gave %+v", result, before, after)
		}
		if !maps.Equal(env.Attributes, op.Envelope.Attributes) || env.SessionID != "s" || env.MessageID != "" ||
			!env.ProducedAt.After(before.Envelope.ProducedAt) {
			t.Errorf("got the envelope %+v", env)
		}

		heartbeat := valvePatch(`{}`)
		heartbeat.Envelope.TTL = 2 * time.Hour
		mustPatch(t, w, heartbeat)
		renewed := testkit.Must(w.Get(ctx, valve))
		if renewed.ExpiresAt.Sub(renewed.StoredAt) != 2*time.Hour || string(renewed.Envelope.Payload) != string(env.Payload) {
			t.Errorf("the heartbeat gave %+v", renewed)
		}

		for _, text := range []string{``, `{`, `[]`, `null`, `{"open":null}`, `{"shut":true}`} {
			wantPatchRefused(t, w, valvePatch(text), statestore.ErrInvalidPayload)
		}
		wantPatchRefused(t, w, statestore.Patch{Envelope: heartbeat.Envelope}, statestore.ErrInvalidPayload)
		wantPatchRefused(t, w, valvePatch(`{"code":"`+strings.Repeat("x", 1<<20)+`"}`), statestore.ErrTooLarge)
		teststore.WantSound(t, w.Store)
	})
}

func TestAPatchKeepsTheVersionUnlessItNeedsANewerMinor(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, valve10)
		apply(t, w, jsonOp(valveTopic, `{"open":true}`))
		teststore.Register(t, w.Registry, valve11, valve12, valve20)
		wantPatchRefused(t, w, valvePatch(`{"floor":"top"}`), statestore.ErrInvalidPayload, "expected int", "1.2")
		for _, step := range [][2]string{{`{"code":"c"}`, "1.0"}, {`{"site":"x"}`, "1.1"}, {`{"code":"d"}`, "1.1"}} {
			if got := mustPatch(t, w, valvePatch(step[0])).Version.String(); got != step[1] {
				t.Errorf("%s gave the version %s, want %s", step[0], got, step[1])
			}
		}
		testkit.WantJSON(t, valveJSON(t, w), `{"open":true,"code":"d","counts":{},"spot":null,"site":"x"}`)

		upgrade := jsonOp(valveTopic, `{"open":0.5}`)
		upgrade.Version = "2"
		apply(t, w, upgrade)
		mustPatch(t, w, valvePatch(`{"open":0.75}`))
		forMajor1 := valvePatch(`{"open":1}`)
		forMajor1.Version = "1"
		wantPatchRefused(t, w, forMajor1, statestore.ErrMajorMismatch, "Valve 2.0")
	})
}

func TestPatchConditionsAndDryRuns(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, valve10)
		patch := valvePatch(`{"open":true,"counts":{"a":null}}`)
		patch.If = statestore.IfPresent()
		wantPatchRefused(t, w, patch, statestore.ErrRevisionMismatch, "holds no value")
		patch.If = statestore.IfAbsent()
		created := mustPatch(t, w, patch)
		wantPatchRefused(t, w, patch, statestore.ErrRevisionMismatch)

		patch = valvePatch(`{"open":false}`)
		patch.If = statestore.IfRevision(created.Revision)
		patch.DryRun = true
		if got := mustPatch(t, w, patch); got.Outcome != statestore.Valid || !created.Created {
			t.Errorf("got %+v after %+v", got, created)
		}
		testkit.WantJSON(t, valveJSON(t, w), `{"open":true,"code":"","counts":{},"spot":null}`)
		patch.DryRun = false
		mustPatch(t, w, patch)
		wantPatchRefused(t, w, patch, statestore.ErrRevisionMismatch)

		patch = valvePatch(`{}`)
		patch.Envelope.Producer.ID = "plc"
		patch.Envelope.Sequence = 4
		mustPatch(t, w, patch)
		wantPatchRefused(t, w, patch, statestore.ErrStaleSequence)
	})
}

func TestARepeatedPatchIsADuplicateWhateverTheValueHasBecome(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, valve10)
		put := apply(t, w, jsonOp(valveTopic, `{"open":true,"spot":{"x":1,"y":2}}`))
		patch := valvePatch(`{"spot":{"x":3},"code":"a"}`)
		patch.Envelope.MessageID = "m"
		first := mustPatch(t, w, patch)
		other := valvePatch(`{"code":"b"}`)
		other.Envelope.MessageID = "m"
		wantDuplicate := func() {
			t.Helper()
			got := mustPatch(t, w, patch)
			if got.Outcome != statestore.Duplicate || got.Revision != first.Revision || got.Version != first.Version {
				t.Errorf("got %+v after %+v", got, first)
			}
			wantPatchRefused(t, w, other, statestore.ErrIDReused)
		}

		patch.JSON = []byte(`{"code": "a", "spot": {"x": 3}}`)
		mustPatch(t, w, valvePatch(`{"open":false}`))
		wantDuplicate()
		mustPatch(t, w, valvePatch(`{"spot":null}`)) // The patch no longer fits.
		wantDuplicate()
		testkit.Check(t, w.Delete(t.Context(), valve))
		wantDuplicate()
		patch.If = statestore.IfRevision(put.Revision)
		wantDuplicate()

		other.Envelope.MessageID = "new"
		wantPatchRefused(t, w, other, statestore.ErrTopicNotFound)
	})
}

func TestOnlyAHeartbeatPatchesAValueThatIsKeptElsewhere(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	ref := avroenv.DataRef{URL: "https://example.com/v", ContentHash: "sha256:" + strings.Repeat("0", 64)}
	fp := teststore.Register(t, store.Registry(), valve10)
	apply(t, store, statestore.Op{Envelope: avroenv.Envelope{Topic: valve, Fingerprint: fp, DataRef: ref}})
	wantPatchRefused(t, store, valvePatch(`{"open":true}`), statestore.ErrUnsupportedFormat)
	mustPatch(t, store, valvePatch(`{}`))
	if got := testkit.Must(store.Get(t.Context(), valve)).Envelope.DataRef; got != ref {
		t.Errorf("got %+v", got)
	}
}

func TestAPatchTellsAWriterNothingOfTheValue(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), valve10)
	writer := restrict(t, store, "plc", "write:Site.>")
	wantPatchRefused(t, restrict(t, store, "web", "read:Site.>"), valvePatch(`{}`), statestore.ErrForbidden)

	answersFor := func(value string) (answers []string) {
		for _, text := range []string{`{"open":1}`, `{"spot":{"x":1}}`, `{"counts":{"a":"x"}}`, `{"open":true}`} {
			apply(t, store, jsonOp(valveTopic, value))
			_, err := writer.Patch(t.Context(), valvePatch(text))
			answers = append(answers, fmt.Sprint(err))
		}
		return answers
	}
	const secret = `{"open":true,"code":"secret","counts":{"a":1},"spot":{"x":1,"y":2}}`
	plain, withSecret := answersFor(`{"open":false}`), answersFor(secret)
	if fmt.Sprint(plain) != fmt.Sprint(withSecret) || plain[3] != "<nil>" {
		t.Errorf("the answers differ:\n%q\n%q", plain, withSecret)
	}

	// A put of the right guess must not pass for a retry of the patch.
	heartbeat := valvePatch(`{}`)
	heartbeat.Envelope.MessageID = "m"
	mustPatch(t, writer, heartbeat)
	wantRefused(t, writer, withID("m", jsonOp(valveTopic, secret)), statestore.ErrIDReused)

	// A topic's producer is checked before its value is looked at.
	def := schemareg.Definition{Name: "valves", Pattern: topicpath.MustParsePattern("Site.*.Valve"), Producer: "owner"}
	_, _, err := store.Registry().Define(t.Context(), def)
	testkit.Check(t, err)
	wantPatchRefused(t, writer, heartbeat, statestore.ErrForbidden, "owner")
}

func TestRulesBindAPatchAndRevealNothingToAWriter(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), valve10)
	_, _, err := store.Registry().Define(t.Context(), schemareg.Definition{
		Name: "valves", Pattern: topicpath.MustParsePattern("Site.*.Valve"), Producer: "plc",
		Rules: []string{`!value.open || value.code != ""`},
	})
	testkit.Check(t, err)
	writer := restrict(t, store, "plc", "write:Site.>")
	reader := restrict(t, store, "plc", "write:Site.>", "read:Site.>")
	for _, value := range []string{`{"open":false,"code":"c"}`, `{"open":false}`} {
		apply(t, writer, jsonOp(valveTopic, value))
		wantPatchRefused(t, writer, valvePatch(`{"open":true}`), statestore.ErrForbidden, "read scope")
		mustPatch(t, writer, valvePatch(`{}`))
	}
	wantPatchRefused(t, reader, valvePatch(`{"open":true}`), statestore.ErrRuleViolated)
	mustPatch(t, reader, valvePatch(`{"open":true,"code":"c"}`))
}

func TestNoConcurrentPatchIsLost(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), valve10)
		apply(t, store, jsonOp(valveTopic, `{"open":true}`))
		var servers []*client.Client
		for range 3 {
			if e.Shared {
				store = e.Open(statestore.Options{})
			}
			servers = append(servers, teststore.Connect(t, teststore.Serve(t, store)))
		}

		const patchers, each = 24, 4
		var counts []string
		var wg sync.WaitGroup
		for patcher := range patchers {
			var mine []string
			for i := range each {
				mine = append(mine, fmt.Sprintf(`"%d-%d":1`, patcher, i))
			}
			counts = append(counts, mine...)
			wg.Go(func() {
				for _, count := range mine {
					_, err := servers[patcher%len(servers)].Patch(t.Context(), valvePatch(`{"counts":{`+count+`}}`))
					testkit.WantError(t, err, nil)
				}
			})
		}
		wg.Wait()
		testkit.WantJSON(t, valveJSON(t, store),
			`{"open":true,"code":"","spot":null,"counts":{`+strings.Join(counts, ",")+`}}`)
	})
}

func TestAPatchFindsAMinorThatAnotherServerHasJustRegistered(t *testing.T) {
	e := teststore.Miniredis(t)
	a, b := e.Open(statestore.Options{}), e.Open(statestore.Options{})
	teststore.Register(t, a.Registry(), valve10)
	apply(t, b, jsonOp(valveTopic, `{"open":true}`))
	teststore.Register(t, a.Registry(), valve11)
	if got := mustPatch(t, b, valvePatch(`{"site":"x"}`)).Version.String(); got != "1.1" {
		t.Errorf("got the version %s", got)
	}
}

func TestAPutCanKeepTheTimeOfExpiry(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, valve10)
		op := jsonOp(valveTopic, `{"open":true}`)
		op.KeepExpiry = true
		op.Envelope.TTL = time.Hour
		apply(t, w, op)
		first := testkit.Must(w.Get(t.Context(), valve))
		op.Envelope.TTL = time.Minute
		testkit.Must(w.Validate(t.Context(), op))
		apply(t, w, op)
		second := testkit.Must(w.Get(t.Context(), valve))
		if first.ExpiresAt.Sub(first.StoredAt) != time.Hour || !second.ExpiresAt.Equal(first.ExpiresAt) {
			t.Errorf("got %+v after %+v", second, first)
		}

		if _, isClient := w.API.(*client.Client); isClient {
			_, err := w.Txn(t.Context(), []statestore.Op{op})
			testkit.WantError(t, err, statestore.ErrInvalidRequest, "apply it by itself")
		}
	})
}

// BenchmarkPatchOneTopic has 48 callers patch one topic through several stores on one Redis.
func BenchmarkPatchOneTopic(b *testing.B) {
	for _, servers := range []int{1, 3} {
		b.Run(fmt.Sprint("servers=", servers), func(b *testing.B) {
			url := testkit.StartRedis(b).URL()
			var stores []*statestore.Store
			for range servers {
				store := testkit.Must(redisstore.Open(b.Context(), url, redisstore.Options{}))
				b.Cleanup(func() { testkit.Check(b, store.Close()) })
				stores = append(stores, store)
			}
			testkit.Must(stores[0].Registry().Register(b.Context(), valve10))
			testkit.Must(stores[0].Apply(b.Context(), jsonOp(valveTopic, `{"open":true}`)))

			var started atomic.Int64
			slowest := make([]time.Duration, 48)
			var wg sync.WaitGroup
			b.ResetTimer()
			for caller := range slowest {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						start := time.Now()
						testkit.Must(stores[caller%servers].Patch(b.Context(), valvePatch(`{"code":"c"}`)))
						slowest[caller] = max(slowest[caller], time.Since(start))
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(slices.Max(slowest).Milliseconds()), "slowest-ms")
		})
	}
}

func TestAPatchThatNeedsANewerMinorKeepsTheDefaultsInForce(t *testing.T) {
	gauge := func(fields string) string {
		return `{"type": "record", "name": "Gauge", "fields": [{"name": "level", "type": "int"}` + fields + `]}`
	}
	field := func(name string, value int) string {
		return fmt.Sprintf(`, {"name": %q, "type": "int", "default": %d}`, name, value)
	}
	for newest, want := range map[string]string{
		field("low", 0) + field("high", 1) + field("more", 0): `1.1 {"level":7,"low":5,"high":1}`,
		field("low", 0) + field("high", 2):                    `1.1 {"level":7,"low":5,"high":2}`, // It has 1.1's fingerprint.
		field("low", 0) + field("high", 2) + field("more", 0): `1.2 {"level":7,"low":5,"high":2,"more":0}`,
		field("high", 2): `1.1 {"level":7,"low":5,"high":1}`, // Only 1.1 accepts the patch.
	} {
		ctx := t.Context()
		store := teststore.Bolt(t).Open(statestore.Options{})
		teststore.Register(t, store.Registry(), gauge(""))
		put := jsonOp("Site.1.Gauge", `{"level":7}`)
		apply(t, store, put)
		teststore.Register(t, store.Registry(), gauge(field("low", 0)+field("high", 1)), gauge(newest))

		testkit.Must(store.Patch(ctx, statestore.Patch{Envelope: put.Envelope, JSON: []byte(`{"low":5}`)}))
		entry := testkit.Must(store.Get(ctx, put.Envelope.Topic))
		schema := testkit.Must(store.Schema(ctx, entry.Envelope.Fingerprint))
		value := testkit.Must(schema.AppendJSON(nil, entry.Envelope.Payload, schemareg.PlainJSON))
		if got := fmt.Sprintf("%s %s", entry.Version, value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
