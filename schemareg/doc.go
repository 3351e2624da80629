// Package schemareg is the schema registry of a store. It keeps every Avro schema that
// values are written in, for good, and finds a schema by its fingerprint or its version.
//
// A program that embeds a store gets a [Registry] from statestore.Store.Registry. A
// program that talks to a server uses client.Client.Registry, which returns the types
// and errors of this package.
//
// # Types and versions
//
// A registered schema is a record, enum or fixed, under the name that its author gave it.
// All schemas that share a name, apart from a suffix such as _v2, are versions of one
// [Type]. A [Version] is major.minor. The first schema of a major is N.0, and each
// compatible change is the next minor.
//
// A change that is not compatible with every earlier minor is refused with an
// [IncompatibleError]. Register it as a new major, either by renaming the schema, as in
// Reading_v2, or with [RegisterOptions].
//
// [Registry.Register] takes one schema, and [Registry.RegisterFS] takes a folder. Both
// are safe to repeat, so a program can register its schemas each time it starts.
//
// # Topic definitions
//
// A [Definition] says which type some topics hold, which producer writes them and which
// consumers read them. Definitions are optional. With them, a new major of a type takes
// no writes until each consumer has called [Registry.Acknowledge].
//
// [Registry.Sync] applies a folder of schemas and definitions as one change.
//
// # Conversions
//
// A [Conversion] says how a value of one major becomes a value of another, so that old and
// new programs can share topics during an upgrade. [Registry.SetConversion] refuses one that
// would lose a field without saying so.
//
// # History
//
// Every change of the registry is an [Event], and [Registry.Events] lists them.
package schemareg

// A map of this package, for maintainers.
//
// The registry is event-sourced. Storage holds an append-only log of records, and each
// process replays the log into an immutable state. A read looks at the latest state. A
// change runs in a transaction, which adds records to a copy of that state. The records
// are then appended to the log, unless another server appended first. In that case the
// change runs again.
//
// The log and the state:
//
//	registry.go       Registry, and the two ways to read: queryLatest and queryCached
//	transaction.go    how a change is made
//	event.go          the public form of the log
//	record.go         the stored form of the log, and what each record does to the state
//	state.go          the state and its indexes
//	typestate.go      one type within the state
//	log.go            reading and appending the log
//	replication.go    keeping each partition's copy of the log equal to the leader's
//	import.go         bringing in the log of a backup
//	rules.go          what the store asks of the registry for each write
//
// Registering a schema, in the order of the steps:
//
//	register.go       the entry points, and the steps for one type
//	schemafile.go     parsing a file and its x- directives
//	candidate.go      writing out references to other types
//	known.go          recognizing a schema that is already registered
//	numbering.go      choosing the version
//	compatibility.go  comparing with the earlier minors
//	warning.go        the warnings in the answer
//
// Definitions and majors:
//
//	definition.go     Definition, and its validation
//	define.go         changing and finding definitions
//	redefine.go       the checks that no patterns overlap and no value changes its type
//	lifecycle.go      draft, active, deprecated, retired
//	producer.go       producer templates, such as sensor-{Sensor}
//	valuerules.go     the rules that a put's value must meet
//	major.go          the status of a major, and the consumers that it waits for
//	migration.go      acknowledging, withdrawing, retiring and reactivating a major
//
// Conversions between majors:
//
//	conversion.go         Conversion, and setting, finding and removing one
//	conversionset.go      a type's conversions, and the routes that they form
//	converter.go          compiling a conversion for each minor, and checking it
//	conversionexample.go  running its examples
//	chain.go              converting a value along a route
//
// The ids and subjects of Confluent's API:
//
//	id.go               the ids of a schema's text
//	subjectstate.go     one subject within the state
//	subjects.go         the queries
//	subjectdraft.go     parsing a client's schema, with its references
//	subjectregister.go  adding a version to a subject, and checking the subject's level
//	subjecttype.go      making a version of a type from that schema
//	subjectdelete.go    soft and permanent deletion
//	subjectsettings.go  levels and modes
//	subjectimport.go    taking over the schemas and ids of another registry
//	subjectmerge.go     bringing in the ids and subjects of another log
//
// Folders:
//
//	folder.go            RegisterFS, and reading a folder's files
//	catalogue.go         the folder's YAML
//	folderload.go        registering the files in the order of their references
//	folderconversion.go  the conversions in the YAML
//	sync.go              Sync, which adds the definitions
//	selection.go         limiting a check to some types or definitions
//
// Each of the other files holds a public type or a few queries, and is named after them.
