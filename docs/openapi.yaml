openapi: 3.1.0
info:
  title: lychgate control API
  version: "1"
  description: >-
    Served by `lychgate serve` on its Unix socket, where a client is known by its peer credentials or a token, and on
    TCP with TLS, where it is known by a token. A task's own control socket serves the same routes for that one task,
    except createTask and renewTask. Later releases may add members to any answer.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{}, {token: []}]

paths:
  /v1/tasks:
    get:
      operationId: listTasks
      summary: The caller's running tasks; for an admin, all.
      responses:
        "200":
          description: The oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [tasks]
                properties:
                  tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createTask
      summary: Starts a task behind a proxy port of its own, and answers once that is ready.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [policy]
              additionalProperties: false
              properties:
                policy: {type: string, description: One of those that the config gives the caller.}
                ttl: {$ref: "#/components/schemas/Time", description: "By default 1h, and at most the config's max-ttl."}
                deny: {type: array, maxItems: 256, items: {type: string}, description: Rules that narrow the policy.}
                labels: {$ref: "#/components/schemas/Labels"}
                name: {type: string, description: What its records call it.}
      responses:
        "201":
          description: The task is running. Only this answer holds its token.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Task"}]
                required: [address, ca, env, seconds]
                properties:
                  address: {type: string, description: "HOST:PORT of its proxy."}
                  ca: {type: string, description: "The roots that its workload must trust, in PEM; its own CA first."}
                  env:
                    type: object
                    description: The proxy variables, LYCHGATE_URL and the placeholders.
                    required: [HTTPS_PROXY, HTTP_PROXY, LYCHGATE_URL]
                    additionalProperties: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/BadRequest"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/tasks/{task}:
    parameters: [{$ref: "#/components/parameters/Task"}]
    get:
      operationId: getTask
      summary: One running task.
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: renewTask
      summary: Has a task that createTask started end after this long, counted from now.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ttl]
              additionalProperties: false
              properties:
                ttl: {$ref: "#/components/schemas/Time"}
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: stopTask
      summary: Stops a task, and answers once its log is complete.
      responses:
        "200":
          description: What its task.end record holds; see audit.schema.json.
          content:
            application/json:
              schema:
                type: object
                required: [task, ended_by, exit, denials, usage, audit]
                properties:
                  task: {type: string}
                  ended_by: {enum: [exit, signal, limit, error, stop]}
                  exit: {type: integer}
                  denials: {type: array, items: {type: object}}
                  usage: {type: object, additionalProperties: {type: integer}}
                  audit: {type: string}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/tasks/{task}/grants:
    parameters: [{$ref: "#/components/parameters/Task"}]
    get:
      operationId: listGrants
      summary: What has been granted to the task, and revoked.
      responses:
        "200":
          description: Those that are in force.
          content:
            application/json:
              schema:
                type: object
                required: [grants]
                properties:
                  grants: {type: array, items: {$ref: "#/components/schemas/Grant"}}
        "404": {$ref: "#/components/responses/NotFound"}
        "504": {$ref: "#/components/responses/Timeout"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: grant
      summary: Allows the task what a rule matches. For admins.
      requestBody: {$ref: "#/components/requestBodies/Rule"}
      responses:
        "200": {$ref: "#/components/responses/Grant"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "504": {$ref: "#/components/responses/Timeout"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: revoke
      summary: Takes a grant back, or else denies what the rule matches.
      requestBody: {$ref: "#/components/requestBodies/Rule"}
      responses:
        "200": {$ref: "#/components/responses/Grant"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "504": {$ref: "#/components/responses/Timeout"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/tasks/{task}/approvals:
    parameters: [{$ref: "#/components/parameters/Task"}]
    get:
      operationId: listTaskApprovals
      summary: The requests that one task holds.
      responses:
        "200": {$ref: "#/components/responses/Approvals"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/approvals:
    get:
      operationId: listApprovals
      summary: The requests that the caller's tasks hold; for an admin, that any task does.
      responses:
        "200": {$ref: "#/components/responses/Approvals"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/approvals/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    post:
      operationId: approve
      summary: Lets a held request go on. For admins.
      responses:
        "200": {$ref: "#/components/responses/Decided"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "504": {$ref: "#/components/responses/Timeout"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: refuse
      summary: Refuses a held request.
      responses:
        "200": {$ref: "#/components/responses/Decided"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "504": {$ref: "#/components/responses/Timeout"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/events:
    get:
      operationId: streamEvents
      summary: The audit records of the caller's tasks from now on; for an admin, of all.
      parameters: [{name: task, in: query, schema: {type: string}, description: Only the task with this id or name.}]
      responses:
        "200":
          description: >-
            Server-sent events. `event` is the record's, `id` is TASK/SEQ, and `data` is its line in the log. A reader
            that has fallen behind gets a `dropped` event, with the `count` of those that it missed.
          content:
            text/event-stream: {schema: {type: string}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Failure"}

  /metrics:
    get:
      operationId: getMetrics
      summary: Counters by policy, of the caller's tasks. An admin, or a client with no policy, gets the whole gateway's.
      responses:
        "200":
          description: In Prometheus's text format.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}

  /healthz:
    get:
      operationId: getHealth
      summary: Whether the gateway takes new tasks. Anybody may ask.
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {const: ok}}}
        "503": {$ref: "#/components/responses/Unavailable"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    Task:
      name: task
      in: path
      required: true
      description: Its id, or a name that only one of the caller's tasks has.
      schema: {type: string}

  requestBodies:
    Rule:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [rule]
            additionalProperties: false
            properties:
              rule: {type: string, examples: [GET pypi.org/simple/**]}
              for: {$ref: "#/components/schemas/Time", description: How long a grant lasts.}

  responses:
    Task:
      description: The task.
      content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
    Grant:
      description: The change is on record and in force.
      content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}
    Decided:
      description: The request that was held.
      content: {application/json: {schema: {$ref: "#/components/schemas/Held"}}}
    Approvals:
      description: The held requests.
      content:
        application/json:
          schema:
            type: object
            required: [approvals, silent]
            properties:
              approvals:
                type: array
                items:
                  allOf: [{$ref: "#/components/schemas/Held"}]
                  required: [task]
                  properties:
                    task: {type: string, description: The id of the task that holds it.}
                    mask: {type: string, description: "What the log shows in the place of the path, under `mask-path`."}
              silent: {type: array, items: {type: string}, description: The tasks that did not answer in time.}
    BadRequest:
      description: The request is not valid, or its body is over 64 KiB.
      content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized: {description: The token is missing or is no client's., content: *error}
    Forbidden: {description: "The caller is no client, or may not do this.", content: *error}
    NotFound: {description: "There is no such thing, or it is another client's.", content: *error}
    TooMany: {description: "The caller has reached a cap on its tasks, streams or connections.", content: *error}
    Unavailable: {description: "The gateway is shutting down, or cannot start the task.", content: *error}
    Timeout: {description: The task's proxy did not answer. It may yet carry the order out., content: *error}
    Failure: {description: Any other failure., content: *error}

  schemas:
    Time: {type: string, examples: [90s, 15m, 1h30m, 1.5h, 2d]}
    Labels: {type: object, additionalProperties: {type: string}}
    Task:
      type: object
      required: [id, name, user, pid, ms, argv, cwd, policy, labels, audit, start_hash]
      properties:
        id: {type: string}
        name: {type: string, description: The `task` of its records. It is the id unless the client gave a name.}
        user: {type: string, description: Its client.}
        pid: {type: integer, description: Of the process that takes SIGHUP for it.}
        ms: {type: integer, description: Since its start.}
        seconds: {type: integer, description: Left of its ttl. Absent if it ends with its client.}
        argv: {type: array, items: {type: string}, description: Cut after 16 KiB.}
        cwd: {type: [string, "null"]}
        policy: {type: [string, "null"]}
        labels: {$ref: "#/components/schemas/Labels"}
        audit: {type: string, description: The path of its log.}
        start_hash: {type: string, description: The SHA-256 of its first record.}
    Grant:
      type: object
      required: [rule, state]
      properties:
        rule: {type: string}
        state: {enum: [granted, denied, withdrawn]}
        seconds: {type: integer, description: Left of a grant that has an end.}
    Held:
      type: object
      required: [id, method, scheme, host, port, path, rule]
      properties:
        id: {type: integer, description: No other held request of the gateway has it.}
        method: {type: string}
        scheme: {type: string}
        host: {type: string}
        port: {type: integer}
        path: {type: string}
        rule: {type: string, description: The `ask` rule that holds it.}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [type, message, fix]
          properties:
            type: {enum: [bad-request, unauthorized, forbidden, not-found, too-many, unavailable, timeout]}
            message: {type: string}
            fix: {type: [string, "null"]}
