// Runs a job with @kafkajs/confluent-schema-registry. See ../doc.go.
import { json } from "node:stream/consumers";
import { SchemaRegistry, SchemaType } from "@kafkajs/confluent-schema-registry";

/**
 * @typedef {{name: string, subject: string, version: number}} Reference
 * @typedef {{subject: string, schema: string, references: Reference[], value: unknown, topic: string}} Write
 * @typedef {{url: string, token: string, writes?: Write[], reads?: string[]}} Job
 */

const job = /** @type {Job} */ (await json(process.stdin));
const registry = new SchemaRegistry({ host: job.url, auth: { username: "kafkajs", password: job.token } });

/**
 * Gets a topic, or puts a frame if there is one. It returns the answer's body.
 * @param {string} path
 * @param {Buffer} [frame]
 */
async function callState(path, frame) {
  const response = await fetch(`${job.url}/v1/state/${path}`, {
    method: frame ? "PUT" : "GET",
    headers: { Authorization: `Bearer ${job.token}`, "Content-Type": "application/octet-stream" },
    body: frame && new Uint8Array(frame),
  });
  if (!response.ok) throw new Error(await response.text());
  return Buffer.from(await response.arrayBuffer());
}

/** @param {Write} step */
async function write({ subject, schema, references, value, topic }) {
  let id;
  try {
    ({ id } = await registry.register({ type: SchemaType.AVRO, schema, references }, { subject }));
  } catch (error) {
    if (error instanceof Error && "status" in error) return { refused: error.status };
    throw error;
  }
  const frame = await registry.encode(id, value);
  if (topic) await callState(topic, frame);
  return { id };
}

for (const step of job.writes ?? []) {
  console.log(JSON.stringify(await write(step)));
}
for (const topic of job.reads ?? []) {
  const frame = await callState(`${topic}?format=confluent`);
  console.log(JSON.stringify(await registry.decode(frame)));
}
