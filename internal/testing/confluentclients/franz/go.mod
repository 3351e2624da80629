module github.com/statestored/statestored/internal/testing/confluentclients/franz

go 1.26.0

require (
	github.com/twmb/avro v1.11.0
	github.com/twmb/franz-go/pkg/sr v1.9.0
)
