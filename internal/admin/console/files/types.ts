// The admin API's replies, for the type checker alone. docs/admin.md says what the fields mean.

export interface List<T> { items: T[]; next: string }

export interface Subscription {
  id: string; kind: string; name: string; client_id: string; filter: string; topics?: string[]; selector?: string; qos: number;
  durable: boolean; shared: boolean; declared: boolean; full: boolean; over_threshold: boolean; revoked: boolean;
  consumers: number; buffered: number; buffered_bytes: number; high_water: number; in_flight: number;
  published: number; rejected: number; discarded: number; expired: number; dead_lettered: number;
  max_messages: number; max_bytes: number; max_messages_behavior: string; policy: string; user: string; member?: number; parts?: number;
}

export interface Client {
  id: string; client_id: string; user: string; policy: string; connected: boolean; protocol: string; listener: string; address: string;
  since: string; durable: boolean; subscriptions: number; buffered: number; in_flight: number; member?: number;
}

export interface Body { body?: string; body_base64?: string; truncated?: boolean; size?: number }

export interface Message extends Body {
  id: string; message_id: string; destination: string; topic: string; publisher: string; timestamp: string; persistent: boolean;
  size: number; state: string; deliveries: number; headers: Record<string, string>; member?: number;
  reason?: string; detail?: string; subscription?: string; attempts?: number; time?: string;
}

export interface Link {
  name: string; url: string; state: string; connected: boolean; since: string; last_error: string; last_error_at?: string;
  subscription: string; backlog: number; in_flight: number; held: number;
  sent: number; refused: number; received: number; looped: number; ignored: number; member?: number;
}

export interface ClusterNode { name: string; instance: string; state: string; self: boolean; members: number[] | null }
export interface Member { id: number; node: string; instance: string; state: string; error?: string }
export interface Outbox { from: number; to: number; connected: boolean; messages: number; bytes: number; sent: number; missed: number; filters: number }
export interface Cluster { name: string; node: string; nodes: ClusterNode[]; members: Member[]; outboxes: Outbox[] }

export interface Pause { destination: string; paused: string[] }

export interface Fate { id: string; kind: string; name: string; client_id: string; filter?: string; fate: string; reason?: string }
export interface Decision { outcome: string; reason?: string; subscriptions: Fate[] | null }
export interface Explanation extends Decision {
  rule: string; policy?: string; connection_policy?: string; attributes: Record<string, { value: unknown; source: string }>;
}
export interface View extends Body { protocol: string; destination: string; fields: { name: string; value: string }[] | null; note?: string }
export interface Publication extends Decision { published: boolean; views: View[] | null }

/** Outcome is the reply to a change. Each route sets its own fields. */
export interface Outcome {
  purged?: number; deleted?: number; disconnected?: number; replayed?: number; remaining?: number; why?: Record<string, number>;
  destination?: string; paused?: string[];
}

export interface Volume { direct: number; guaranteed: number; bytes: number }
export interface Listener { name: string; protocol: string; connections: number; connects: number; received: Volume; sent: Volume }
export interface Station { kind: string; name: string }
export interface Flow { from: Station; to: Station; messages: number }
export interface Gauge { bytes: number; limit_bytes: number }
export interface Commits { count: number; seconds: number; bytes: number; bounds_seconds: number[]; buckets: number[] }
export interface Fix { label: string; method: string; path: string; body?: object; destructive?: boolean; confirm?: string }
export interface Concern {
  id: string; severity: string; problem: string; title: string; detail: string; subscription?: Subscription; link?: string; fixes: Fix[] | null;
}
export interface Overview {
  time: string; version: string; node: string; members: number; members_answering: number; epoch: string; may_change: boolean;
  listeners: Listener[]; backlog: { messages: number; bytes: number; outbox: number; dead_letters: number };
  sessions: number; subscriptions: number; retained: number; store: Gauge; memory: Gauge;
  refused: Record<string, number>; dead_lettered: Record<string, number>; missed: number; discarded: number; expired: number; redelivered: number;
  commits: Commits; flows: Flow[]; attention: Concern[]; attention_more: number;
}

export interface TracedMessage extends Body, Decision {
  type: 'message'; time: string; member?: number; message_id: string; topic: string; destination: string; publisher: string; user: string;
  protocol: string; listener: string; crossed: boolean; class: string; persistent: boolean; retain: boolean; size: number; more_subscriptions?: number;
}
export interface TracedStep extends Fate { type: 'step'; time: string; message_id: string }
export interface TraceGap { type: 'gap'; time: string; skipped: number; reason: string }
export type TraceEvent = TracedMessage | TracedStep | TraceGap | { type: 'end'; time: string; reason: string };
