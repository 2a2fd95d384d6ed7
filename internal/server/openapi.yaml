openapi: 3.0.3
info:
  title: Millrace
  version: "1"
  description: |
    Runs sandboxed WebAssembly transforms, read-only queries and jobs. `x-roles` lists
    who may call each route. Every error is JSON. A body's Content-Type is not looked at.

    An answer of rows that fails after its first MiB has had its 200 already. The server
    then breaks the connection without ending the body, so treat a read error as failure.
security:
  - token: []
paths:
  /:
    get:
      operationId: page
      summary: The web page, which asks for a token
      security: []
      responses:
        "200": {description: The page, content: {text/html: {}}}
  /web/{file}:
    parameters: [{name: file, in: path, required: true, schema: {type: string}}]
    get:
      operationId: pageFile
      summary: The page's scripts and styles
      security: []
      responses:
        "200": {description: The file, content: {"*/*": {}}}
        4XX: {$ref: "#/components/responses/Refused"}
  /healthz:
    get:
      operationId: health
      summary: Says that the server is up
      security: []
      responses:
        "200":
          description: It is up
          content:
            application/json:
              schema: {type: object, required: [status], additionalProperties: false, properties: {status: {type: string, enum: [ok]}}}
  /metrics:
    get:
      operationId: metrics
      summary: Counts of requests and of the process, with no name that a user chose
      security: []
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
  /openapi.yaml:
    get:
      operationId: specification
      summary: This file
      security: []
      responses:
        "200":
          description: The specification
          content: {application/yaml: {schema: {type: object}}}
  /v1/whoami:
    get:
      operationId: whoami
      summary: The token's name and role, and the server's limits
      x-roles: [admin, author, reader]
      responses:
        "200":
          description: The caller
          content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tokens:
    get:
      operationId: listTokens
      summary: Lists the valid tokens in the store
      x-roles: [admin]
      responses:
        "200":
          description: The tokens, by name
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    post:
      operationId: createToken
      summary: Makes a token
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, role]
              additionalProperties: false
              properties:
                name: {type: string}
                role: {$ref: "#/components/schemas/Role"}
                inherit: {type: boolean, description: Gives it the modules of the revoked token of that name}
      responses:
        "201":
          description: The token, with its secret, which is never shown again
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Token"}, {type: object, required: [token]}]}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tokens/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    delete:
      operationId: revokeToken
      summary: Revokes a token, and ends its requests. Its modules stay.
      x-roles: [admin]
      responses:
        "204": {description: It is revoked}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/transforms:
    get:
      operationId: listTransforms
      summary: Describes the built-in transforms
      x-roles: [admin, author, reader]
      responses:
        "200":
          description: The built-ins, by name
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Description"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/modules:
    get:
      operationId: listModules
      summary: Lists all modules for an admin, and an author's own
      x-roles: [admin, author]
      responses:
        "200":
          description: The modules, by name
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Module"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/modules/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: showModule
      summary: Shows a module or, for name@version or a hash, that version alone
      x-roles: [admin, author]
      responses:
        "200": {$ref: "#/components/responses/Module"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: addModule
      summary: Admits, compiles and describes a module, and moves the name to it
      description: Answers 201 for a new version, and 200 for bytes that the name has had before.
      x-roles: [admin, author]
      requestBody:
        required: true
        content: {application/wasm: {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/Module"}
        "201": {$ref: "#/components/responses/Module"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: removeModule
      summary: Removes a name with all its versions, or one name@version; 409 while it is in use
      x-roles: [admin, author]
      responses:
        "204": {description: It is removed}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/modules/{name}/rollback:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: rollbackModule
      summary: Moves a name to the version before, or to the one given
      x-roles: [admin, author]
      parameters:
        - {name: version, in: query, schema: {type: integer}}
      requestBody:
        content: {application/json: {schema: {type: object, additionalProperties: false, properties: {version: {type: integer}}}}}
      responses:
        "200": {$ref: "#/components/responses/Module"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/apply:
    post:
      operationId: apply
      summary: Streams the body through stored or built-in transforms
      description: The parameters are the flags of `millrace apply`. Nothing is a path, and no variable is expanded.
      x-roles: [admin, author]
      parameters:
        - {name: t, in: query, description: "A name, name@version, hash or built-in, then its options as a YAML map", schema: {type: array, items: {type: string}}}
        - {name: sql, in: query, description: A query for the Sql transform; run with t in the order given, schema: {type: array, items: {type: string}}}
        - {name: schema, in: query, description: "The input's columns, such as id BIGINT, name STRING; by default inferred", schema: {type: string}}
        - {name: key, in: query, description: "The primary key, such as a,b", schema: {type: string}}
        - {name: from, in: query, description: "csv, tsv, json, parquet or a CDC format; by default what the content shows", schema: {type: string}}
        - {name: to, in: query, description: "The same, or table", schema: {type: string, default: json}}
        - {name: changelog, in: query, schema: {type: string, enum: [append, upsert, retract, raw]}}
        - {name: table, in: query, description: A regular expression for the tables of a CDC input, schema: {type: string}}
        - {name: read, in: query, description: LocalFile's options of format as a YAML map, schema: {type: string}}
        - {name: write, in: query, description: The same for the output, schema: {type: string}}
        - {name: on_error, in: query, schema: {type: string, enum: [fail, skip]}}
        - {name: max_errors, in: query, description: "A count, or a share such as 0.5%", schema: {type: string}}
        - {name: allow, in: query, description: "Capabilities that an admin grants: clock, random", schema: {type: string}}
      requestBody:
        description: The rows, which may be compressed with gzip or zstd
        content: {"*/*": {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/Rows"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/preview:
    post:
      operationId: preview
      summary: Shows what transforms do to a sample, with lineage, failed rows and timing; stores nothing
      description: The parameters are those of /v1/apply that say how to read and transform. Rows that fail are always skipped.
      x-roles: [admin, author]
      parameters:
        - {name: t, in: query, description: "As for /v1/apply; the module that is sent goes by its file's name, less .wasm", schema: {type: array, items: {type: string}}}
        - {name: schema, in: query, schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
      requestBody:
        content:
          multipart/form-data:
            schema: {type: object, properties: {module: {type: string, format: binary}, sample: {type: string, format: binary, description: Up to 8 MiB}}}
      responses:
        "200":
          description: The report, as far as the run came
          content:
            application/json:
              schema:
                type: object
                required: [transforms, before, after, failures, log]
                additionalProperties: false
                properties:
                  transforms: {type: array, items: {$ref: "#/components/schemas/Description"}}
                  before: {type: array, items: {$ref: "#/components/schemas/ShownTable"}}
                  after: {type: array, items: {$ref: "#/components/schemas/ShownTable"}}
                  failures:
                    type: array
                    maxItems: 100
                    items: {type: object, required: [position, stage, reason], properties: {position: {type: integer}, stage: {type: string}, reason: {type: string}}}
                  log: {type: array, maxItems: 100, items: {type: string}}
                  summary: {$ref: "#/components/schemas/Summary"}
                  error: {type: string, description: What ended the run}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/sql:
    post:
      operationId: sql
      summary: Runs SELECT, EXPLAIN, SHOW and DESCRIBE; a script with anything else gets 403, and is not begun
      x-roles: [admin, reader]
      parameters:
        - {name: to, in: query, description: "json, csv, tsv, parquet or table", schema: {type: string, default: json}}
        - {name: route, in: query, description: Overrides cost but never legality or the budget, schema: {type: string, enum: [auto, native, oltp]}}
        - {name: single, in: query, description: Refuses a script with several results, schema: {type: boolean}}
        - {name: plain, in: query, description: Gives EXPLAIN as a tree in any format, schema: {type: boolean}}
      requestBody:
        required: true
        content:
          text/plain: {schema: {type: string}}
          application/json:
            schema: {type: object, required: [sql], additionalProperties: false, properties: {sql: {type: string}, to: {type: string}, route: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Rows"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/failures/{request}:
    parameters: [{name: request, in: path, required: true, description: The answer's Millrace-Request, schema: {type: string}}]
    get:
      operationId: showFailure
      summary: Says why one of the token's last 16 broken answers broke off
      x-roles: [admin, author, reader]
      responses:
        "200":
          description: The error that it could not carry
          content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs:
    get:
      operationId: listJobs
      summary: Lists the server's jobs
      x-roles: [admin]
      responses:
        "200":
          description: The jobs, by name
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    post:
      operationId: submitJob
      summary: Plans a job, pins its modules and starts it
      x-roles: [admin]
      parameters:
        - {name: name, in: query, description: "By default env.job.name, or else one made from the text", schema: {type: string}}
        - {name: format, in: query, description: By default what the text shows, schema: {type: string, enum: [yaml, json, conf]}}
        - {name: dir, in: query, description: Where relative paths start; by default the server's working folder, schema: {type: string}}
        - {name: i, in: query, description: A variable as key=value, schema: {type: array, items: {type: string}}}
        - {$ref: "#/components/parameters/Rebuild"}
      requestBody:
        required: true
        description: A job file in YAML, JSON or HOCON; or a JSON object that has one as its text
        content:
          text/plain: {schema: {type: string}}
          application/json:
            schema:
              type: object
              properties:
                text: {type: string}
                name: {type: string}
                format: {type: string, enum: [yaml, json, conf]}
                dir: {type: string}
                variables: {type: object, additionalProperties: {type: string}}
      responses:
        "201": {$ref: "#/components/responses/Job"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: showJob
      summary: Shows a job
      x-roles: [admin]
      responses:
        "200": {$ref: "#/components/responses/Job"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: removeJob
      summary: Stops a job, and forgets it
      x-roles: [admin]
      parameters:
        - {name: reset, in: query, description: Also forgets its position, schema: {type: boolean}}
      responses:
        "204": {description: It is removed}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/watch:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: watchJob
      summary: Sends a Job twice a second, until it is not running
      x-roles: [admin]
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/stop:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: stopJob
      summary: Has a job commit what it has read, and stop
      x-roles: [admin]
      responses:
        "200": {$ref: "#/components/responses/Job"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/start:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: startJob
      summary: Starts a job again, from its position
      x-roles: [admin]
      responses:
        "200": {$ref: "#/components/responses/Job"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/swap:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: swapJob
      summary: Moves a job to other versions of its modules, or leaves it as it was
      x-roles: [admin]
      parameters: [{$ref: "#/components/parameters/Rebuild"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                modules:
                  type: object
                  description: From a module as the job names it to a name@version or hash. By default every name moves to its current version.
                  additionalProperties: {type: string}
                rebuild: {type: boolean}
      responses:
        "200":
          description: The job, and how it was swapped
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Job"}, {type: object, required: [swap]}]}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/logs:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: jobLogs
      summary: A job's last 1,000 lines since the server started
      x-roles: [admin]
      parameters:
        - {name: after, in: query, description: Only lines with a higher number, schema: {type: integer}}
      responses:
        "200":
          description: The lines, oldest first
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LogLine"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/dead-letters:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: deadLetters
      summary: The lines of a job's dead-letter file
      x-roles: [admin]
      parameters:
        - {name: limit, in: query, description: Only so many; by default all, schema: {type: integer}}
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/jobs/{name}/replay:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: replayJob
      summary: Takes a job's dead letters through the versions that it has pinned
      x-roles: [admin]
      responses:
        "200":
          description: The counts of the replay
          content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/metrics:
    get:
      operationId: jobMetrics
      summary: The metrics of each job and stage
      x-roles: [admin]
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string}}
    Rebuild: {name: rebuild, in: query, description: Refills the target from the start, schema: {type: boolean}}
  responses:
    Refused:
      description: |
        - 400: a fault that was found before rows moved
        - 401: no valid token
        - 403: not for this role or owner, or a statement that writes
        - 404, 405: no such route, method, module, job or token
        - 408: the body stalled
        - 409: in use, taken, or in another state
        - 413: over a limit that waiting will not lift
        - 422: a row, a guest or a query failed as it ran
        - 429: no room now
      headers:
        Retry-After: {description: Seconds; sent with 429, schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Failed:
      description: 500 for a fault of the server, whose log says why; 503 as it shuts down
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Rows:
      description: The rows. In an answer with no Content-Length, the Millrace headers may come as trailers.
      headers:
        Millrace-Request: {description: Names an answer that may yet break off; see /v1/failures, schema: {type: string}}
        Millrace-Rows-Read: {description: Of an apply, schema: {type: integer}}
        Millrace-Rows-Written: {description: Of an apply, schema: {type: integer}}
        Millrace-Rows-Failed: {description: The rows that an apply skipped, schema: {type: integer}}
        Millrace-Warning: {description: One for each warning of an apply, schema: {type: string}}
        Millrace-Notice: {description: "For each query on a mapped table, its route and the reason", schema: {type: string}}
      content:
        application/x-ndjson: {}
        text/csv: {}
        text/tab-separated-values: {}
        text/plain: {}
        application/vnd.apache.parquet: {}
        application/gzip: {}
        application/zstd: {}
    Lines:
      description: One JSON object a line
      content: {application/x-ndjson: {}}
    Metrics:
      description: Prometheus's text format
      content: {text/plain: {schema: {type: string}}}
    Module:
      description: The module
      content: {application/json: {schema: {$ref: "#/components/schemas/Module"}}}
    Job:
      description: The job
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
  schemas:
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error: {type: string, minLength: 1}
        log: {type: array, description: The last lines that the request's guests printed, items: {type: string}}
    Role: {type: string, enum: [admin, author, reader]}
    Hash: {type: string, pattern: "^[0-9a-f]{64}$"}
    Names: {type: array, items: {type: string}}
    Caller:
      type: object
      required: [name, role, allow, limits]
      additionalProperties: false
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        allow: {$ref: "#/components/schemas/Names"}
        limits:
          type: object
          description: Named after the flags of `millrace serve`. Sizes are in bytes, and times in seconds.
          required: [max_body, max_module, max_requests, max_requests_per_token, max_compiles, max_transforms, max_versions,
            max_stored, max_memory, request_memory, guest_memory, queue_timeout, query_timeout, stall_timeout]
          additionalProperties: {type: number}
    Token:
      type: object
      required: [name, role, owner, created]
      additionalProperties: false
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        owner: {type: string, description: What its modules are kept under}
        created: {type: string, format: date-time}
        token: {type: string, description: The secret; only when it is made}
    Module:
      type: object
      required: [name, version, sha256, versions, latest]
      additionalProperties: false
      properties:
        name: {type: string}
        owner: {type: string, description: Absent for an admin's}
        version: {type: integer, description: The version that the name stands for}
        sha256: {$ref: "#/components/schemas/Hash"}
        latest: {type: integer, description: The highest version given so far}
        versions:
          type: array
          items:
            type: object
            required: [version, sha256, size, added, description]
            additionalProperties: false
            properties:
              version: {type: integer}
              sha256: {$ref: "#/components/schemas/Hash"}
              size: {type: integer}
              added: {type: string, format: date-time}
              types: {$ref: "#/components/schemas/Names"}
              description: {$ref: "#/components/schemas/Description"}
    Description:
      type: object
      description: What a transform says of itself. Its text is its author's.
      required: [name, version, help, sha256, abi, options, types, capabilities]
      additionalProperties: false
      properties:
        name: {type: string}
        version: {type: string}
        help: {type: string}
        sha256: {$ref: "#/components/schemas/Hash"}
        abi: {type: integer}
        types: {$ref: "#/components/schemas/Names"}
        capabilities: {$ref: "#/components/schemas/Names"}
        transforms: {$ref: "#/components/schemas/Names"}
        options:
          type: array
          items:
            type: object
            required: [name, type, help, default, required]
            additionalProperties: false
            properties:
              name: {type: string}
              type: {type: string}
              help: {type: string}
              default: {nullable: true}
              required: {type: boolean}
              secret: {type: boolean}
              choices: {$ref: "#/components/schemas/Names"}
              aliases: {$ref: "#/components/schemas/Names"}
    Job:
      type: object
      required: [name, state, submitted, rebuilding, modules, rows_per_second]
      additionalProperties: false
      properties:
        name: {type: string}
        state: {type: string, enum: [running, stopped, finished, failed]}
        error: {type: string}
        submitted: {type: string, format: date-time}
        rebuilding: {type: boolean}
        rows_per_second: {type: number}
        summary: {$ref: "#/components/schemas/Summary"}
        swap: {type: string, description: Only in the answer to a swap, enum: [unchanged, hot, restart, rebuild, pinned]}
        modules:
          type: array
          items:
            type: object
            required: [ref, name, version, sha256, current_version]
            additionalProperties: false
            properties:
              ref: {type: string, description: The module as the job names it}
              name: {type: string}
              version: {type: integer}
              sha256: {type: string}
              current_version: {type: integer}
    Summary:
      type: object
      description: What `--summary` writes
      required: [rows_read, rows_written, rows_failed, commits, seconds, stages]
      properties:
        rows_read: {type: integer}
        rows_written: {type: integer}
        rows_failed: {type: integer}
        commits: {type: integer}
        seconds: {type: number}
        stages:
          type: array
          items:
            type: object
            required: [name, role, rows_in, rows_out, rows_failed]
            properties:
              name: {type: string}
              role: {type: string, enum: [source, transform, sink]}
              rows_in: {type: integer}
              rows_out: {type: integer}
              rows_failed: {type: integer}
    ShownTable:
      type: object
      description: A table as in `plan --json`, with its first rows
      required: [name, changelog, columns, primary_key, origins, rows, total_rows]
      properties:
        origins:
          type: array
          description: For each column, the input column that it is, or the transform that computed it and what that read
          items: {type: object, additionalProperties: false, properties: {column: {type: string}, computed_by: {type: string}, reads: {type: array, items: {type: string}}}}
        rows:
          type: array
          maxItems: 200
          items:
            type: object
            required: [kind, position, cells]
            properties: {kind: {type: string, enum: [+I, -U, +U, -D]}, position: {type: integer}, cells: {type: array, items: {type: string, nullable: true}}}
        total_rows: {type: integer}
    LogLine:
      type: object
      required: [number, time, level, text]
      additionalProperties: false
      properties:
        number: {type: integer}
        time: {type: string, format: date-time}
        level: {type: string, enum: [info, warning, error]}
        stage: {type: string}
        text: {type: string}
