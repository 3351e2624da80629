version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [mosquitto]
    # Imports point down through these layers. Each rule forbids a layer's packages in every file but those it
    # lists: tests, the layers above, and the layer itself, whose folders it names with &. A package that is
    # in no layer is a leaf, and may import none of them.
    depguard:
      rules:
        test-rigs:
          files:
            - &tests "!$test"
            - &rigs "!${base-path}/internal/{testing,storage/storagetest}/**"
          deny:
            - pkg: github.com/statestored/statestored/internal/testing
            - pkg: github.com/statestored/statestored/internal/storage/storagetest
        commands:
          files: [*tests, *rigs,
            &commands "!${base-path}/{cmd,bench,examples,internal/cli}/**"]
          deny:
            - pkg: github.com/statestored/statestored/cmd
            - pkg: github.com/statestored/statestored/internal/cli
        testserver:
          files: [*tests, *rigs, *commands,
            &testserver "!${base-path}/statestore/statestoretest/**"]
          deny:
            - pkg: github.com/statestored/statestored/statestore/statestoretest
        server:
          files: [*tests, *rigs, *commands, *testserver,
            &server "!${base-path}/internal/server/**"]
          deny:
            - pkg: github.com/statestored/statestored/internal/server
        client:
          files: [*tests, *rigs, *commands, *testserver, *server,
            &client "!${base-path}/{client,internal/wire}/**"]
          deny:
            - pkg: github.com/statestored/statestored/client
            - pkg: github.com/statestored/statestored/internal/wire
        engines:
          files: [*tests, *rigs, *commands, *testserver, *server, *client,
            &engines "!${base-path}/statestore/*/**"]
          deny:
            - pkg: github.com/statestored/statestored/statestore/
        store:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines,
            &store "!${base-path}/statestore/*"]
          deny:
            - pkg: github.com/statestored/statestored/statestore$
        machinery:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines, *store,
            &machinery "!${base-path}/internal/store/**"]
          deny:
            - pkg: github.com/statestored/statestored/internal/store/
        registry:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines, *store, *machinery,
            &registry "!${base-path}/{schemareg,internal/foreign,internal/folder}/**"]
          deny:
            - pkg: github.com/statestored/statestored/schemareg
            - pkg: github.com/statestored/statestored/internal/folder
            - pkg: github.com/statestored/statestored/internal/foreign
        contracts:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines, *store, *machinery, *registry,
            &contracts "!${base-path}/internal/{rules,storage,patterntree,expression,subjects}/**"]
          deny:
            - pkg: github.com/statestored/statestored/internal/expression
            - pkg: github.com/statestored/statestored/internal/patterntree
            - pkg: github.com/statestored/statestored/internal/rules
            - pkg: github.com/statestored/statestored/internal/storage
            - pkg: github.com/statestored/statestored/internal/subjects
        values:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines, *store, *machinery, *registry, *contracts,
            &values "!${base-path}/{avroenv,fingerprint,topicpath,schemas}/**"]
          deny:
            - pkg: github.com/statestored/statestored/avroenv
            - pkg: github.com/statestored/statestored/fingerprint
            - pkg: github.com/statestored/statestored/topicpath
            - pkg: github.com/statestored/statestored/schemas
        avro:
          files: [*tests, *rigs, *commands, *testserver, *server, *client, *engines, *store, *machinery, *registry, *contracts, *values,
            &avro "!${base-path}/internal/avro/**"]
          deny:
            - pkg: github.com/statestored/statestored/internal/avro
        # Within the server, the packages that front ends share import no front end.
        below-front-ends:
          files: [*tests, "${base-path}/internal/server/{caller,auth,metrics}/**"]
          list-mode: lax
          allow:
            - github.com/statestored/statestored/internal/server/caller
            - github.com/statestored/statestored/internal/server/auth
            - github.com/statestored/statestored/internal/server/metrics
          deny:
            - pkg: github.com/statestored/statestored/internal/server
        # A front end imports no other front end.
        front-ends:
          files: [*tests, "${base-path}/internal/server/{httpapi,stream,confluent,mqtt}/**"]
          deny:
            - pkg: github.com/statestored/statestored/internal/server/confluent
            - pkg: github.com/statestored/statestored/internal/server/httpapi
            - pkg: github.com/statestored/statestored/internal/server/stream
            - pkg: github.com/statestored/statestored/internal/server/mqtt$
        # A user must be able to paste an example.
        examples:
          files: ["${base-path}/examples/**", "**/example*_test.go"]
          deny:
            - pkg: github.com/statestored/statestored/internal
            - pkg: github.com/statestored/statestored/client/typed/internal
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(statestore\.Store|schemareg\.Registry)\b
          msg: a front end reaches the store and the registry only through package caller
    lll:
      line-length: 120
      tab-width: 1
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: example_test\.go # examples defer their clean-up as users do
        source: "defer "
        linters: [errcheck]
      # forbidigo is for the front ends alone: the folders in internal/server, except the three shared ones.
      - path-except: ^internal/server/.+/
        linters: [forbidigo]
      - path: ^internal/server/(caller|auth|metrics)/
        linters: [forbidigo]
      - path: _test\.go
        linters: [forbidigo, lll]
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/statestored/statestored
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
