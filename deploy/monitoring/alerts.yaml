# Prometheus alert rules for Pontoon. Give each gateway or cluster a job of its own, with every node as a target.
groups:
  - name: pontoon
    rules:
      - alert: PontoonDown
        expr: up == 0 and on (job) count by (job) (last_over_time(pontoon_build_info[1d]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The gateway is down, or the scrape lacks its token.
      - alert: PontoonNotReady
        expr: pontoon_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: It is recovering, cannot commit, or cannot reach a member. /readyz says which.
      - alert: PontoonMemberDown
        expr: max by (job) (pontoon_cluster_members) - (sum by (job) (pontoon_member_up) or 0 * max by (job) (pontoon_cluster_members)) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} members of {{ $labels.job }} are not served"
          description: Their clients and queues wait. Run `pontoon status`.
      - alert: PontoonTopicBlocked
        expr: sum by (job) (pontoon_troubled_subscriptions{problem="blocking"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} full subscriptions or queues have publishes refused in {{ $labels.job }}"
          description: The console's overview names them, and so does `pontoon subs`.
      - alert: PontoonSubscriptionFilling
        expr: sum by (job, problem) (pontoon_troubled_subscriptions{problem=~"filling|slowing"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} subscriptions or queues are {{ $labels.problem }} in {{ $labels.job }}"
          description: Their consumers are away or too slow. The console's overview names them.
      - alert: PontoonDeclaredBacklogUnattended
        expr: sum by (job, id) (pontoon_declared_messages) > 0 and sum by (job, id) (pontoon_declared_consumers) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.id }} holds {{ $value }} messages and has no consumer"
          description: Start its consumer.
      - alert: PontoonMessagesMissed
        expr: sum by (job) (rate(pontoon_messages_missed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Subscribers of {{ $labels.job }} keep missing messages"
          description: A subscription is full, or its client reads too slowly. The console's overview names it.
      - alert: PontoonDeadLetters
        expr: sum by (job, reason) (increase(pontoon_messages_dead_lettered_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has new dead letters, for the reason {{ $labels.reason }}"
          description: Run `pontoon dlq list`, remove the cause, and replay them.
      - alert: PontoonStoreFilling
        expr: pontoon_store_bytes / (pontoon_store_limit_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store of member {{ $labels.member }} of {{ $labels.job }} is {{ $value | humanizePercentage }} full"
          description: Publishes that must be stored are refused at the limit. Drain or purge the largest backlogs, or raise store.max_size.
      - alert: PontoonMemoryFilling
        expr: pontoon_memory_bytes / pontoon_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The memory of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: At the limit the largest backlogs count as full. Drain or purge them, or raise limits.max_memory.
      - alert: PontoonSlowCommits
        expr: histogram_quantile(0.99, sum by (job, member, le) (rate(pontoon_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred of member {{ $labels.member }} of {{ $labels.job }} takes over {{ $value | humanizeDuration }}"
          description: Every Guaranteed message waits for one. Look at the disk, or at the NATS servers.
      - alert: PontoonLinkDown
        expr: max by (job, link) (pontoon_link_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The link {{ $labels.link }} of {{ $labels.job }} is down"
          description: Its outbox is filling. `pontoon links` has its last error.
      - alert: PontoonOutboxStuck
        expr: pontoon_outbox_messages > 0 and pontoon_outbox_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} of {{ $labels.job }} cannot pass {{ $value }} messages on to member {{ $labels.to }}"
          description: Run `pontoon status`, and look at the NATS servers.
      - alert: PontoonReloadFailed
        expr: pontoon_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload its configuration"
          description: No change to any file takes effect until this is corrected, and a restart would fail. `pontoon reload` prints the problems.
      - alert: PontoonLoginsRefused
        expr: sum by (job, listener) (rate(pontoon_logins_refused_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The listener {{ $labels.listener }} of {{ $labels.job }} refuses {{ $value | humanize }} logins a second"
          description: The audit lines "refused a login" say whose, and why.
      - alert: PontoonConnectionsTurnedAway
        expr: sum by (job, listener) (rate(pontoon_connections_ended_total{cause="busy"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The listener {{ $labels.listener }} of {{ $labels.job }} has no room for more clients"
          description: The log names the limit, such as max_connections.
