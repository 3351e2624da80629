package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"

	"github.com/go-chi/chi/v5"
	"github.com/nats-io/nats-server/v2/server"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/statestored/statestored/internal/cli"
)

// Each server that is written in Go is this program in a role, in a process of its own.
const roleVariable, profilesVariable = "BENCH_ROLE", "BENCH_PROFILES"

func playRole(ctx context.Context, role string, args []string) {
	switch role {
	case "statestored":
		defer profile(os.Getenv(profilesVariable), fmt.Sprint("statestored-", os.Getpid()))()
		cli.Run(ctx, args, os.Getenv, os.Stdin, os.Stdout, os.Stderr)
		return
	case "nats":
		s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: must(strconv.Atoi(portOf(args[0]))), JetStream: true, StoreDir: args[1], NoSigs: true}))
		s.Start()
		defer s.Shutdown()
	case "etcd":
		config := embed.NewConfig()
		clients, peers := []url.URL{{Scheme: "http", Host: args[0]}}, []url.URL{{Scheme: "http", Host: freeAddr()}}
		config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = clients, clients, peers, peers
		config.Dir, config.InitialCluster, config.LogLevel = args[1], config.InitialClusterFromName(config.Name), "error"
		defer must(embed.StartEtcd(config)).Close()
	case "empty":
		router := chi.NewRouter()
		router.HandleFunc("/v1/state/*", func(http.ResponseWriter, *http.Request) {})
		go func() { check(http.ListenAndServe(args[0], router)) }()
	}
	<-ctx.Done()
}

func profile(dir, name string) (stop func()) {
	if dir == "" {
		return func() {}
	}
	file := must(os.Create(filepath.Join(dir, name+".prof")))
	check(pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		check(file.Close())
	}
}
