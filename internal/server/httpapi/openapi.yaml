openapi: 3.0.3
info:
  title: statestored
  version: "1"
  description: The latest Avro value of each topic, with the schemas needed to read it. Every GET also answers HEAD.
  license: {name: MIT}
servers:
  - url: /
security:
  - bearer: []
  - {}
paths:
  /v1/state/{topic}:
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string}}
    put:
      operationId: putValue
      summary: Store a value
      parameters:
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/version'
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/keep_expiry'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Avro-Fingerprint'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/Envelope-Produced-At'
        - $ref: '#/components/parameters/Envelope-Producer'
        - $ref: '#/components/parameters/Envelope-Producer-Kind'
        - $ref: '#/components/parameters/Envelope-Sequence'
        - $ref: '#/components/parameters/Envelope-Causation'
        - $ref: '#/components/parameters/Envelope-Correlation-Id'
        - $ref: '#/components/parameters/Envelope-Session-Id'
        - $ref: '#/components/parameters/Envelope-Attributes'
      requestBody:
        required: true
        content:
          application/json:
            schema: {}
          application/avro+json:
            schema: {}
          application/avro: {schema: {type: string, format: binary}}
          application/vnd.statestored.single-object: {schema: {type: string, format: binary}}
          application/vnd.statestored.confluent: {schema: {type: string, format: binary}}
          application/vnd.statestored.envelope+avro: {schema: {type: string, format: binary}}
          application/vnd.statestored.entry+json:
            schema: {$ref: '#/components/schemas/Entry'}
      responses:
        '200':
          description: The value replaced an earlier one, or the write was a duplicate.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        '201':
          description: The topic had no value before.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patchValue
      summary: Change a part of a value, atomically
      description: "The body is a JSON Merge Patch (RFC 7396). null sets a nullable field to null, and removes a map's key. The value keeps its version, unless the patch needs a newer minor, and its time of expiry, unless ttl renews it."
      parameters:
        - {name: version, in: query, schema: {type: string}, description: "The major that the patch was written for. A value of another major is major_mismatch, unless the patch is empty."}
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/dry_run'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Avro-Fingerprint'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/Envelope-Produced-At'
        - $ref: '#/components/parameters/Envelope-Producer'
        - $ref: '#/components/parameters/Envelope-Producer-Kind'
        - $ref: '#/components/parameters/Envelope-Sequence'
        - $ref: '#/components/parameters/Envelope-Causation'
        - $ref: '#/components/parameters/Envelope-Correlation-Id'
        - $ref: '#/components/parameters/Envelope-Session-Id'
        - $ref: '#/components/parameters/Envelope-Attributes'
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {}
          application/json:
            schema: {}
      responses:
        '200':
          description: The value is patched, or the patch was a duplicate or a dry run.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        '201':
          description: "The patch has created the value, which takes If-None-Match: *."
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      operationId: getValue
      summary: Read a value
      parameters:
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/at'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '200':
          description: The value. The ETag is its revision, and the envelope's fields are in the same headers that a write takes.
          content:
            application/json:
              schema: {}
            application/avro+json:
              schema: {}
            application/avro: {schema: {type: string, format: binary}}
            application/vnd.statestored.single-object: {schema: {type: string, format: binary}}
            application/vnd.statestored.confluent: {schema: {type: string, format: binary}}
            application/vnd.statestored.envelope+avro: {schema: {type: string, format: binary}}
            application/vnd.statestored.entry+json:
              schema: {$ref: '#/components/schemas/Entry'}
        '304':
          description: The value still has the revision that If-None-Match names.
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteValue
      summary: Delete a value
      parameters:
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '204':
          description: The topic has no value now, whether or not it had one before.
        default: {$ref: '#/components/responses/Problem'}
  /v1/history/{topic}:
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string}}
    get:
      operationId: getHistory
      summary: List a topic's changes, newest first
      parameters:
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/format'
      responses:
        '200':
          description: One page of the changes that are kept, starting with the present one. If next is present, pass it as the cursor to get the next page.
          content:
            application/json:
              schema: {type: object, required: [changes], properties: {changes: {type: array, items: {$ref: '#/components/schemas/Change'}}, next: {type: string}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/validate/{topic}:
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string}}
    post:
      operationId: validateValue
      summary: Check a write, and store nothing
      parameters:
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/version'
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/keep_expiry'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Avro-Fingerprint'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/Envelope-Produced-At'
        - $ref: '#/components/parameters/Envelope-Producer'
        - $ref: '#/components/parameters/Envelope-Producer-Kind'
        - $ref: '#/components/parameters/Envelope-Sequence'
        - $ref: '#/components/parameters/Envelope-Causation'
        - $ref: '#/components/parameters/Envelope-Correlation-Id'
        - $ref: '#/components/parameters/Envelope-Session-Id'
        - $ref: '#/components/parameters/Envelope-Attributes'
      requestBody:
        required: true
        content:
          application/json:
            schema: {}
          application/avro+json:
            schema: {}
          application/avro: {schema: {type: string, format: binary}}
          application/vnd.statestored.single-object: {schema: {type: string, format: binary}}
          application/vnd.statestored.confluent: {schema: {type: string, format: binary}}
          application/vnd.statestored.envelope+avro: {schema: {type: string, format: binary}}
          application/vnd.statestored.entry+json:
            schema: {$ref: '#/components/schemas/Entry'}
      responses:
        '200':
          description: The write would succeed. The outcome is valid or duplicate.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/state:
    get:
      operationId: listValues
      summary: List values, in order of topic
      parameters:
        - $ref: '#/components/parameters/match'
        - $ref: '#/components/parameters/under'
        - $ref: '#/components/parameters/where'
        - $ref: '#/components/parameters/type'
        - $ref: '#/components/parameters/fingerprint'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/values'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/Accept-Majors'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/Accept-Damaged'
        - $ref: '#/components/parameters/Accept-Message-Version'
      responses:
        '200':
          description: One page of entries. If next is present, pass it as the cursor to get the next page.
          content:
            application/json:
              schema: {type: object, required: [entries], properties: {entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}, damaged: {type: array, items: {type: string}, description: "The topics that are left out because their values are damaged."}, unreadable: {type: array, items: {$ref: '#/components/schemas/Unreadable'}, description: "The values that are left out because a conversion failed on them."}, next: {type: string}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteValues
      summary: Delete the values of all matching topics
      parameters:
        - $ref: '#/components/parameters/match'
        - $ref: '#/components/parameters/under'
        - $ref: '#/components/parameters/where'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/dry_run'
      responses:
        '200':
          description: How many values were deleted, or would be in a dry run.
          content:
            application/json:
              schema: {type: object, required: [deleted], properties: {deleted: {type: integer, format: int64}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/count:
    get:
      operationId: countValues
      summary: Count values
      parameters:
        - $ref: '#/components/parameters/match'
        - $ref: '#/components/parameters/under'
        - $ref: '#/components/parameters/where'
        - $ref: '#/components/parameters/type'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The number of values in one page. If next is present, pass it as the cursor, and add up the counts.
          content:
            application/json:
              schema: {type: object, required: [count], properties: {count: {type: integer, format: int64}, unreadable: {type: integer, format: int64, description: "How many values may or may not match, because they are damaged or a conversion fails on them."}, next: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tree:
    get:
      operationId: getTree
      summary: List the segments directly below a path
      parameters:
        - $ref: '#/components/parameters/under'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page of segments. If next is present, pass it as the cursor to get the next page.
          content:
            application/json:
              schema: {type: object, required: [children], properties: {children: {type: array, items: {$ref: '#/components/schemas/Child'}}, next: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/batch/get:
    post:
      operationId: batchGet
      summary: Read many topics
      parameters:
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/Accept-Majors'
        - $ref: '#/components/parameters/Accept-Message-Version'
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [topics], properties: {topics: {type: array, items: {type: string}}}}
          application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: An entry or a problem for each topic, in the order of the request.
          content:
            application/json:
              schema: {type: object, required: [results], properties: {results: {type: array, items: {oneOf: [{$ref: '#/components/schemas/Entry'}, {$ref: '#/components/schemas/Problem'}]}}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/batch/put:
    post:
      operationId: batchPut
      summary: Run many writes, each of which succeeds or fails on its own
      parameters:
        - $ref: '#/components/parameters/format'
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [entries], properties: {entries: {type: array, items: {$ref: '#/components/schemas/Operation'}}}}
          application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: A result or a problem for each write, in the order of the request.
          content:
            application/json:
              schema: {type: object, required: [results], properties: {results: {type: array, items: {oneOf: [{$ref: '#/components/schemas/Result'}, {$ref: '#/components/schemas/Problem'}]}}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/txn:
    post:
      operationId: runTransaction
      summary: Run writes within one root entity, all or none
      parameters:
        - $ref: '#/components/parameters/format'
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [ops], properties: {ops: {type: array, items: {$ref: '#/components/schemas/Operation'}}}}
          application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: Every operation succeeded. The results are in the order of the request.
          content:
            application/json:
              schema: {type: object, required: [results], properties: {results: {type: array, items: {$ref: '#/components/schemas/Result'}}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/watch:
    get:
      operationId: watch
      summary: Follow the current values and their changes
      parameters:
        - $ref: '#/components/parameters/match'
        - $ref: '#/components/parameters/under'
        - $ref: '#/components/parameters/where'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/Accept-Majors'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/Last-Event-ID'
        - $ref: '#/components/parameters/Accept-Damaged'
        - $ref: '#/components/parameters/Accept-Message-Version'
      responses:
        '200':
          description: >-
            A stream of events, first the current values and then every change. If Accept is exactly text/event-stream,
            a stream with one stale event also takes the place of a 429 or a 503, so that an EventSource tries again.
          content:
            text/event-stream: {schema: {type: string}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/connect:
    get:
      operationId: connect
      summary: Open a persistent connection
      description: >-
        A WebSocket with the subprotocol statestored.v1, which carries many batches, transactions, watches, receives
        and settlements at once. Any token may open it, and each call on it needs the scope of its HTTP route.
        docs/http.md describes the frames.
      parameters:
        - $ref: '#/components/parameters/Accept-Damaged'
        - $ref: '#/components/parameters/Accept-Message-Version'
      responses:
        '101':
          description: The connection is open.
        default: {$ref: '#/components/responses/Problem'}
  /v1/export:
    get:
      operationId: export
      summary: Stream a backup of the caller's tenant
      responses:
        '200':
          description: The backup, as JSON Lines.
          content:
            application/jsonl: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/schemas:
    post:
      operationId: registerSchema
      summary: Register a schema, an array of named types or a protocol
      description: Any token may register a known schema. A new one needs the scope admin, or registry for a dry run.
      parameters:
        - {name: version, in: query, schema: {type: string}, description: "A major such as 2, for a name without _vN; or an exact version such as 1.2."}
        - $ref: '#/components/parameters/dry_run'
      requestBody:
        required: true
        content:
          application/json:
            schema: {}
      responses:
        '200':
          description: The registry already knew the schema.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Registration'}
        '201':
          description: The schema is a new version.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Registration'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/schemas/{hash}:
    parameters:
      - {name: hash, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSchema
      summary: Find a schema by its fingerprint, SHA-256 or MD5
      responses:
        '200':
          description: The schema, which may be cached for ever.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Schema'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/schemas/{hash}/id:
    parameters:
      - {name: hash, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSchemaID
      summary: Find the id that Confluent frames of a schema carry
      responses:
        '200':
          description: The id. It stays valid, although an import may give the schema another.
          content:
            application/json:
              schema: {type: object, required: [id, fingerprint], properties: {id: {type: integer}, fingerprint: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/schema-ids/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}, description: "A whole number from 0 to 2^31-1."}
    get:
      operationId: getSchemaByID
      summary: Find a schema by the id in a Confluent frame
      responses:
        '200':
          description: The schema.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Schema'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subjects/import:
    post:
      operationId: importSubjects
      summary: Copy another registry's subjects, with their versions and ids
      description: "It stores all or nothing, and is safe to repeat. An id or a version that means something else here is version_conflict."
      parameters:
        - $ref: '#/components/parameters/dry_run'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                versions:
                  type: array
                  items:
                    type: object
                    required: [subject, version, id, schema]
                    properties:
                      subject: {type: string}
                      version: {type: integer}
                      id: {type: integer}
                      schema: {type: string}
                      references: {type: array, items: {type: object, required: [name, subject, version], properties: {name: {type: string}, subject: {type: string}, version: {type: integer}}}}
                      deleted: {type: boolean}
                levels: {type: object, additionalProperties: {type: string}, description: "Compatibility levels by subject. The empty key is for the global level. A level is set only where none is set yet."}
      responses:
        '200':
          description: What the import did, or would do.
          content:
            application/json:
              schema:
                type: object
                required: [subjects, added, known]
                properties:
                  subjects: {type: integer}
                  added: {type: integer}
                  known: {type: integer}
                  id_only: {type: array, items: {type: object, properties: {subject: {type: string}, version: {type: integer}, id: {type: integer}, reason: {type: string}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types:
    get:
      operationId: listTypes
      summary: List the types
      responses:
        '200':
          description: All the types.
          content:
            application/json:
              schema: {type: object, required: [types], properties: {types: {type: array, items: {$ref: '#/components/schemas/Type'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
    get:
      operationId: getType
      summary: Read a type
      responses:
        '200':
          description: The type, with its majors and versions.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Type'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/versions/{version}:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
      - {name: version, in: path, required: true, schema: {type: string}}
    get:
      operationId: getVersion
      summary: Read a version, given as 1.2, as a major such as 1, or as latest
      responses:
        '200':
          description: The schema and its publication.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Version'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/config:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
    put:
      operationId: configureType
      summary: Change a type's settings
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {compatibility: {type: string, enum: [full, backward]}, default_major: {type: integer, format: int64}}}
      responses:
        '200':
          description: The type, with its new settings.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Type'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/usage:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
    get:
      operationId: getUsage
      summary: Count a type's stored values
      responses:
        '200':
          description: The number of stored values, in total and for each schema.
          content:
            application/json:
              schema: {type: object, required: [type, values, fingerprints], properties: {type: {type: string}, values: {type: integer, format: int64}, fingerprints: {type: array, items: {$ref: '#/components/schemas/FingerprintUsage'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/migrate:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}, description: "A type, or one of its majors, such as Reading_v1."}
    post:
      operationId: migrate
      summary: Rewrite some of a type's stored values in another major
      description: One step of a migration. It never overwrites a newer write, and is safe to repeat.
      parameters:
        - {name: to, in: query, required: true, schema: {type: integer}, description: "The major to rewrite the values in."}
        - $ref: '#/components/parameters/match'
        - $ref: '#/components/parameters/under'
        - {name: limit, in: query, schema: {type: integer}, description: "The most values to look at; 1000 by default and at most."}
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/dry_run'
      requestBody:
        description: Only for a dry run, a conversion to try as if it were registered.
        content:
          application/json:
            schema:
              type: object
              properties:
                conversion:
                  type: object
                  required: [from]
                  properties:
                    from: {type: integer}
                    to: {type: integer, description: "By default, the major of the migration."}
                    fields: {type: object, additionalProperties: {type: string}}
                    drops: {type: array, items: {type: string}}
      responses:
        '200':
          description: What the step did. If next is present, pass it as the cursor to take the next step.
          content:
            application/json:
              schema:
                type: object
                required: [migrated, failed]
                properties:
                  migrated: {type: integer}
                  failed: {type: array, items: {$ref: '#/components/schemas/Unreadable'}, description: "The values that stay in their old major."}
                  samples:
                    type: array
                    description: Of a dry run, up to five values before and after.
                    items: {type: object, required: [topic, from, to, before, after], properties: {topic: {type: string}, from: {type: string}, to: {type: string}, before: {}, after: {}}}
                  next: {type: string}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/diff:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
    get:
      operationId: diffVersions
      summary: Compare two versions
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
      responses:
        '200':
          description: The differences. An addition has no from, and a removal has no to.
          content:
            application/json:
              schema: {type: object, required: [from, to, differences], properties: {from: {type: string}, to: {type: string}, differences: {type: array, items: {$ref: '#/components/schemas/Difference'}}, conversion: {description: Across majors only. A conversion to start from with TODO for each expression that only its author can know., allOf: [{$ref: '#/components/schemas/Conversion'}]}, conversion_notes: {type: object, additionalProperties: {type: string}, description: Why each path is in the conversion's fields or drops.}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/majors/{major}/status:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
      - {name: major, in: path, required: true, schema: {type: integer}}
    put:
      operationId: setStatus
      summary: Retire or reactivate a major
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [status], properties: {status: {type: string, enum: [active, retired]}, force: {type: boolean}}}
      responses:
        '200':
          description: The major, with its new status.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Major'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/majors/{major}/acknowledgements/{consumer}:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
      - {name: major, in: path, required: true, schema: {type: integer}}
      - {name: consumer, in: path, required: true, schema: {type: string}}
    put:
      operationId: acknowledge
      summary: Record that a consumer can read a major
      responses:
        '200':
          description: The major, after the acknowledgement.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Major'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: withdraw
      summary: Withdraw a consumer's acknowledgement of a major
      responses:
        '200':
          description: The major, after the withdrawal.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Major'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/conversions:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
    get:
      operationId: listConversions
      summary: List a type's conversions
      responses:
        '200':
          description: The conversions, in order of from and then of to.
          content:
            application/json:
              schema: {type: object, required: [conversions], properties: {conversions: {type: array, items: {$ref: '#/components/schemas/Conversion'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/types/{type}/conversions/{from}/{to}:
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}
      - {name: from, in: path, required: true, schema: {type: integer}}
      - {name: to, in: path, required: true, schema: {type: integer}}
    get:
      operationId: getConversion
      summary: Read the conversion from one major to another
      responses:
        '200':
          description: The conversion.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Conversion'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: setConversion
      summary: Register or replace a conversion
      parameters:
        - $ref: '#/components/parameters/dry_run'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Conversion'}
      responses:
        '200':
          description: A conversion between these majors existed. This is the conversion as it is now.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Conversion'}
        '201':
          description: The conversion is new.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Conversion'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: removeConversion
      summary: Remove a conversion
      responses:
        '204':
          description: The conversion has been removed.
        default: {$ref: '#/components/responses/Problem'}
  /v1/topics:
    get:
      operationId: listDefinitions
      summary: List topic definitions
      parameters:
        - $ref: '#/components/parameters/producer'
        - $ref: '#/components/parameters/consumer'
        - $ref: '#/components/parameters/type'
        - $ref: '#/components/parameters/state'
      responses:
        '200':
          description: The definitions that match every given filter.
          content:
            application/json:
              schema: {type: object, required: [topics], properties: {topics: {type: array, items: {$ref: '#/components/schemas/Definition'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/topics/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getDefinition
      summary: Read a definition
      responses:
        '200':
          description: The definition.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Definition'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: define
      summary: Register or replace a definition
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Definition'}
      responses:
        '200':
          description: A definition with that name existed. This is the definition as it is now.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Definition'}
        '201':
          description: The definition is new.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Definition'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: removeDefinition
      summary: Remove a draft or retired definition
      responses:
        '204':
          description: The definition has been removed.
        default: {$ref: '#/components/responses/Problem'}
  /v1/topics/{name}/state:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: setState
      summary: Change a definition's state
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [state], properties: {state: {type: string, enum: [draft, active, deprecated, retired]}, deprecation_window: {type: string}}}
      responses:
        '200':
          description: The definition, in its new state.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Definition'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/resolve/{topic}:
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string}}
    get:
      operationId: resolveTopic
      summary: Find a topic's definition
      responses:
        '200':
          description: The definition that matches the topic, and what it means for that topic.
          content:
            application/json:
              schema: {type: object, required: [topic, producer, state, type, definition], properties: {topic: {type: string}, producer: {type: string, description: Empty if there are producers.}, producers: {type: array, items: {type: string}}, state: {type: string, enum: [draft, active, deprecated, retired]}, type: {type: string}, version: {type: string}, fingerprint: {type: string}, definition: {$ref: '#/components/schemas/Definition'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/sync:
    post:
      operationId: sync
      summary: Apply a folder of schemas and catalogues
      parameters:
        - $ref: '#/components/parameters/dry_run'
        - {name: type, in: query, schema: {type: string}, description: "Limits a dry run to these types. Put commas between the names; * stands for any text."}
        - {name: definition, in: query, schema: {type: string}, description: "Limits a dry run to these definitions. Put commas between the names; * stands for any text."}
      requestBody:
        required: true
        content:
          application/zip: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: The changes that were made, or would be in a dry run, and what only the registry has.
          content:
            application/json:
              schema: {type: object, required: [changes, undeclared], properties: {changes: {type: array, items: {$ref: '#/components/schemas/Event'}}, undeclared: {type: array, items: {$ref: '#/components/schemas/Undeclared'}}, warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/events:
    get:
      operationId: listEvents
      summary: Page or follow the registry's history
      parameters:
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/Last-Event-ID'
      responses:
        '200':
          description: One page of events, oldest first, or a stream of Server-Sent Events.
          content:
            application/json:
              schema: {type: object, required: [events, latest], properties: {events: {type: array, items: {$ref: '#/components/schemas/Event'}}, latest: {type: integer, format: int64}}}
            text/event-stream: {schema: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/envelope-profiles:
    get:
      operationId: listProfiles
      summary: List the ways in which an envelope can be carried
      responses:
        '200':
          description: The profiles.
          content:
            application/json:
              schema: {type: object, required: [profiles], properties: {profiles: {type: array, items: {$ref: '#/components/schemas/Profile'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions:
    get:
      operationId: listSubscriptions
      summary: List subscriptions
      responses:
        '200':
          description: The subscriptions that the token may see.
          content:
            application/json:
              schema: {type: object, required: [subscriptions], properties: {subscriptions: {type: array, items: {$ref: '#/components/schemas/Subscription'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSubscription
      summary: Read a subscription's settings and counts
      responses:
        '200':
          description: The subscription.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Subscription'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: subscribe
      summary: Create a subscription, or change its lease and max_deliveries
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Subscription'}
      responses:
        '200':
          description: A subscription with that name existed. This is the subscription as it is now.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Subscription'}
        '201':
          description: The subscription is new.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Subscription'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: unsubscribe
      summary: Remove a subscription
      responses:
        '204':
          description: The subscription has been removed.
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/receive:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: receive
      summary: Receive messages, each under a lease
      parameters:
        - $ref: '#/components/parameters/max'
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/as'
        - $ref: '#/components/parameters/Accept-Majors'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/Accept-Message-Version'
      responses:
        '200':
          description: The messages. The list is empty if none arrived during the wait.
          content:
            application/json:
              schema: {type: object, required: [messages], properties: {messages: {type: array, items: {$ref: '#/components/schemas/Message'}}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/settle:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: settle
      summary: Complete, abandon, extend or dead-letter received messages
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [settlements], properties: {settlements: {type: array, items: {$ref: '#/components/schemas/Settlement'}}}}
      responses:
        '200':
          description: A result or a problem for each settlement, in the order of the request.
          content:
            application/json:
              schema: {type: object, required: [results], properties: {results: {type: array, items: {oneOf: [{$ref: '#/components/schemas/Settled'}, {$ref: '#/components/schemas/Problem'}]}}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/republish:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: republish
      summary: Put a leased message's value into another topic
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [receipt, topic], properties: {receipt: {type: string}, topic: {type: string}, producer: {$ref: '#/components/schemas/Producer'}}}
      responses:
        '200':
          description: The result of the write. The message must still be settled.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Result'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/dead-letters:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: listDeadLetters
      summary: List dead letters
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/format'
        - $ref: '#/components/parameters/Accept-Message-Version'
      responses:
        '200':
          description: One page of dead letters. If next is present, pass it as the cursor to get the next page.
          content:
            application/json:
              schema: {type: object, required: [dead_letters], properties: {dead_letters: {type: array, items: {$ref: '#/components/schemas/Message'}}, next: {type: string}}}
            application/vnd.statestored.message+avro: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: dropAllDeadLetters
      summary: Discard all dead letters
      responses:
        '200':
          description: How many dead letters were discarded.
          content:
            application/json:
              schema: {type: object, required: [dropped], properties: {dropped: {type: integer, format: int64}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/dead-letters/replay:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: replayAllDeadLetters
      summary: Turn all dead letters into messages again
      responses:
        '200':
          description: How many dead letters were replayed.
          content:
            application/json:
              schema: {type: object, required: [replayed], properties: {replayed: {type: integer, format: int64}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/dead-letters/{topic}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: topic, in: path, required: true, schema: {type: string}}
    delete:
      operationId: dropDeadLetter
      summary: Discard a dead letter
      responses:
        '204':
          description: The dead letter is gone.
        default: {$ref: '#/components/responses/Problem'}
  /v1/subscriptions/{name}/dead-letters/{topic}/replay:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: topic, in: path, required: true, schema: {type: string}}
    post:
      operationId: replayDeadLetter
      summary: Turn a dead letter into a message again
      responses:
        '204':
          description: The dead letter has been replayed.
        default: {$ref: '#/components/responses/Problem'}
  /healthz:
    get:
      operationId: health
      summary: Check that the process runs
      security: []
      responses:
        '200':
          description: The process runs.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /readyz:
    get:
      operationId: ready
      summary: Check that storage would take a write
      security: []
      responses:
        '200':
          description: Storage would take a write.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /metrics:
    get:
      operationId: metrics
      summary: Read the server's metrics
      responses:
        '200':
          description: The metrics, in Prometheus's text format.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  /openapi.yaml:
    get:
      operationId: describe
      summary: Read this description
      security: []
      responses:
        '200':
          description: This OpenAPI file.
          content:
            application/yaml: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /:
    get:
      operationId: console
      summary: Open the console
      security: []
      responses:
        '200':
          description: The web console's page.
          content:
            text/html: {schema: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  /console/{file}:
    parameters:
      - {name: file, in: path, required: true, schema: {type: string}}
    get:
      operationId: consoleFile
      summary: Read one of the console's files
      security: []
      responses:
        '200':
          description: The file.
          content:
            text/*: {schema: {type: string}}
            image/svg+xml: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/Problem'}
  /console/{folder}/{file}:
    parameters:
      - {name: folder, in: path, required: true, schema: {type: string}}
      - {name: file, in: path, required: true, schema: {type: string}}
    get:
      operationId: consoleFolderFile
      summary: Read a file in one of the console's folders
      security: []
      responses:
        '200':
          description: The file.
          content:
            text/*: {schema: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/refusals:
    get:
      operationId: listRefusals
      summary: List the writes that this server has refused lately
      responses:
        '200':
          description: At most 100 refusals, newest first, of the topics that the token may read.
          content:
            application/json:
              schema:
                type: object
                required: [refusals]
                properties:
                  refusals:
                    type: array
                    items:
                      type: object
                      description: The writes of one identity to one topic that were refused with one code.
                      required: [topic, code, detail, at, count]
                      properties:
                        topic: {type: string}
                        identity: {type: string, description: Absent if the server has no authentication.}
                        code: {type: string}
                        detail: {type: string, description: Why the latest of the writes was refused.}
                        at: {type: string, format: date-time}
                        count: {type: integer, format: int64}
        default: {$ref: '#/components/responses/Problem'}
  /v1/whoami:
    get:
      operationId: whoAmI
      summary: Describe the request's token
      responses:
        '200':
          description: Whose token it is, and what it allows.
          content:
            application/json:
              schema:
                type: object
                required: [tenant, scopes]
                properties:
                  identity: {type: string, description: Absent if the server has no authentication.}
                  tenant: {type: string}
                  scopes: {type: array, items: {type: string}, description: "Only admin, if the caller may do everything."}
        default: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Problem:
      description: The request failed. The code says why.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
  parameters:
    match: {name: match, in: query, schema: {type: string}, description: "The pattern of the topics, such as Site.*.Info."}
    under: {name: under, in: query, schema: {type: string}, description: "A path such as Site.berlin, for the topics below it."}
    where: {name: where, in: query, schema: {type: string}, description: "A CEL expression, such as value.percent < 20. Only the values for which it is true are selected."}
    limit: {name: limit, in: query, schema: {type: integer, format: int64}, description: "The most elements in a page; 100 by default, and up to 1,000."}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "Where to continue: the next of the previous page, or the last id of a watch."}
    as: {name: as, in: query, schema: {type: string}, description: "The version, major or fingerprint to convert values to. A list of majors by name, such as Reading_v2,Battery_v1, converts only the other majors of those types, where a conversion exists."}
    Accept-Majors: {name: Accept-Majors, in: header, schema: {type: string}, description: "A list of majors by name, in place of as, and percent-encoded. A server without conversions ignores it."}
    format: {name: format, in: query, schema: {type: string}, description: "The name of a format. It overrides Content-Type and Accept."}
    version: {name: version, in: query, schema: {type: string}, description: "The version or major that a JSON value is written in."}
    ttl: {name: ttl, in: query, schema: {type: string}, description: "How long the value lasts before it expires, such as 90s."}
    keep_expiry: {name: keep_expiry, in: query, schema: {type: boolean}, description: "With true, the value expires when the one that it replaces would have. A TTL then counts only if the topic has no value."}
    at: {name: at, in: query, schema: {type: string}, description: "Read the value that the topic held at this time: RFC 3339, milliseconds since 1970, or how long ago, such as 24h. The code is history_not_kept if the topic's history does not cover it."}
    since: {name: since, in: query, schema: {type: string}, description: "List only the changes from this time on: RFC 3339, milliseconds since 1970, or how long ago, such as 24h."}
    dry_run: {name: dry_run, in: query, schema: {type: boolean}, description: "With true, answer as usual but change nothing."}
    values: {name: values, in: query, schema: {type: boolean}, description: "With false, leave the values out of the entries."}
    type: {name: type, in: query, schema: {type: string}, description: "List only what has this type. A listing of values also takes a major, such as Reading_v1."}
    fingerprint: {name: fingerprint, in: query, schema: {type: string}, description: "List only the values that were written in this schema."}
    producer: {name: producer, in: query, schema: {type: string}, description: "List only the definitions that let this producer write."}
    consumer: {name: consumer, in: query, schema: {type: string}, description: "List only the definitions with this consumer."}
    state: {name: state, in: query, schema: {type: string, enum: [draft, active, deprecated, retired]}, description: "List only the definitions in this state."}
    after: {name: after, in: query, schema: {type: integer, format: int64}, description: "The sequence of the last event that the caller has."}
    wait: {name: wait, in: query, schema: {type: string}, description: "How long to wait if there is nothing yet, up to 1m."}
    max: {name: max, in: query, schema: {type: integer, format: int64}, description: "The most messages to receive; 1 by default, and up to 256."}
    from: {name: from, in: query, schema: {type: string}, description: "The version or major to compare from."}
    to: {name: to, in: query, schema: {type: string}, description: "The version or major to compare to; the latest by default."}
    If-Match: {name: If-Match, in: header, schema: {type: string}, description: "Write only if the value has this revision. With *, write only if the topic has a value."}
    If-None-Match: {name: If-None-Match, in: header, schema: {type: string}, description: "On a write, * means to write only if the topic has no value. On a read, answer 304 if the value has this revision."}
    Avro-Fingerprint: {name: Avro-Fingerprint, in: header, schema: {type: string}, description: "The fingerprint of the schema that the value is written in."}
    Idempotency-Key: {name: Idempotency-Key, in: header, schema: {type: string}, description: "The message id, by which a repeated write is recognised."}
    Accept-Damaged: {name: Accept-Damaged, in: header, schema: {type: boolean}, description: "If true, a binary listing or watch names each damaged value and goes on. Otherwise it fails with the code damaged."}
    Accept-Message-Version: {name: Accept-Message-Version, in: header, schema: {type: integer, format: int64}, description: "With 2, a binary answer has the schema whose name ends in _v2. Its entries have stored_at and written_by."}
    Last-Event-ID: {name: Last-Event-ID, in: header, schema: {type: string}, description: "The id of the last event received, to resume after it. It overrides the query."}
    Envelope-Produced-At: {name: Envelope-Produced-At, in: header, schema: {type: string}, description: "When the value was produced."}
    Envelope-Producer: {name: Envelope-Producer, in: header, schema: {type: string}, description: "The producer's id. An id other than the token's identity needs a delegate scope for the topic, or the scope admin."}
    Envelope-Producer-Kind: {name: Envelope-Producer-Kind, in: header, schema: {type: string}, description: "The kind of producer: user, agent or service."}
    Envelope-Sequence: {name: Envelope-Sequence, in: header, schema: {type: string}, description: "The producer's sequence number for this write."}
    Envelope-Causation: {name: Envelope-Causation, in: header, schema: {type: string}, description: "The message that led to this one."}
    Envelope-Correlation-Id: {name: Envelope-Correlation-Id, in: header, schema: {type: string}, description: "The envelope's correlation id."}
    Envelope-Session-Id: {name: Envelope-Session-Id, in: header, schema: {type: string}, description: "The envelope's session id."}
    Envelope-Attributes: {name: Envelope-Attributes, in: header, schema: {type: string}, description: "The envelope's attributes."}
  schemas:
    Problem:
      type: object
      description: An error, as in RFC 9457. The code is stable.
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer, format: int64}
        code: {type: string}
        detail: {type: string}
        field: {type: string}
        problems: {type: array, items: {$ref: '#/components/schemas/Incompatibility'}}
        conversion_problems: {type: array, items: {$ref: '#/components/schemas/ConversionProblem'}}
        high_water: {type: integer, format: int64}
        waiting_for: {type: array, items: {type: string}}
        op: {type: integer, format: int64}
    Incompatibility:
      type: object
      description: One reason why a schema was refused.
      required: [path, direction, against, reason, fix]
      properties:
        path: {type: string}
        direction: {type: string, enum: [backward, forward]}
        against: {type: string}
        reason: {type: string}
        fix: {type: string}
    Producer:
      type: object
      required: [id]
      properties:
        id: {type: string}
        kind: {type: string, enum: [user, agent, service]}
    Causation:
      type: object
      description: The message that led to this one.
      required: [topic]
      properties:
        topic: {type: string}
        sequence: {type: integer, format: int64}
        message_id: {type: string}
    DataRef:
      type: object
      description: Stands in for a payload that is kept elsewhere.
      required: [url, size_bytes, content_hash]
      properties:
        url: {type: string}
        size_bytes: {type: integer, format: int64}
        content_hash: {type: string}
    Entry:
      type: object
      description: An envelope, with its value in JSON. A write ignores revision, type, expires_at, stored_at and written_by.
      required: [topic]
      properties:
        topic: {type: string}
        fingerprint: {type: string}
        message_id: {type: string}
        produced_at: {type: string, format: date-time}
        producer: {$ref: '#/components/schemas/Producer'}
        sequence: {type: integer, format: int64}
        causation: {$ref: '#/components/schemas/Causation'}
        correlation_id: {type: string}
        session_id: {type: string}
        attributes: {type: object, additionalProperties: {type: string}}
        ttl_ms: {type: integer, format: int64}
        data_ref: {$ref: '#/components/schemas/DataRef'}
        value: {}
        version: {type: string}
        revision: {type: integer, format: int64}
        type: {type: string}
        expires_at: {type: string, format: date-time}
        stored_at: {type: string, format: date-time}
        written_by: {type: string}
    Change:
      type: object
      description: One step in a topic's history. A put has an entry, a delete has a reason, and an unreadable change has a problem.
      required: [kind, revision]
      properties:
        kind: {type: string, enum: [put, delete, unreadable]}
        revision: {type: integer, format: int64}
        stored_at: {type: string, format: date-time}
        actor: {type: string}
        entry: {$ref: '#/components/schemas/Entry'}
        reason: {type: string, enum: [deleted, expired]}
        problem: {$ref: '#/components/schemas/Problem'}
    Operation:
      type: object
      description: An entry to put, or a topic to delete or check. An if_revision of 0 means that the topic must have no value.
      required: [topic]
      properties:
        op: {type: string, enum: [put, delete, check]}
        if_revision: {type: integer, format: int64}
        topic: {type: string}
        fingerprint: {type: string}
        message_id: {type: string}
        produced_at: {type: string, format: date-time}
        producer: {$ref: '#/components/schemas/Producer'}
        sequence: {type: integer, format: int64}
        causation: {$ref: '#/components/schemas/Causation'}
        correlation_id: {type: string}
        session_id: {type: string}
        attributes: {type: object, additionalProperties: {type: string}}
        ttl_ms: {type: integer, format: int64}
        data_ref: {$ref: '#/components/schemas/DataRef'}
        value: {}
        version: {type: string}
        revision: {type: integer, format: int64}
        type: {type: string}
        expires_at: {type: string, format: date-time}
        stored_at: {type: string, format: date-time}
        written_by: {type: string}
    Result:
      type: object
      description: The outcome of a write.
      required: [topic, revision, outcome]
      properties:
        topic: {type: string}
        revision: {type: integer, format: int64}
        fingerprint: {type: string}
        version: {type: string}
        outcome: {type: string, enum: [applied, duplicate, valid]}
        created: {type: boolean}
        gap: {type: integer, format: int64}
        sunset_at: {type: string, format: date-time}
    Child:
      type: object
      description: One segment directly below a path.
      required: [segment, path, has_value, has_children]
      properties:
        segment: {type: string}
        path: {type: string}
        has_value: {type: boolean}
        has_children: {type: boolean}
    Schema:
      type: object
      description: A self-contained writer schema.
      required: [fingerprint, sha256, type, name, version, canonical, schema]
      properties:
        fingerprint: {type: string}
        id: {type: integer, format: int64, description: The schema's id in Confluent's API and wire format.}
        sha256: {type: string}
        type: {type: string}
        name: {type: string}
        version: {type: string}
        canonical: {type: string}
        schema: {}
    Publication:
      type: object
      description: What the registry records of a version.
      required: [type, name, version, fingerprint, compatibility, published_at, status, status_changed_at]
      properties:
        type: {type: string}
        name: {type: string}
        version: {type: string}
        fingerprint: {type: string}
        id: {type: integer, format: int64, description: The schema's id in Confluent's API and wire format.}
        compatibility: {type: string, enum: [initial, full, backward, breaking]}
        published_at: {type: string, format: date-time}
        status: {type: string, enum: [active, pending, retired]}
        status_changed_at: {type: string, format: date-time}
        waiting_for: {type: array, items: {type: string}}
    Registration:
      type: object
      description: The publication of a registered schema, or of the last type of an array or protocol.
      required: [type, name, version, fingerprint, compatibility, published_at, status, status_changed_at]
      properties:
        type: {type: string}
        name: {type: string}
        version: {type: string}
        fingerprint: {type: string}
        id: {type: integer, format: int64, description: The schema's id in Confluent's API and wire format.}
        compatibility: {type: string, enum: [initial, full, backward, breaking]}
        published_at: {type: string, format: date-time}
        status: {type: string, enum: [active, pending, retired]}
        status_changed_at: {type: string, format: date-time}
        waiting_for: {type: array, items: {type: string}}
        added: {type: array, items: {$ref: '#/components/schemas/Publication'}, description: The new versions of the file's other types.}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}}
    Warning:
      type: object
      description: Something that did not stop a registration, but that its author may not have meant.
      required: [code, path, detail]
      properties:
        code: {type: string}
        file: {type: string}
        path: {type: string}
        detail: {type: string}
    Version:
      type: object
      description: A schema and its publication.
      required: [fingerprint, sha256, type, name, version, canonical, schema, compatibility, published_at, status, status_changed_at]
      properties:
        fingerprint: {type: string}
        id: {type: integer, format: int64, description: The schema's id in Confluent's API and wire format.}
        sha256: {type: string}
        type: {type: string}
        name: {type: string}
        version: {type: string}
        canonical: {type: string}
        schema: {}
        compatibility: {type: string, enum: [initial, full, backward, breaking]}
        published_at: {type: string, format: date-time}
        status: {type: string, enum: [active, pending, retired]}
        status_changed_at: {type: string, format: date-time}
        waiting_for: {type: array, items: {type: string}}
    Major:
      type: object
      required: [type, major, status, status_changed_at]
      properties:
        type: {type: string}
        major: {type: integer, format: int64}
        status: {type: string, enum: [active, pending, retired]}
        status_changed_at: {type: string, format: date-time}
        read_by: {type: array, items: {type: string}}
        waiting_for: {type: array, items: {type: string}}
    Type:
      type: object
      required: [type, compatibility, default_major, majors, versions]
      properties:
        type: {type: string}
        attribute: {type: string}
        compatibility: {type: string, enum: [full, backward]}
        default_major: {type: integer, format: int64}
        majors: {type: array, items: {$ref: '#/components/schemas/Major'}}
        versions: {type: array, items: {$ref: '#/components/schemas/Publication'}}
    FingerprintUsage:
      type: object
      required: [fingerprint, version, status, values]
      properties:
        fingerprint: {type: string}
        version: {type: string}
        status: {type: string, enum: [active, pending, retired]}
        values: {type: integer, format: int64}
    Difference:
      type: object
      required: [path, what]
      properties:
        path: {type: string}
        what: {type: string}
        from: {type: string}
        to: {type: string}
    Conversion:
      type: object
      description: How a value of one major becomes a value of another. A request may leave out type, from and to.
      properties:
        type: {type: string}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
        fields: {type: object, additionalProperties: {type: string}, description: A CEL expression for some fields of the target. The source value is old.}
        drops: {type: array, items: {type: string}, description: The fields of the source that are left out on purpose.}
        on_write: {type: boolean, description: "Once the source major is retired, convert its puts and store them in the target."}
        examples: {type: array, items: {$ref: '#/components/schemas/ConversionExample'}}
    ConversionExample:
      type: object
      description: A value, and what the conversion must make of it.
      required: [from, to]
      properties:
        from: {}
        to: {}
    ConversionProblem:
      type: object
      description: One reason why a conversion, or a minor that would break one, was refused.
      required: [kind, path, detail]
      properties:
        kind: {type: string, description: "Such as unset_field, unused_field, unknown_field, type_clash, invalid_expression or failed_example."}
        path: {type: string}
        detail: {type: string}
    Consumer:
      type: object
      required: [id, majors]
      properties:
        id: {type: string}
        majors: {type: array, items: {type: integer, format: int64}}
    Definition:
      type: object
      description: The type, the producers and the consumers of the topics that match a pattern. It needs either producer or producers. Durations are written like 90s or 30d.
      required: [pattern]
      properties:
        name: {type: string}
        pattern: {type: string}
        type: {type: string}
        producer: {type: string, description: "The only producer that may write. Every answer has this field, which is empty if there are producers."}
        producers: {type: array, maxItems: 100, items: {type: string}, description: 'The producers that may write, or ["*"] for anyone. A list of one id is stored as producer.'}
        consumers: {type: array, items: {$ref: '#/components/schemas/Consumer'}}
        ttl: {type: string}
        dedup_window: {type: string}
        history: {type: integer, format: int64, description: "How many changes of each topic are kept, up to 10000."}
        history_for: {type: string, description: "How long a change is kept after the next has replaced it."}
        rules: {type: array, items: {type: string}, description: CEL conditions that the value of each put must meet.}
        description: {type: string}
        state: {type: string, enum: [draft, active, deprecated, retired]}
        deprecation_window: {type: string}
        deprecated_at: {type: string, format: date-time}
        sunset_at: {type: string, format: date-time}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: "Only in the answer to a PUT. They are not stored."}
    Event:
      type: object
      description: A change of the registry.
      required: [kind, at, actor]
      properties:
        sequence: {type: integer, format: int64}
        kind: {type: string}
        at: {type: string, format: date-time}
        actor: {type: string}
        type: {type: string}
        version: {type: string}
        fingerprint: {type: string}
        id: {type: integer, format: int64, description: The schema's id in Confluent's API and wire format.}
        subject: {type: string}
        subject_version: {type: integer, format: int64}
        level: {type: string}
        mode: {type: string}
        compatibility: {type: string}
        default_major: {type: integer, format: int64}
        major: {type: integer, format: int64}
        consumer: {type: string}
        forced: {type: boolean}
        definition: {$ref: '#/components/schemas/Definition'}
        changed: {type: array, items: {type: string}}
        dedup_window: {type: string}
        subscription: {$ref: '#/components/schemas/Subscription'}
        conversion: {$ref: '#/components/schemas/Conversion'}
    Undeclared:
      type: object
      description: Something that the registry has, but that the folder does not declare.
      required: [type]
      properties:
        type: {type: string}
        version: {type: string}
        definition: {type: string}
        consumer: {type: string}
        major: {type: integer, format: int64}
        withdrawn: {type: boolean}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
    Profile:
      type: object
      required: [name, description, fields, dedup_window]
      properties:
        name: {type: string}
        description: {type: string}
        fields: {type: object, additionalProperties: {type: string}}
        dedup_window: {type: string}
    Subscription:
      type: object
      description: A subscription's settings and counts. A write ignores starting, backlog, in_flight, oldest_age_ms and dead_letters.
      required: [pattern]
      properties:
        name: {type: string}
        pattern: {type: string}
        lease: {type: string}
        max_deliveries: {type: integer, format: int64}
        start: {type: string, enum: [current, now]}
        starting: {type: boolean}
        backlog: {type: integer, format: int64}
        in_flight: {type: integer, format: int64}
        oldest_age_ms: {type: integer, format: int64}
        dead_letters: {type: integer, format: int64}
    Message:
      type: object
      description: A change of one topic, either as a received message or as a dead letter.
      required: [kind, topic, revision, delivery_count, first_delivered_at, delivered_at]
      properties:
        kind: {type: string, enum: [put, delete, unreadable], description: "A message is unreadable if as cannot convert its value, and a dead letter if damage has destroyed its change."}
        problem: {$ref: '#/components/schemas/Problem'}
        topic: {type: string}
        revision: {type: integer, format: int64}
        entry: {$ref: '#/components/schemas/Entry'}
        removal: {type: string, enum: [deleted, expired]}
        delivery_count: {type: integer, format: int64}
        first_delivered_at: {type: string, format: date-time}
        delivered_at: {type: string, format: date-time}
        receipt: {type: string}
        lease_expires_at: {type: string, format: date-time}
        reason: {type: string}
        died_at: {type: string, format: date-time}
    Unreadable:
      type: object
      description: A stored value that cannot be given in the schema that was asked for.
      required: [topic, revision, problem]
      properties:
        topic: {type: string}
        revision: {type: integer, format: int64}
        problem: {$ref: '#/components/schemas/Problem'}
    Settlement:
      type: object
      required: [receipt, action]
      properties:
        receipt: {type: string}
        action: {type: string, enum: [complete, abandon, extend, dead_letter]}
        after: {type: string}
        reason: {type: string}
    Settled:
      type: object
      required: [topic]
      properties:
        topic: {type: string}
        lease_expires_at: {type: string, format: date-time}
