module github.com/statestored/statestored

go 1.26.0

require (
	github.com/twmb/avro v1.11.0
	golang.org/x/text v0.44.0
)
