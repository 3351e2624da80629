// Package confluentclients runs other projects' clients of Confluent's registry, unpatched, against a server.
//
// Each folder has a small program around one client. The program reads a job from its standard input, as JSON,
// and prints one line of JSON for each of the job's writes, and then one for each of its reads.
// The type job in clients_test.go describes both.
package confluentclients
