// Command franz runs a job with franz-go's package sr. See ../doc.go.
// It is a module of its own, so that franz-go is no dependency of the main one.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

type job struct {
	URL, Token string
	Writes     []write
	Reads      []string

	registry *sr.Client
}

type write struct {
	Subject, Schema, Topic string
	References             []sr.SchemaReference
	Value                  any
}

type outcome struct {
	ID      int `json:"id,omitempty"`
	Refused int `json:"refused,omitempty"`
}

var header sr.ConfluentHeader

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	j.registry, err = sr.NewClient(sr.URLs(j.URL), sr.BearerToken(j.Token))
	if err != nil {
		return err
	}
	for _, step := range j.Writes {
		if err := printResult(j.write(ctx, step)); err != nil {
			return err
		}
	}
	for _, topic := range j.Reads {
		if err := printResult(j.read(ctx, topic)); err != nil {
			return err
		}
	}
	return nil
}

func printResult(result any, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func (j *job) write(ctx context.Context, step write) (outcome, error) {
	created, err := j.registry.CreateSchema(ctx, step.Subject, sr.Schema{Schema: step.Schema, References: step.References})
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return outcome{Refused: refusal.StatusCode}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	schema, err := j.parse(ctx, new(avro.SchemaCache), created.Schema)
	if err != nil {
		return outcome{}, err
	}
	encode := func(value any) ([]byte, error) { return schema.Encode(value) }
	frame, err := sr.Encode(step.Value, &header, created.ID, nil, encode)
	if err == nil && step.Topic != "" {
		_, err = j.callState(ctx, http.MethodPut, step.Topic, frame)
	}
	return outcome{ID: created.ID}, err
}

func (j *job) read(ctx context.Context, topic string) (value any, err error) {
	frame, err := j.callState(ctx, http.MethodGet, topic+"?format=confluent", nil)
	if err != nil {
		return nil, err
	}
	id, binary, err := header.DecodeID(frame)
	if err != nil {
		return nil, err
	}
	registered, err := j.registry.SchemaByID(ctx, id)
	if err != nil {
		return nil, err
	}
	schema, err := j.parse(ctx, new(avro.SchemaCache), registered)
	if err != nil {
		return nil, err
	}
	_, err = schema.Decode(binary, &value)
	return value, err
}

// parse parses a schema, after it has fetched the schemas that it refers to into known.
func (j *job) parse(ctx context.Context, known *avro.SchemaCache, schema sr.Schema) (*avro.Schema, error) {
	for _, reference := range schema.References {
		referenced, err := j.registry.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		if _, err := j.parse(ctx, known, referenced.Schema); err != nil {
			return nil, err
		}
	}
	return known.Parse(schema.Schema)
}

// callState makes a request below /v1/state, and returns the answer's body.
func (j *job) callState(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, j.URL+"/v1/state/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+j.Token)
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return answer, err
}
