package teststore

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// API is the methods that a store and a client must implement alike.
type API interface {
	statestore.Reader
	statestore.Writer
	statestore.Watcher
	statestore.Worker
	statestore.SubscriptionManager
	statestore.DeadLetterManager
	Ping(context.Context) error
	SchemaID(context.Context, fingerprint.Fingerprint) (int, error)
	SchemaByID(context.Context, int) (*schemareg.Schema, error)
	History(context.Context, topicpath.Topic, statestore.HistoryOptions) (statestore.HistoryPage, error)
	GetAt(ctx context.Context, topic topicpath.Topic, at time.Time, reader string) (statestore.Entry, error)
	Patch(context.Context, statestore.Patch) (statestore.Result, error)
	ReplayAllDeadLetters(ctx context.Context, subscription string) (int, error)
	DropAllDeadLetters(ctx context.Context, subscription string) (int, error)
}

// Registry is the methods that a store's registry and a client's must implement alike.
type Registry interface {
	Register(ctx context.Context, text string) (schemareg.Registration, error)
	Check(ctx context.Context, text string) (schemareg.Registration, error)
	RegisterWith(ctx context.Context, text string, opts schemareg.RegisterOptions) (schemareg.Registration, error)
	Types(ctx context.Context) ([]schemareg.Type, error)
	Type(ctx context.Context, name string) (schemareg.Type, error)
	Version(ctx context.Context, typ, selector string) (*schemareg.Schema, error)
	Configure(ctx context.Context, name string, config schemareg.Config) (schemareg.Type, error)
	Usage(ctx context.Context, typ string) (schemareg.Usage, error)
	Acknowledge(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error)
	Withdraw(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error)
	SetStatus(ctx context.Context, typ string, major int, change schemareg.StatusChange) (schemareg.Major, error)
	Define(context.Context, schemareg.Definition) (schemareg.Definition, bool, error)
	DefineWithReport(context.Context, schemareg.Definition) (schemareg.DefineReport, error)
	Definition(ctx context.Context, name string) (schemareg.Definition, error)
	Definitions(context.Context, schemareg.DefinitionFilter) ([]schemareg.Definition, error)
	SetState(ctx context.Context, name string, change schemareg.StateChange) (schemareg.Definition, error)
	RemoveDefinition(ctx context.Context, name string) error
	Resolve(context.Context, topicpath.Topic) (schemareg.Resolution, error)
	SetConversion(context.Context, schemareg.Conversion) (schemareg.Conversion, bool, error)
	CheckConversion(context.Context, schemareg.Conversion) (schemareg.Conversion, bool, error)
	Conversion(ctx context.Context, typ string, from, to int) (schemareg.Conversion, error)
	Conversions(ctx context.Context, typ string) ([]schemareg.Conversion, error)
	RemoveConversion(ctx context.Context, typ string, from, to int) error
	Sync(context.Context, fs.FS, schemareg.SyncOptions) (schemareg.SyncReport, error)
	Events(context.Context, schemareg.EventOptions) (schemareg.EventPage, error)
	EnvelopeProfiles(context.Context) ([]schemareg.EnvelopeProfile, error)
}

// A Way is one way to reach a store: directly, or through a client and a server.
type Way struct {
	API
	Registry Registry
	// Store is the store behind API, for what only the library can do.
	Store *statestore.Store
}

// EachWay runs a test three times, each time on a new store: as a library, through the client's
// persistent connection, and through the client over plain HTTP.
func EachWay(t *testing.T, engine func(*testing.T) *Engine, opts statestore.Options, test func(*testing.T, Way)) {
	asLibraryAndClient(t, engine, opts, test)
	t.Run("http", func(t *testing.T) { test(t, throughClient(t, engine(t).Open(opts), client.Options{PlainHTTP: true})) })
}

// Everywhere runs a test on every engine, as a library and through the client. How a call travels
// does not depend on the engine, so only the file is also reached over plain HTTP.
func Everywhere(t *testing.T, opts statestore.Options, test func(*testing.T, Way)) {
	for name, engine := range engines {
		ways := asLibraryAndClient
		if name == "bolt" {
			ways = EachWay
		}
		t.Run(name, func(t *testing.T) { ways(t, engine, opts, test) })
	}
}

func asLibraryAndClient(
	t *testing.T, engine func(*testing.T) *Engine, opts statestore.Options, test func(*testing.T, Way),
) {
	t.Run("library", func(t *testing.T) {
		store := engine(t).Open(opts)
		test(t, Way{API: store, Registry: store.Registry(), Store: store})
	})
	t.Run("client", func(t *testing.T) { test(t, throughClient(t, engine(t).Open(opts), client.Options{})) })
}

func throughClient(t *testing.T, store *statestore.Store, opts client.Options) Way {
	c := ConnectWith(t, Serve(t, store), opts)
	return Way{API: c, Registry: c.Registry(), Store: store}
}
