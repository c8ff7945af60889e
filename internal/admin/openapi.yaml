openapi: 3.0.3
info:
  title: Pontoon admin API
  version: that of the build
  description: >-
    Shows and changes a running gateway. In a cluster, any node answers for all. A body is read as JSON whatever its
    Content-Type, and a change is committed before it is answered. A token is needed if one is configured, and always off
    loopback. admin.read_token allows the GET routes but the export, and explain and preview.
security: [{token: []}, {}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Passes while the process runs, during recovery too
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      operationId: readiness
      summary: Passes once the gateway has recovered, listens and can commit
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /metrics:
    get:
      operationId: metrics
      summary: This node's Prometheus metrics
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: &error {$ref: "#/components/responses/Error"}
  /:
    get:
      operationId: console
      summary: The web console's page
      security: []
      responses:
        "200": {description: The page, content: {text/html: {schema: {type: string}}}}
        default: *error
  /console/{file}:
    get:
      operationId: consoleFile
      summary: A file of the web console
      security: []
      parameters: [{name: file, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The file, content: {"*/*": {}}}
        "404": {$ref: "#/components/responses/Text"}
        default: *error
  /openapi.json:
    get: &describeInJSON
      operationId: describeAtRoot
      summary: This description
      responses:
        "200": {description: An OpenAPI document, content: {application/json: {schema: {type: object, additionalProperties: true}}}}
        default: *error
  /api/v1/openapi.json:
    get: {<<: *describeInJSON, operationId: describe}
  /openapi.yaml:
    get: &describeInYAML
      operationId: describeInYAMLAtRoot
      summary: This description, in YAML
      responses:
        "200": {description: An OpenAPI document, content: {application/yaml: {}}}
        default: *error
  /api/v1/openapi.yaml:
    get: {<<: *describeInYAML, operationId: describeInYAML}

  /api/v1/overview:
    get:
      operationId: overview
      summary: Totals, flows, and what needs attention
      responses:
        "200": {description: Summed over the members that answer, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: *error
  /api/v1/trace:
    get:
      operationId: trace
      summary: Follows live messages, each with its fate for every subscriber
      parameters:
        - {name: filter, in: query, description: "A topic filter, /topic/FILTER or /queue/NAME", schema: {type: string, default: "#"}}
        - &topicForFilter {name: topic, in: query, description: Another name for filter, schema: {type: string}}
        - {name: client_id, in: query, description: Keeps what this client publishes, schema: {type: string}}
      responses:
        "200":
          description: Server-sent events. Each is one data line with a TraceEvent in JSON. A comment line comes first, once the trace has begun.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/TraceEvent"}}}
        default: *error

  /api/v1/subscriptions:
    get: &listBacklogs
      operationId: listSubscriptions
      summary: Lists the subscriptions to topics, the shared groups and the links' outboxes
      parameters: &searchedPage
        - &limit {$ref: "#/components/parameters/limit"}
        - &cursor {$ref: "#/components/parameters/cursor"}
        - &after {$ref: "#/components/parameters/after"}
        - &next {$ref: "#/components/parameters/next"}
        - {$ref: "#/components/parameters/search"}
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionList"}}}}
        default: *error
  /api/v1/subscriptions/{id}:
    parameters: &id [{$ref: "#/components/parameters/id"}]
    get: &showBacklog
      operationId: showSubscription
      summary: Shows one
      responses:
        "200": {description: The one, content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}}
        default: *error
    delete: &deleteBacklog
      operationId: deleteSubscription
      summary: Deletes it with its messages, and ends its consumers' connections. A declared one is there again at once, empty
      responses: &deleted
        "200": {description: It is deleted, content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}}
        default: *error
  /api/v1/subscriptions/{id}/messages:
    parameters: *id
    get: &browseBacklog
      operationId: browseSubscription
      summary: Lists its messages, oldest first, without taking them
      parameters: [*limit, *cursor, *after, *next]
      responses: &messages
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/MessageList"}}}}
        default: *error
    delete: &purgeBacklog
      operationId: deleteSubscriptionMessages
      summary: Drops its messages, except those in flight
      responses: &purged
        "200": {description: They are dropped, content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}}
        default: *error
  /api/v1/subscriptions/{id}/purge:
    parameters: *id
    post: {<<: *purgeBacklog, operationId: purgeSubscription}
  /api/v1/queues:
    get: {<<: *listBacklogs, operationId: listQueues, summary: "Lists the queues, with the dead-letter queue and temporary ones"}
  /api/v1/queues/{id}:
    parameters: *id
    get: {<<: *showBacklog, operationId: showQueue}
    delete: {<<: *deleteBacklog, operationId: deleteQueue}
  /api/v1/queues/{id}/messages:
    parameters: *id
    get: {<<: *browseBacklog, operationId: browseQueue}
    delete: {<<: *purgeBacklog, operationId: deleteQueueMessages}
  /api/v1/queues/{id}/purge:
    parameters: *id
    post: {<<: *purgeBacklog, operationId: purgeQueue}

  /api/v1/clients:
    get:
      operationId: listClients
      summary: Lists the connections, and the MQTT sessions that have none
      parameters: *searchedPage
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/ClientList"}}}}
        default: *error
  /api/v1/clients/{id}:
    parameters: *id
    delete: &disconnect
      operationId: deleteClient
      summary: Ends a connection. A client id stands for all its connections
      parameters: [{name: session, in: query, description: Also deletes the MQTT session, schema: {type: boolean, default: false}}]
      responses:
        "200": {description: They have ended, content: {application/json: {schema: {$ref: "#/components/schemas/Disconnected"}}}}
        default: *error
  /api/v1/clients/{id}/disconnect:
    parameters: *id
    post: {<<: *disconnect, operationId: disconnectClient}

  /api/v1/cluster:
    get:
      operationId: showCluster
      summary: The nodes, members and outboxes. A lone gateway is one node with one member
      responses:
        "200": {description: As this node sees them, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: *error
  /api/v1/links:
    get:
      operationId: listLinks
      summary: Lists the links
      responses:
        "200": {description: All in one page, content: {application/json: {schema: {$ref: "#/components/schemas/LinkList"}}}}
        default: *error

  /api/v1/retained:
    get:
      operationId: listRetained
      summary: Lists the retained messages
      parameters:
        - {name: filter, in: query, description: A topic filter. Without it all are listed, schema: {type: string}}
        - *topicForFilter
        - *limit
        - *cursor
        - *after
        - *next
      responses: *messages
    delete:
      operationId: clearRetained
      summary: Clears a topic's retained message. Subscribers are not told
      parameters: [{name: topic, in: query, required: true, schema: {type: string}}]
      responses: *deleted
  /api/v1/retained/{topic}:
    delete:
      operationId: clearRetainedByPath
      summary: Clears a topic's retained message. The topic may hold slashes
      parameters: [{name: topic, in: path, required: true, schema: {type: string}}]
      responses: *deleted

  /api/v1/dead-letters:
    get:
      operationId: listDeadLetters
      summary: Lists the dead letters, oldest first
      parameters:
        - {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}}
        - {name: topic, in: query, description: "Where they were sent: a topic filter, /topic/FILTER or /queue/NAME", schema: {type: string}}
        - {name: subscription, in: query, description: "The id, name or client id of what missed them", schema: {type: string}}
        - &errorQueue {name: queue, in: query, description: An error queue to look in instead, schema: {type: string}}
        - *limit
        - *cursor
        - *after
        - *next
      responses: *messages
  /api/v1/dead-letters/{id}:
    parameters: *id
    get:
      operationId: showDeadLetter
      summary: Shows one, with its whole body
      parameters: [*errorQueue]
      responses:
        "200": {description: The one, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
        default: *error
  /api/v1/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      summary: Hands dead letters back to what missed them
      requestBody: &selection {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: How far it got, content: {application/json: {schema: {$ref: "#/components/schemas/Replayed"}}}}
        default: *error
  /api/v1/dead-letters/purge:
    post:
      operationId: purgeDeadLetters
      summary: Drops dead letters, except those in flight
      requestBody: *selection
      responses: *purged

  /api/v1/pauses:
    get:
      operationId: listPauses
      summary: Lists what operators have paused and not resumed
      responses:
        "200": {description: All in one page, content: {application/json: {schema: {$ref: "#/components/schemas/PauseList"}}}}
        default: *error
  /api/v1/pause:
    post: &pause
      operationId: pause
      summary: Pauses activities of a destination, until they are resumed
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PauseOrder"}}}}
      responses:
        "200": {description: What is now paused there, content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}}
        default: *error
  /api/v1/resume:
    post: {<<: *pause, operationId: resume, summary: "Resumes activities of a destination, or all if what is left out"}

  /api/v1/explain:
    post:
      operationId: explain
      summary: Decides a publish as a real one is decided, and changes nothing
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Publish"}}}}
      responses:
        "200": {description: For either outcome, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: *error
  /api/v1/preview:
    post: &preview
      operationId: preview
      summary: Shows how each protocol would see a message, and sends nothing
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TestMessage"}}}}
      responses:
        "200": {description: For either outcome, content: {application/json: {schema: {$ref: "#/components/schemas/Tested"}}}}
        default: *error
  /api/v1/publish:
    post: {<<: *preview, operationId: publish, summary: "Publishes a test message, and shows how each protocol sees it"}

  /api/v1/reload:
    post:
      operationId: reload
      summary: Has this node read its files again. If one is invalid, nothing changes and the 400 has problems
      responses:
        "200": {description: They are in force, content: {application/json: {schema: {$ref: "#/components/schemas/Reloaded"}}}}
        default: *error
  /api/v1/store/export:
    get:
      operationId: exportStore
      summary: A backup of an embedded store. It needs admin.token
      responses:
        "200": {description: The backup, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: *error

  /ima/v1/monitor/Subscription:
    get: &amlen
      operationId: monitorSubscriptions
      summary: The subscriptions in the form of Eclipse Amlen's monitor. In a name, * matches any text
      parameters:
        - {name: SubName, in: query, schema: &any {type: string, default: "*"}}
        - {name: TopicString, in: query, schema: *any}
        - {name: ClientID, in: query, schema: *any}
        - {name: MessagingPolicy, in: query, schema: *any}
        - {name: SubType, in: query, schema: {type: string, enum: [All, Durable, Nondurable], default: All}}
        - {name: ResultCount, in: query, description: "25 by default, and at most 10,000, which AllUnsorted has by default", schema: {type: integer, minimum: 1}}
        - name: StatType
          in: query
          description: The order
          schema:
            type: string
            default: PublishedMsgsHighest
            enum: [PublishedMsgsHighest, PublishedMsgsLowest, BufferedMsgsHighest, BufferedMsgsLowest, BufferedPercentHighest,
                   BufferedPercentLowest, BufferedHWMPercentHighest, BufferedHWMPercentLowest, RejectedMsgsHighest, RejectedMsgsLowest,
                   DiscardedMsgsHighest, DiscardedMsgsLowest, ExpiredMsgsHighest, ExpiredMsgsLowest, AllUnsorted]
      responses:
        "200": {description: Those that match, content: {application/json: {schema: {$ref: "#/components/schemas/AmlenReply"}}}}
        default: *error
  /ima/v1/monitor/Subscription/{SubName}:
    parameters: [&subName {name: SubName, in: path, required: true, schema: {type: string}}]
    get: {<<: *amlen, operationId: monitorSubscriptionsByName}
  /ima/v1/monitor/Subscription/{SubName}/{ClientID}:
    parameters: [*subName, {name: ClientID, in: path, required: true, schema: {type: string}}]
    get: {<<: *amlen, operationId: monitorSubscriptionsByNameAndClient}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: admin.token or admin.read_token}

  parameters:
    id: {name: id, in: path, required: true, description: "An id, or a name or client id that only one has. Write a / as %2F", schema: {type: string}}
    limit:
      name: limit
      in: query
      description: "The most items in the page. For messages 100 by default and at most 1,000; for others 1,000 and 10,000"
      schema: {type: integer, minimum: 1}
    cursor: {name: cursor, in: query, description: The next of the page before, schema: {type: string}}
    after: {name: after, in: query, description: Another name for cursor, schema: {type: string}}
    next: {name: next, in: query, description: Another name for cursor, schema: {type: string}}
    search: {name: search, in: query, description: "Keeps those with this text in an id, name, client id, filter or address", schema: {type: string}}

  responses:
    Text: {description: Plain text, content: {text/plain: {schema: {type: string}}}}
    Error:
      description: >-
        400 for a request that is not valid, 401 for a token that is missing or wrong, 403 for a read-only token, a port off loopback
        with no token or a request from a web page, 404 and 405 for no such item, route or method, 409 for a reload with no files,
        413 for a body over 1 MiB, and 503 while the gateway recovers or cannot commit, or a member that is needed is down.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: &text {type: string}
        problems: {type: array, items: *text, description: "Of a configuration, each as file:line: key: problem"}
    Deleted: {type: object, required: [deleted], properties: {deleted: &count {type: integer, format: int64, minimum: 0}}}
    Purged: {type: object, required: [purged], properties: {purged: *count}}
    Disconnected: {type: object, required: [disconnected], properties: {disconnected: *count}}
    Reloaded:
      type: object
      required: [reloaded, restart_required]
      properties:
        reloaded: &flag {type: boolean}
        restart_required: {type: array, items: *text, description: Keys that keep their old values until a restart}

    Subscription:
      type: object
      description: A subscription, a shared group or a queue. Its totals count from the start of the gateway, or of its member.
      required:
        [id, kind, name, client_id, filter, qos, durable, shared, declared, full, over_threshold, consumers, buffered, buffered_bytes, high_water,
         in_flight, published, rejected, discarded, expired, dead_lettered, max_messages, max_bytes, max_messages_behavior, policy, user, revoked]
      properties: &subscription
        id: {type: string, description: It needs no escaping in a URL}
        kind: &kind {type: string, enum: [session, subscription, group, queue, link, work, outbox]}
        name: *text
        client_id: *text
        filter: {type: string, description: "A topic filter, or $queue/NAME"}
        topics: {type: array, items: *text, description: The filters from which a queue collects}
        selector: *text
        qos: &qos {type: integer, minimum: 0, maximum: 2}
        durable: *flag
        shared: *flag
        declared: {type: boolean, description: By the configuration}
        full: *flag
        over_threshold: {type: boolean, description: Its producers are slowed down}
        consumers: *count
        buffered: {<<: *count, description: "What it holds, in flight or not"}
        buffered_bytes: *count
        high_water: *count
        in_flight: *count
        published: {<<: *count, description: Messages that it took}
        rejected: {<<: *count, description: Messages that it had no room for}
        discarded: *count
        expired: *count
        dead_lettered: *count
        max_messages: *count
        max_bytes: *count
        max_messages_behavior: {type: string, enum: [reject_new, discard_old]}
        policy: {type: string, description: The messaging policy that allows it}
        user: *text
        revoked: {type: boolean, description: "Policies no longer allow it, so it takes nothing"}
        member: &member {type: integer, minimum: 0, description: Only in a cluster}
        parts: {type: integer, description: "In place of member, for a row that is the sum of parts on several"}
    SubscriptionList:
      type: object
      required: &page [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        next: &nextCursor {type: string, description: "The cursor of the next page, and empty on the last"}

    Client:
      type: object
      required: [id, client_id, user, policy, connected, protocol, listener, address, since, durable, subscriptions, buffered, in_flight]
      properties:
        id: *text
        client_id: *text
        user: {type: string, description: Empty for an anonymous client}
        policy: {type: string, description: The connection policy that admits it}
        connected: *flag
        protocol: *text
        listener: *text
        address: *text
        since: &time {type: string, format: date-time}
        durable: {type: boolean, description: It has a session that outlives the connection}
        subscriptions: *count
        buffered: *count
        in_flight: *count
        member: *member
    ClientList:
      type: object
      required: *page
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Client"}}, next: *nextCursor}

    Link:
      type: object
      required: [name, url, state, connected, since, last_error, subscription, backlog, in_flight, held, sent, refused, received, looped, ignored]
      properties:
        name: *text
        url: {type: string, description: Without its login}
        state: {type: string, enum: [connecting, connected, disconnected]}
        connected: *flag
        since: *time
        last_error: *text
        last_error_at: *time
        subscription: {type: string, description: The id of its outbox}
        backlog: *count
        in_flight: *count
        held: {<<: *count, description: Messages from the peer that wait for room here}
        sent: *count
        refused: *count
        received: *count
        looped: *count
        ignored: *count
        member: *member
    LinkList:
      type: object
      required: *page
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Link"}}, next: *nextCursor}

    Cluster:
      type: object
      required: [name, node, nodes, members, outboxes]
      properties:
        name: *text
        node: &node {type: string, description: The one that answers}
        nodes:
          type: array
          items:
            type: object
            required: [name, instance, state, self, members]
            properties:
              name: *text
              instance: *text
              state: {type: string, enum: [up, leaving, silent]}
              self: *flag
              members: {type: array, items: *count}
        members:
          type: array
          items:
            type: object
            required: [id, node, instance, state]
            properties: {id: *count, node: *text, instance: *text, state: {type: string, enum: [up, waiting, down]}, error: *text}
        outboxes:
          type: array
          items:
            type: object
            required: [from, to, connected, messages, bytes, sent, missed, filters]
            properties: {from: *count, to: *count, connected: *flag, messages: *count, bytes: *count, sent: *count, missed: *count, filters: *count}

    Reason:
      type: string
      enum: [full, redelivery-limit, rejected, expired, incomplete-unit, link-refused, unconvertible, no-subscribers, refused]
    Message:
      type: object
      description: A held or retained message. A dead letter also has reason, subscription, attempts, time and detail.
      required: [id, message_id, destination, topic, publisher, timestamp, persistent, size, state, deliveries, headers]
      properties:
        id: {type: string, description: "That of the dead letter, or else of the message"}
        message_id: *text
        destination: *text
        topic: *text
        publisher: *text
        timestamp: *time
        persistent: *flag
        size: &size {<<: *count, description: The bytes of the whole body}
        state: {type: string, enum: [waiting, delayed, in_flight, ""]}
        deliveries: *count
        member: *member
        reason: {$ref: "#/components/schemas/Reason"}
        subscription: {type: string, description: The id of what missed it}
        attempts: *count
        time: *time
        detail: *text
        headers: &headers {type: object, additionalProperties: *text}
        body: &body {type: string, description: A body that is text}
        body_base64: &bytes {type: string, format: byte, description: Any other body}
        truncated: &truncated {type: boolean, description: Only the start of the body is here}
    MessageList:
      type: object
      required: *page
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Message"}}, next: *nextCursor}
    Selection:
      type: object
      description: Picks the dead letters that meet all that it sets. It must set one of ids, reason, topic and subscription, or else all.
      additionalProperties: false
      properties:
        ids: {type: array, items: *text, minItems: 1, description: "Of dead letters, or of their messages"}
        reason: {$ref: "#/components/schemas/Reason"}
        topic: {type: string, description: "A topic filter, /topic/FILTER or /queue/NAME"}
        subscription: {type: string, description: "The id, name or client id of what missed them"}
        queue: {type: string, description: An error queue to look in instead}
        all: *flag
    Replayed:
      type: object
      required: [replayed, remaining]
      properties:
        replayed: *count
        remaining: {<<: *count, description: The selected ones that are still there}
        why: &counts {type: object, additionalProperties: *count}

    Activity: {type: string, enum: [production, insertion, consumption]}
    PauseOrder:
      type: object
      required: [destination]
      additionalProperties: false
      properties:
        destination: {type: string, description: "/queue/NAME, /topic/NAME, or a name as MQTT writes it. A topic stands for all below it too"}
        what:
          oneOf:
            - {$ref: "#/components/schemas/Activity"}
            - &activities {type: array, items: {$ref: "#/components/schemas/Activity"}}
    Pause: {type: object, required: [destination, paused], properties: {destination: *text, paused: *activities}}
    PauseList:
      type: object
      required: *page
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Pause"}}, next: *nextCursor}

    Publish:
      type: object
      description: A message and its sender. Explain applies policies only if some field describes the sender.
      required: [topic]
      additionalProperties: false
      properties: &publish
        topic: {type: string, description: "As MQTT names it, or /topic/NAME or /queue/NAME"}
        persistent: {type: boolean, description: "true, the default, is QoS 1. false is Direct"}
        qos: *qos
        transport: {type: string, enum: [auto, direct, guaranteed], description: guaranteed makes a non-persistent message Guaranteed}
        retain: *flag
        headers: *headers
        body: *text
        client_id: *text
        user: *text
        groups: {type: array, items: *text, description: Those that a directory or token would give the user}
        common_name: {type: string, description: The sender has logged in with a certificate}
        address: {type: string, description: "An IP address, by default 127.0.0.1"}
        protocol: {type: string, enum: [mqtt, stomp]}
        listener: {type: string, description: By default the first of its protocol}
        anonymous: {type: boolean, description: For a sender of which nothing else is said}
    TestMessage:
      type: object
      description: A message and its sender, to which policies apply. Its client id is pontoon-admin unless it names one.
      required: [topic]
      additionalProperties: false
      properties:
        <<: *publish
        body_base64: {type: string, format: byte, description: In place of body}
        content_type: *text
        reply_to: {type: string, description: Named as topic is}
        correlation_id: *text
        ttl: {type: string, description: "A duration such as 500ms, 30s or 2h"}
    Fate:
      type: object
      description: A subscription, with what becomes of its copy.
      required: [id, kind, fate]
      properties:
        <<: *subscription
        fate: &fate {type: string, enum: [delivered, buffered, discards_old, dead_lettered, missed, not_selected, refuses, withheld, forwarded]}
        reason: *text
    Explanation:
      type: object
      required: [outcome, rule, attributes, subscriptions]
      properties:
        outcome: &outcome {type: string, enum: [accepted, refused]}
        reason: &reason {type: string, description: "The refusal, or what becomes of an accepted message that no subscription gets"}
        connection_policy: *text
        policy: *text
        rule: *text
        attributes:
          type: object
          additionalProperties:
            type: object
            required: [value, source]
            properties:
              value: {nullable: true, description: As the configuration writes it}
              source: {type: string, description: "default, operator, or the entry and template"}
        subscriptions: &fates {type: array, items: {$ref: "#/components/schemas/Fate"}}
    Tested:
      type: object
      required: [published, outcome, subscriptions, views]
      properties:
        published: *flag
        outcome: *outcome
        reason: *reason
        subscriptions: *fates
        views:
          type: array
          items:
            type: object
            required: [protocol, destination, fields]
            properties:
              protocol: {type: string, enum: [MQTT 3.1.1, MQTT 5, STOMP 1.2, JMS]}
              destination: *text
              fields: {type: array, items: {type: object, required: [name, value], properties: {name: *text, value: *text}}}
              body: *body
              body_base64: *bytes
              note: *text

    TraceEvent:
      oneOf:
        - {$ref: "#/components/schemas/MessageEvent"}
        - {$ref: "#/components/schemas/StepEvent"}
        - {$ref: "#/components/schemas/GapEvent"}
        - {$ref: "#/components/schemas/EndEvent"}
    MessageEvent:
      type: object
      description: A publish, and what was decided for it.
      required: [type, time, message_id, topic, destination, publisher, user, protocol, listener, crossed, class, persistent, retain, size, outcome, subscriptions]
      properties:
        type: {type: string, enum: [message]}
        time: *time
        member: *member
        message_id: *text
        topic: *text
        destination: *text
        publisher: *text
        user: *text
        protocol: {type: string, enum: [mqtt, stomp, link, admin, ""]}
        listener: *text
        crossed: {type: boolean, description: "It has come from another member, which has told of it too"}
        class: {type: string, enum: [direct, guaranteed]}
        persistent: *flag
        retain: *flag
        size: *size
        body: *body
        body_base64: *bytes
        truncated: *truncated
        outcome: *outcome
        reason: *reason
        subscriptions:
          type: array
          items:
            type: object
            required: [id, kind, name, client_id, fate]
            properties: &tracedFate {id: *text, kind: *kind, name: *text, client_id: *text, fate: *fate, reason: *text}
        more_subscriptions: {<<: *count, description: Those beyond the first 100}
    StepEvent:
      type: object
      description: What has happened since to one subscription's copy.
      required: [type, time, message_id, topic, id, kind, name, client_id, fate]
      properties:
        <<: *tracedFate
        type: {type: string, enum: [step]}
        time: *time
        member: *member
        message_id: *text
        topic: *text
        fate: {type: string, enum: [delivered, acknowledged, nacked, expired, discarded, dead_lettered, replayed]}
    GapEvent:
      type: object
      description: Events are missing.
      required: [type, time, skipped, reason]
      properties:
        type: {type: string, enum: [gap]}
        time: *time
        member: *member
        skipped: {<<: *count, description: Zero if their number is unknown}
        reason: *text
    EndEvent:
      type: object
      description: The gateway ends the trace.
      required: [type, time, reason]
      properties: {type: {type: string, enum: [end]}, time: *time, reason: *text}

    Overview:
      type: object
      required: [time, version, node, members, members_answering, epoch, may_change, listeners, backlog, sessions, subscriptions, retained, store,
                 memory, refused, dead_lettered, missed, discarded, expired, redelivered, commits, flows, attention, attention_more]
      properties:
        time: *time
        version: *text
        node: *node
        members: *count
        members_answering: *count
        epoch: {type: string, description: It changes whenever totals may have fallen}
        may_change: {type: boolean, description: false for a read-only token}
        listeners:
          type: array
          items:
            type: object
            required: [name, protocol, connections, connects, received, sent]
            properties:
              name: *text
              protocol: {type: string, enum: [mqtt, stomp, link]}
              connections: *count
              connects: *count
              received: {$ref: "#/components/schemas/Volume"}
              sent: {$ref: "#/components/schemas/Volume"}
        backlog:
          type: object
          required: [messages, bytes, outbox, dead_letters]
          properties: {messages: *count, bytes: *count, outbox: *count, dead_letters: *count}
        sessions: *count
        subscriptions: *count
        retained: *count
        store: {$ref: "#/components/schemas/Usage"}
        memory: {$ref: "#/components/schemas/Usage"}
        refused: {<<: *counts, description: By cause}
        dead_lettered: {<<: *counts, description: By reason}
        missed: *count
        discarded: *count
        expired: *count
        redelivered: *count
        commits:
          type: object
          required: [count, seconds, bytes, bounds_seconds, buckets]
          properties:
            count: *count
            seconds: {type: number}
            bytes: *count
            bounds_seconds: {type: array, items: {type: number}}
            buckets: {type: array, items: *count, description: Not cumulative. The last has those beyond all bounds}
        flows:
          type: array
          items:
            type: object
            required: [from, to, messages]
            properties: {from: {$ref: "#/components/schemas/Station"}, to: {$ref: "#/components/schemas/Station"}, messages: *count}
        attention: {type: array, items: {$ref: "#/components/schemas/Concern"}, description: "The worst first, and at most 50"}
        attention_more: *count
    Volume: {type: object, required: [direct, guaranteed, bytes], properties: {direct: *count, guaranteed: *count, bytes: *count}}
    Usage:
      type: object
      description: That of the member or node that is nearest its limit.
      required: [bytes, limit_bytes]
      properties: {bytes: *count, limit_bytes: *count}
    Station:
      type: object
      required: [kind, name]
      properties:
        kind: {type: string, enum: [listener, link, topic, queue, group, away]}
        name: {type: string, description: "For a topic its first level. It is empty for all that came after the first 32 of a kind"}
    Concern:
      type: object
      required: [id, severity, problem, title, detail, fixes]
      properties:
        id: *text
        severity: {type: string, enum: [critical, warning, info]}
        problem:
          type: string
          enum: [blocking, dead_lettering, missing, slowing, filling, discarding, link_down, member_down, dead_letters, store, memory, paused]
        title: *text
        detail: *text
        subscription: {$ref: "#/components/schemas/Subscription"}
        link: *text
        fixes:
          type: array
          items:
            type: object
            description: A request that helps.
            required: [label, method, path, destructive]
            properties:
              label: *text
              method: *text
              path: *text
              body: {type: object, additionalProperties: true}
              destructive: *flag
              confirm: {type: string, description: What a destructive one loses}

    AmlenReply:
      type: object
      required: [Version, Subscription]
      properties:
        Version: {type: string, enum: [v1]}
        Subscription:
          type: array
          items:
            type: object
            required: [SubName, TopicString, ClientID, IsDurable, IsShared, Consumers, BufferedMsgs, BufferedMsgsHWM, BufferedPercent, BufferedHWMPercent,
                       MaxMessages, PublishedMsgs, RejectedMsgs, DiscardedMsgs, ExpiredMsgs, MessagingPolicy]
            properties:
              SubName: *text
              TopicString: *text
              ClientID: *text
              IsDurable: &word {type: string, enum: ["True", "False"]}
              IsShared: *word
              Consumers: *count
              BufferedMsgs: *count
              BufferedMsgsHWM: *count
              BufferedPercent: {type: number}
              BufferedHWMPercent: {type: number}
              MaxMessages: *count
              PublishedMsgs: *count
              RejectedMsgs: *count
              DiscardedMsgs: *count
              ExpiredMsgs: *count
              MessagingPolicy: *text
