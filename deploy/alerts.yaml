# Example alerting rules for Prometheus. They expect every server, whatever its role, in a scrape job named `podium`.
# Metrics read from the database are the same on every server, so rules take their `max`, and the `sum` of the rest.
# If the scrape job gives its targets a `namespace` label, as is usual on Kubernetes, set its `honor_labels: true`.
groups:
  - name: podium-servers
    rules:
      - alert: PodiumServerDown
        expr: up{job="podium"} == 0 or absent(up{job="podium"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The Podium server {{ $labels.instance }} cannot be scraped."
      - alert: PodiumDatabaseDown
        expr: podium_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The database does not answer {{ $labels.instance }}."
      - alert: PodiumNamespaceDown
        expr: podium_namespace_up == 0 and on (job, instance) podium_database_up == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot serve or read the namespace {{ $labels.namespace }}."
      - alert: PodiumProcessesFailing
        expr: increase(podium_processes_replaced_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Processes of {{ $labels.instance }} keep being replaced."
      - alert: PodiumBlobStoreDown
        expr: podium_blob_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use the blob store of {{ $labels.namespace }}."
      - alert: PodiumBacklogUnknown
        expr: podium_database_up == 1 unless on (job, instance) podium_reading_age_seconds{namespace="default"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot count the open work in time, so the alerts on it are blind."
      - alert: PodiumRefusingRequests
        expr: sum by (namespace, status) (rate(podium_http_responses_total{status=~"429|503"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} requests a second are refused with {{ $labels.status }}."
      - alert: PodiumInternalErrors
        expr: sum by (namespace) (increase(podium_http_responses_total{status="500"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Requests have failed with 500. The servers' logs have the cause."
      - alert: PodiumStepsSlow
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(podium_step_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One step in a hundred takes more than {{ $value | humanizeDuration }} to commit."

  - name: podium-runs
    rules:
      - alert: PodiumTimersLate
        expr: max by (namespace) (podium_timer_lag_seconds) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Timeouts, retries and waits are {{ $value | humanizeDuration }} late. Is a decider running?"
      - alert: PodiumJobsLate
        expr: max by (namespace, kind) (podium_job_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of the kind {{ $labels.kind }} have waited {{ $value | humanizeDuration }} for a decider."
      # A paused queue is left out, until its workers have had ten minutes for the backlog.
      - alert: PodiumQueueStalled
        expr: >-
          max by (namespace, task_type, domain) (podium_queue_oldest_age_seconds) > 300
          unless max by (namespace, task_type, domain) (max_over_time(podium_queue_paused[10m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.task_type }} task has waited {{ $value | humanizeDuration }} for a worker."
      - alert: PodiumQueueLeftPaused
        expr: max by (namespace, task_type, domain) (podium_queue_pause_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.task_type }} has been paused for {{ $value | humanizeDuration }}."
      - alert: PodiumRunsFailing
        expr: >-
          sum by (namespace, workflow) (rate(podium_runs_ended_total{status=~"FAILED|TIMED_OUT"}[15m]))
          / sum by (namespace, workflow) (rate(podium_runs_ended_total[15m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.workflow }} fail or time out."
      - alert: PodiumRunsSetAside
        expr: max by (namespace) (podium_runs_set_aside) > 0
        labels: {severity: critical}
        annotations:
          summary: "Podium has paused {{ $value }} runs after a fault of its own."

  - name: podium-messages
    rules:
      - alert: PodiumSqsConsumerFailing
        expr: max by (namespace, queue, call, code) (podium_sqs_consumer_failing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Podium cannot {{ $labels.call }} messages of {{ $labels.queue }}: {{ $labels.code }}."
      # Messages for handlers are left out: they wait, by design, until their event has an active handler.
      - alert: PodiumOutboxStuck
        expr: max by (namespace, provider) (podium_outbox_oldest_age_seconds{provider!="handlers"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message for {{ $labels.provider }} has not been sent for {{ $value | humanizeDuration }}."
      - alert: PodiumCircuitOpen
        expr: >-
          max by (namespace, kind, peer) (podium_circuit_open_seconds) > 120
          and max by (namespace, kind, peer) (podium_circuit_waiting) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} has been failing for {{ $value | humanizeDuration }}, and its work waits."
      - alert: PodiumMessagesHeld
        expr: max by (namespace, handler) (podium_handler_oldest_held_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "The handler {{ $labels.handler }} has held a message for {{ $value | humanizeDuration }}."
      - alert: PodiumDeadLetters
        expr: max by (namespace) (podium_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages could not be applied or sent, and wait to be replayed or deleted."
