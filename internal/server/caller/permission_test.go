package caller_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// The tokens of these tests. Each has the one scope that it is named after, but for two:
// "none" has no scope, and "consumer" has none but the identity that every string argument names.
var scopeOfToken = map[string]string{
	"read": "read:>", "write": "write:>", "work": "work:*",
	"registry": "registry", "metrics": "metrics", "admin": "admin",
	"none": "", "consumer": "",
}

const stringArgument = "web"

// allowedTokens names the tokens that may call each method of Caller and Stream.
var allowedTokens = map[string]string{
	"Caller.Get":      "admin read",
	"Caller.GetBatch": "admin read",
	"Caller.GetAt":    "admin read",
	"Caller.History":  "admin read",
	"Caller.List":     "admin read",
	"Caller.Tree":     "admin read",
	"Caller.Resolver": "admin read",
	"Caller.Refusals": "admin read",
	"Stream.Watch":    "admin read",

	"Caller.WhoAmI": "admin read write work registry metrics none consumer",

	"Caller.Apply":      "admin write",
	"Caller.Patch":      "admin write",
	"Caller.ApplyBatch": "admin write",
	"Caller.Txn":        "admin write",
	"Caller.Validate":   "admin write",
	"Caller.DeleteAll":  "admin write",

	"Caller.Schema":       "admin read write registry",
	"Caller.SchemaByHash": "admin read write registry",
	"Caller.FrameSchema":  "admin read write registry",
	"Caller.FrameID":      "admin read write registry",
	"Caller.Deprecation":  "admin read write registry",

	"Caller.Types":            "admin registry",
	"Caller.Type":             "admin registry",
	"Caller.Version":          "admin registry",
	"Caller.Usage":            "admin registry",
	"Caller.Definitions":      "admin registry",
	"Caller.Definition":       "admin registry",
	"Caller.Resolve":          "admin registry",
	"Caller.EnvelopeProfiles": "admin registry",
	"Caller.Events":           "admin registry",
	"Stream.Events":           "admin registry",

	"Caller.Register":         "admin",
	"Caller.Configure":        "admin",
	"Caller.SetStatus":        "admin",
	"Caller.Define":           "admin",
	"Caller.SetState":         "admin",
	"Caller.RemoveDefinition": "admin",
	"Caller.Sync":             "admin",
	"Caller.Acknowledge":      "admin consumer",
	"Caller.Withdraw":         "admin consumer",

	"Caller.IdentifiedSchema":     "admin read write registry",
	"Caller.UsesOfID":             "admin read write registry",
	"Caller.SubjectVersions":      "admin read write registry",
	"Caller.SubjectVersion":       "admin read write registry",
	"Caller.LookupInSubject":      "admin read write registry",
	"Caller.SubjectSettings":      "admin read write registry",
	"Caller.SubjectNames":         "admin registry",
	"Caller.ReferencedBy":         "admin registry",
	"Caller.TestInSubject":        "admin registry",
	"Caller.RegisterInSubject":    "admin",
	"Caller.DeleteSubject":        "admin",
	"Caller.DeleteSubjectVersion": "admin",
	"Caller.SetSubjectLevel":      "admin",
	"Caller.SetSubjectMode":       "admin",
	"Caller.ImportSubjects":       "admin",

	"Caller.Subscriptions":    "admin work registry",
	"Caller.Subscription":     "admin work registry",
	"Caller.Subscribe":        "admin",
	"Caller.Unsubscribe":      "admin",
	"Stream.Receive":          "admin work",
	"Caller.Settle":           "admin work",
	"Caller.Republish":        "admin work",
	"Caller.DeadLetters":      "admin work",
	"Caller.ReplayDeadLetter": "admin work",
	"Caller.DropDeadLetter":   "admin work",

	"Caller.ReplayAllDeadLetters": "admin work",
	"Caller.DropAllDeadLetters":   "admin work",

	"Caller.GetBatchAs": "admin read",
	"Caller.Count":      "admin read",
	"Caller.Migrate":    "admin",

	"Caller.Conversions":      "admin registry",
	"Caller.Conversion":       "admin registry",
	"Caller.SetConversion":    "admin",
	"Caller.RemoveConversion": "admin",

	"Caller.CheckReadSome": "admin read",
	"Caller.CheckDelete":   "admin write",

	"Stream.Export":  "admin",
	"Caller.Metrics": "admin metrics",
}

// uncheckedMethods reach neither the store nor the registry, so they need no permission.
var uncheckedMethods = []string{
	"Caller.Authenticate", "Caller.Require", "Caller.End", "Caller.Problem",
	"Caller.ReadBody", "Caller.HoldBody", "Caller.HoldAnswer", "Caller.Stall", "Caller.OpenStream",
	"Stream.HoldEvents", "Stream.Close", "Stream.Context", "Stream.ShouldReport",
	"Gateway.Accept", "Gateway.Forget", "Gateway.Begin", "Gateway.Route", "Gateway.UnknownRoute",
	"Caller.Identity", "Caller.OpenSharedStream", "Gateway.HoldForLong", "Gateway.ReleaseHeld", "Gateway.MQTTMetrics",
	"Gateway.StopStreams", "Gateway.NeedsToken",
	"Gateway.Ping", "Gateway.MaxEnvelope", // These two ask the store, but reveal nothing of a tenant.
}

// exportedMethods returns what a front end can call, by names such as "Caller.Get".
func exportedMethods() map[string]reflect.Method {
	methods := map[string]reflect.Method{}
	for _, receiver := range []any{new(caller.Gateway), new(caller.Caller), new(caller.Stream)} {
		pointer := reflect.TypeOf(receiver)
		for method := range pointer.Methods() {
			methods[pointer.Elem().Name()+"."+method.Name] = method
		}
	}
	return methods
}

func gatewayWithEveryToken(t *testing.T) *caller.Gateway {
	tokens := fakeTokens{}
	for name, scope := range scopeOfToken {
		tokens[name] = credential(t, name, strings.Fields(scope)...)
	}
	tokens["consumer"].Identity = stringArgument
	return caller.NewGateway(openStore(t), caller.Access{Auth: tokens}, quiet)
}

// call calls a method of the caller, or of a stream that it opens, and returns the method's error.
// The arguments are mostly zero values, so an allowed call may well fail in the store.
func call(t *testing.T, c *caller.Caller, method reflect.Method) error {
	receiver := reflect.ValueOf(c)
	if method.Type.In(0) == reflect.TypeFor[*caller.Stream]() {
		stream, err := c.OpenStream(t.Context())
		if err != nil {
			return err
		}
		defer stream.Close()
		receiver = reflect.ValueOf(stream)
	}
	given := map[reflect.Type]any{
		reflect.TypeFor[context.Context](): t.Context(),
		reflect.TypeFor[string]():          stringArgument,
		reflect.TypeFor[io.Writer]():       io.Discard,
		reflect.TypeFor[fs.FS]():           fstest.MapFS{},
	}
	arguments := []reflect.Value{receiver}
	for i := 1; i < method.Type.NumIn(); i++ {
		argument := reflect.Zero(method.Type.In(i))
		if value, ok := given[argument.Type()]; ok {
			argument = reflect.ValueOf(value)
		}
		arguments = append(arguments, argument)
	}

	results := method.Func.Call(arguments)
	switch last := results[len(results)-1].Interface().(type) {
	case error:
		return last
	case iter.Seq2[*statestore.Event, error]:
		for _, err := range last {
			return err
		}
	}
	return nil
}

// refusedAsAWhole tells a refusal by package caller from one by the store, which names a topic.
func refusedAsAWhole(err error) bool {
	return errors.Is(err, errcode.Forbidden) &&
		(strings.Contains(err.Error(), `may not CALL "it"`) || strings.Contains(err.Error(), "may not register"))
}

func TestEveryMethodChecksItsPermission(t *testing.T) {
	gateway := gatewayWithEveryToken(t)
	methods := exportedMethods()
	if listed := len(allowedTokens) + len(uncheckedMethods); listed != len(methods) {
		t.Errorf("%d methods are listed, but there are %d", listed, len(methods))
	}
	for name, method := range methods {
		if slices.Contains(uncheckedMethods, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			allowed := strings.Fields(allowedTokens[name])
			if len(allowed) == 0 {
				t.Fatal("the method is new: make it check a permission, and add it to allowedTokens")
			}
			testkit.WantError(t, call(t, begin(t.Context(), gateway), method), errcode.Unauthenticated)
			for token := range scopeOfToken {
				err := call(t, login(t, gateway, token), method)
				if wantRefusal := !slices.Contains(allowed, token); refusedAsAWhole(err) != wantRefusal {
					t.Errorf("the token %q gets the error %v; want a refusal: %t", token, err, wantRefusal)
				}
			}
		})
	}
}

func TestADryRunNeedsOnlyTheScopeRegistry(t *testing.T) {
	gateway := gatewayWithEveryToken(t)
	folder := fstest.MapFS{"pump.avsc": {Data: []byte(teststore.Pump10)}}
	for token := range scopeOfToken {
		c := login(t, gateway, token)
		_, registerErr := c.Register(t.Context(), teststore.Pump10, schemareg.RegisterOptions{Check: true})
		_, syncErr := c.Sync(t.Context(), folder, schemareg.SyncOptions{Check: true})
		for _, err := range []error{registerErr, syncErr} {
			if token == "registry" || token == "admin" {
				testkit.Check(t, err)
			} else {
				testkit.WantError(t, err, errcode.Forbidden)
			}
		}
	}
	if types := testkit.Must(login(t, gateway, "admin").Types(t.Context())); len(types) != 0 {
		t.Errorf("a dry run registered %v", types)
	}
}

// leadsToStore reports whether code outside this package could get a store or a registry from a
// value of type t, by exported fields and the results of exported methods.
func leadsToStore(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t == reflect.TypeFor[statestore.Store]() || t == reflect.TypeFor[schemareg.Registry]() {
		return true
	}
	if seen[t] {
		return false
	}
	seen[t] = true
	var next []reflect.Type
	for method := range t.Methods() {
		next = slices.AppendSeq(next, method.Type.Outs())
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map, reflect.Chan:
		next = append(next, t.Elem())
	case reflect.Func: // An iterator hands out the arguments of its yield function.
		next = slices.AppendSeq(next, t.Outs())
		next = slices.AppendSeq(next, t.Ins())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if field.IsExported() {
				next = append(next, field.Type)
			}
		}
	}
	return slices.ContainsFunc(next, func(inner reflect.Type) bool { return leadsToStore(inner, seen) })
}

func TestNothingHandsOutTheStore(t *testing.T) {
	if !leadsToStore(reflect.TypeFor[teststore.Way](), map[reflect.Type]bool{}) {
		t.Fatal("the search does not find a store where there is one")
	}
	for name, method := range exportedMethods() {
		for result := range method.Type.Outs() {
			if leadsToStore(result, map[reflect.Type]bool{}) {
				t.Errorf("%s returns a %s, which leads to the store or the registry", name, result)
			}
		}
	}
}
