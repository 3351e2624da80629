"""Runs a job with Confluent's AvroSerializer and AvroDeserializer. See ../doc.go."""

import json
import sys
from typing import Any, TypedDict

import httpx
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


class Write(TypedDict):
    subject: str
    schema: str
    references: list[dict[str, Any]]
    value: Any
    topic: str


def write(step: Write) -> dict[str, int]:
    references = [SchemaReference(**reference) for reference in step["references"]]
    serialize = AvroSerializer(registry, Schema(step["schema"], "AVRO", references))
    # The serializer derives the subject from a Kafka topic, and from whether it writes a key or a value.
    kafka_topic, field = step["subject"].rsplit("-", 1)
    try:
        frame = serialize(step["value"], SerializationContext(kafka_topic, field))
    except SchemaRegistryError as error:
        return {"refused": error.http_status_code}
    if step["topic"]:
        headers = {"Content-Type": "application/octet-stream"}
        state.put(step["topic"], content=frame, headers=headers).raise_for_status()
    return {"id": int.from_bytes(frame[1:5], "big")}


def read(topic: str) -> Any:
    frame = state.get(topic, params={"format": "confluent"}).raise_for_status().content
    return AvroDeserializer(registry)(frame, SerializationContext("any", MessageField.VALUE))


job = json.load(sys.stdin)
registry = SchemaRegistryClient({"url": job["url"], "basic.auth.user.info": "python:" + job["token"]})
state = httpx.Client(base_url=job["url"] + "/v1/state/", headers={"Authorization": "Bearer " + job["token"]})
for step in job.get("writes", []):
    print(json.dumps(write(step)))
for topic in job.get("reads", []):
    print(json.dumps(read(topic)))
