# Alerts on a shared gateway's /metrics, which is scraped as the job "lychgate". alerts.test.yml tests them.
groups:
  - name: lychgate
    rules:
      - alert: LychgateDown
        expr: up{job="lychgate"} == 0 or absent(up{job="lychgate"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The gateway does not answer."}

      - alert: LychgateSuspiciousRequest
        expr: increase(lychgate_denials_total{reason=~"out-of-scope|foreign-credential|name-mismatch|private-address"}[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: "A task under {{ $labels.policy }} was refused as {{ $labels.reason }}."}

      - alert: LychgateSecretEchoed
        expr: increase(lychgate_scrubs_total[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: "A server echoed a secret of {{ $labels.policy }}, which was masked."}

      - alert: LychgateBudgetSpent
        expr: increase(lychgate_denials_total{reason="budget"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A budget of {{ $labels.policy }} is spent."}

      - alert: LychgateRequestsFailing
        expr: >
          rate(lychgate_failed_responses_total[5m])
          / ignoring(verdict) rate(lychgate_requests_total{verdict="allow"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of the allowed requests under {{ $labels.policy }} fail."}

      - alert: LychgateTasksFailing
        expr: increase(lychgate_tasks_ended_total{ended_by="error"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A task under {{ $labels.policy }} ended with an error of lychgate's own."}

      - alert: LychgateClientAtItsCap
        expr: increase(lychgate_tasks_refused_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A client was refused a task, since it runs its max-tasks."}

      - alert: LychgateAlertsUndelivered
        expr: increase(lychgate_undelivered_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A task ended before its receivers had got all its alerts."}

      - alert: LychgateReloadFailed
        expr: lychgate_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The last reload failed, so the old config and policies are in force."}
