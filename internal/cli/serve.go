package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/statestore"
)

// serveFlags are the flags of the commands serve and demo.
type serveFlags struct {
	store               storeFlags
	access              accessFlags
	tls                 tlsFlags
	upstream            upstreamFlags
	listen, schemas     string
	mqttListen          string
	mqttMayMove         bool // see server.Config
	logLevel, logFormat choice

	// alongside, if set, prepares the store before it is served. The function that it returns
	// runs in the background, until the server is told to stop.
	alongside func(context.Context, *statestore.Store) (func(context.Context), error)
}

func serveCommand() *cobra.Command {
	f := serveFlags{
		logLevel:  choice{"info", []string{"debug", "info", "warn", "error"}},
		logFormat: choice{"text", []string{"text", "json"}},
	}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a store over HTTP",
		Long: "Serve a store over HTTP, until SIGINT or SIGTERM.\n\n" +
			"Every flag also reads an environment variable: --max-envelope reads STATESTORED_MAX_ENVELOPE.",
		Example: "  statestored serve --schemas schemas/examples\n" +
			"  statestored serve --store redis://127.0.0.1:6379",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.serve(cmd.Context(), f.logger(cmd.ErrOrStderr()))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.addListen(flags, "")
	flags.StringVar(&f.schemas, "schemas", "", "a `folder` of .avsc and .avpr files to register at start")
	f.store.addServing(flags)
	f.access.add(flags)
	f.tls.add(flags)
	f.upstream.add(flags)
	flags.Var(&f.logLevel, "log-level", "the least that is logged; debug logs every request")
	flags.Var(&f.logFormat, "log-format", "how the log is written")
	return cmd
}

func (f *serveFlags) addListen(flags *pflag.FlagSet, defaultMQTT string) {
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7470", "the `address` to listen on")
	flags.StringVar(&f.mqttListen, "mqtt-listen", defaultMQTT, "an `address` to listen on for MQTT 3.1.1 and 5")
}

// logger returns the log that --log-level and --log-format ask for.
func (f *serveFlags) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel.value)) // The flag allows only valid levels.
	opts := &slog.HandlerOptions{Level: level}
	if f.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

func (f *serveFlags) config() server.Config {
	return server.Config{
		Listen:         f.listen,
		MQTTListen:     f.mqttListen,
		MQTTMayMove:    f.mqttMayMove,
		MaxConnections: f.access.maxConnections,
		MaxMemory:      int(f.access.maxMemory),
		CertFile:       f.tls.cert,
		KeyFile:        f.tls.key,
		TokenFile:      f.access.tokenFile,
		Issuer:         f.access.issuer,
		InsecureNoAuth: f.access.insecure,
		AllowedHosts:   f.access.hosts,
		CORSOrigins:    f.access.origins,
	}
}

// serve opens the store that the flags name, and serves it until ctx ends.
func (f *serveFlags) serve(ctx context.Context, log *slog.Logger) (err error) {
	releaseHeapFloor := raiseHeapFloor()
	defer releaseHeapFloor()
	restoreHeapLimit := limitHeap(int64(f.access.maxMemory))
	defer restoreHeapLimit()

	config := f.config()
	config.Upstream, err = f.upstream.open()
	if err != nil {
		return err
	}
	srv, err := server.Listen(ctx, config, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.Close()) }()

	store, storeName, err := f.store.open(ctx, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	if f.schemas != "" {
		if err := loadSchemas(ctx, store, f.schemas, log); err != nil {
			return err
		}
	}
	if f.alongside != nil {
		run, err := f.alongside(ctx, store)
		if err != nil {
			return err
		}
		go run(ctx)
	}
	if url := srv.MQTTURL(); url != "" {
		log.Info("accepting MQTT", "mqtt", url)
	}
	log.Info("listening", "url", srv.URL(), "store", storeName)
	return srv.Serve(ctx, store)
}
