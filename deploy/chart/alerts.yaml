# docs/operations.md says what to do on each. The `job` label is the name of the Service.
groups:
  - name: rota
    rules:
      - alert: RotaNoLeader
        expr: >-
          sum by (job) (rota_leader) == 0
          or absent(rota_leader{job="rota-scheduler"}) or absent(rota_leader{job="rota-controller"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no active process, so no new job starts."
      - alert: RotaTwoLeaders
        expr: sum by (job) (rota_leader) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has several active processes, which can overbook nodes."
      - alert: RotaLeaderFlapping
        expr: sum by (job) (changes(rota_leader[30m])) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader."
      - alert: RotaWatchStale
        expr: max by (job, resource) (rota_watch_stale) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot watch {{ $labels.resource }}."
      - alert: RotaApiErrors
        expr: >-
          sum by (job) (rate(rota_api_requests_total{code=~"0|401|403|429|5.."}[5m]))
          / sum by (job) (rate(rota_api_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the requests of {{ $labels.job }} fail."
      - alert: RotaConfigInvalid
        expr: rota_config_valid == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The scheduler's configuration has an error. It runs on the last good one, but cannot restart.
      # A series begins with its first error, which `increase` does not see.
      - alert: RotaPluginErrors
        expr: >-
          sum by (plugin) (increase(rota_plugin_errors_total[15m]) > 0
          or (rota_plugin_errors_total unless rota_plugin_errors_total offset 15m))
        labels: {severity: warning}
        annotations:
          summary: "The plugin {{ $labels.plugin }} throws."
      - alert: RotaBindsRefused
        expr: increase(rota_binds_total{result="refused"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing binds.
      - alert: RotaGangsBroken
        expr: max by (queue_name) (volcano_queue_pod_group_unknown_count) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Gangs in queue {{ $labels.queue_name }} hold nodes while below their minimum."
      - alert: RotaSlowCycles
        expr: histogram_quantile(0.9, sum by (le) (rate(volcano_e2e_scheduling_latency_milliseconds_bucket[10m]))) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the scheduler's cycles take over a second.
      - alert: RotaWriteBacklog
        expr: rota_write_backlog{lane="decisions"} > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Binds and admissions wait for the API server.
      - alert: RotaControllerErrors
        expr: sum by (controller) (increase(rota_controller_sync_errors_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.controller }} controller keeps failing to reconcile something."
      - alert: RotaLongWait
        expr: rota_longest_wait_seconds > 6 * 3600
        for: 10m
        labels: {severity: info}
        annotations:
          summary: A job has waited for over six hours.
