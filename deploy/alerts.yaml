# Example Prometheus rules. The thresholds are starting points.
groups:
  - name: leveret
    rules:
      - alert: LeveretDown
        expr: up{job="leveret"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot be scraped" }

      - alert: LeveretVhostStopped
        expr: leveret_vhost_up == 0
        labels: { severity: critical }
        annotations: { summary: "Vhost {{ $labels.vhost }} stopped after a storage failure; see the log" }

      - alert: LeveretDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1
        labels: { severity: critical }
        annotations: { summary: "The disk is nearly full, and publishers are blocked" }

      - alert: LeveretDiskFillingUp
        expr: predict_linear(rabbitmq_disk_space_available_bytes[30m], 4 * 3600) < 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "The data folder's disk will be full within four hours" }

      - alert: LeveretQueueWithoutConsumer
        expr: rabbitmq_queue_messages_ready > 0 and rabbitmq_queue_consumers == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Nobody consumes {{ $labels.queue }} in {{ $labels.vhost }}" }

      - alert: LeveretOldMessages
        expr: leveret_queue_oldest_message_age_seconds > 600 and rabbitmq_queue_consumers > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          { summary: "Consumers of {{ $labels.queue }} in {{ $labels.vhost }} are over ten minutes behind" }

      - alert: LeveretMessagesDiscarded
        expr: increase(leveret_messages_discarded_total{reason!="rejected"}[10m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.vhost }} discards messages: {{ $labels.reason }}" }

      - alert: LeveretTenantHeld
        expr: leveret_vhost_blocked_connections > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Publishers in {{ $labels.vhost }} are held by a limit" }

      - alert: LeveretShovelStuck
        expr: leveret_shovel_up == 0 or leveret_shovel_blocked == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The shovel {{ $labels.shovel }} in {{ $labels.vhost }} is down or held up" }

      - alert: LeveretShovelParked
        expr: leveret_shovel_messages_parked > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The shovel {{ $labels.shovel }} in {{ $labels.vhost }} has parked messages" }

      - alert: LeveretSlowSync
        expr: histogram_quantile(0.99, rate(leveret_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Commits take over 100 ms, and confirms wait for them" }

      - alert: LeveretEventLoopLag
        expr: leveret_event_loop_lag_p99_seconds > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The broker is short of CPU" }

      - alert: LeveretCertificateExpiring
        expr: leveret_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations: { summary: "The TLS certificate expires within two weeks" }

  # Scrape every node. A single node has none of these metrics.
  - name: leveret-cluster
    rules:
      - alert: LeveretNodeDown
        expr: max by (job, node) (leveret_cluster_node_up) == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "The node {{ $labels.node }} is down; start it, or remove it" }

      - alert: LeveretEtcdUnreachable
        expr: leveret_cluster_etcd_reachable == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach etcd, so nothing can fail over" }

      - alert: LeveretEtcdRefusesWrites
        expr: leveret_cluster_etcd_refuses_writes == 1
        labels: { severity: critical }
        annotations:
          {
            summary: "etcd refuses the writes of {{ $labels.instance }}, so one failure stops confirms; see the log",
          }

      - alert: LeveretEtcdNotCompacted
        expr: leveret_cluster_etcd_compaction_denied == 1
        labels: { severity: warning }
        annotations: { summary: "etcd's history grows, and the cluster's login may not compact it" }

      - alert: LeveretLeaseLost
        expr: increase(leveret_cluster_leases_lost_total[10m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has lost its lease in etcd; see the log" }

      - alert: LeveretVhostWithoutLeader
        expr: max by (job, vhost) (leveret_cluster_vhost_leader) == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "Vhost {{ $labels.vhost }} is open on no node" }

      - alert: LeveretVhostBlocked
        expr: leveret_cluster_vhost_in_sync_copies < on (job, instance) group_left leveret_cluster_min_in_sync
        for: 30s
        labels: { severity: critical }
        annotations:
          { summary: "Too few copies of {{ $labels.vhost }} are in sync, and its publishers are blocked" }

      - alert: LeveretVhostShortOfCopies
        expr: leveret_cluster_vhost_in_sync_copies < on (job, instance) group_left leveret_cluster_replicas
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Only {{ $value }} copies of {{ $labels.vhost }} are in sync" }

      - alert: LeveretFollowerLagging
        expr: leveret_cluster_follower_lag_bytes > 64 * 1024 * 1024
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.follower }} does not catch up with {{ $labels.vhost }}" }

      - alert: LeveretNodeOutOfService
        expr: leveret_cluster_in_service == 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has been drained, removed or cut off for an hour" }
