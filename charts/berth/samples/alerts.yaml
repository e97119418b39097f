# A Prometheus rule file. `alerts.enabled` installs it as a PrometheusRule.
groups:
  - name: berth
    rules:
      - alert: BerthHasNoLeader
        expr: absent(berth_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Berth leads, so nothing is delivered and nothing fails over.
      - alert: BerthPassesFail
        expr: increase(berth_pass_failures_total[5m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Berth's passes keep failing. Its log says why.
      - alert: BerthCannotFetch
        expr: berth_last_fetch_age_seconds > 900 and berth_leader == 1
        labels: {severity: warning}
        annotations:
          summary: Berth has not fetched for 15 minutes. The last good commit stays in force.
      - alert: BerthCommitRefused
        expr: berth_commit_refused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The newest commit has errors and is not delivered. `berth status` lists them.
      - alert: BerthWaitsForApproval
        expr: berth_holds > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Changes wait for `berth approve`.
      - alert: BerthRolloutFailed
        expr: berth_rollouts{state=~"Halted|RolledBack"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Rollouts in the state {{ $labels.state }}: {{ $value }}. `berth rollout status` says why."
      - alert: BerthClusterNotReady
        expr: berth_cluster_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The cluster {{ $labels.cluster }} is not ready."
      - alert: BerthObjectsNeedAttention
        expr: berth_bindings{state=~"unschedulable|notApplied|unhealthy"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Objects in the state {{ $labels.state }}: {{ $value }}."
      - alert: BerthMovesAreStuck
        expr: berth_bindings{state="moving"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Work has been moving for an hour. `berth status` says what it waits for.
      - alert: BerthDeliversSlowly
        expr: histogram_quantile(0.9, rate(berth_delivery_duration_seconds_bucket[1h])) > 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pushes take more than a minute to be delivered.
      - alert: BerthCannotReport
        expr: berth_status_push_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The status branch cannot be pushed, so its report is out of date.
      - alert: BerthStaysPaused
        expr: berth_pauses > 0
        for: 12h
        labels: {severity: info}
        annotations:
          summary: Delivery has been paused for 12 hours. `berth resume` lifts a pause.
