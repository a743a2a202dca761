# For `promtool test rules`. Each alert is silent at 20 minutes, and fires at 35.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="lychgate"}', values: 1+0x20 0+0x20}
    alert_rule_test:
      - {alertname: LychgateDown, eval_time: 20m}
      - alertname: LychgateDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: lychgate, severity: critical}
            exp_annotations: {summary: "The gateway does not answer."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_denials_total{policy="agent",reason="out-of-scope"}', values: 0+0x30 1+0x10}
      - {series: 'lychgate_denials_total{policy="agent",reason="not-allowed"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: LychgateSuspiciousRequest, eval_time: 20m}
      - alertname: LychgateSuspiciousRequest
        eval_time: 35m
        exp_alerts:
          - exp_labels: {policy: agent, reason: out-of-scope, severity: critical}
            exp_annotations: {summary: "A task under agent was refused as out-of-scope."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_scrubs_total{policy="agent"}', values: 3+0x30 4+0x10}
    alert_rule_test:
      - {alertname: LychgateSecretEchoed, eval_time: 20m}
      - alertname: LychgateSecretEchoed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {policy: agent, severity: critical}
            exp_annotations: {summary: "A server echoed a secret of agent, which was masked."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_denials_total{policy="agent",reason="budget"}', values: 0+0x30 1+0x10}
    alert_rule_test:
      - {alertname: LychgateBudgetSpent, eval_time: 20m}
      - alertname: LychgateBudgetSpent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {policy: agent, reason: budget, severity: warning}
            exp_annotations: {summary: "A budget of agent is spent."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_requests_total{policy="agent",verdict="allow"}', values: 0+100x40}
      - {series: 'lychgate_failed_responses_total{policy="agent"}', values: 0+5x20 150+50x19}
    alert_rule_test:
      - {alertname: LychgateRequestsFailing, eval_time: 20m}
      - alertname: LychgateRequestsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {policy: agent, severity: warning}
            exp_annotations: {summary: "Over a tenth of the allowed requests under agent fail."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_tasks_ended_total{policy="agent",ended_by="error"}', values: 0+0x30 1+0x10}
      - {series: 'lychgate_tasks_ended_total{policy="agent",ended_by="exit"}', values: 0+9x40}
    alert_rule_test:
      - {alertname: LychgateTasksFailing, eval_time: 20m}
      - alertname: LychgateTasksFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {policy: agent, ended_by: error, severity: warning}
            exp_annotations: {summary: "A task under agent ended with an error of lychgate's own."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_tasks_refused_total', values: 0+0x30 1+0x10}
    alert_rule_test:
      - {alertname: LychgateClientAtItsCap, eval_time: 20m}
      - alertname: LychgateClientAtItsCap
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A client was refused a task, since it runs its max-tasks."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_undelivered_total', values: 0+0x30 1+0x10}
    alert_rule_test:
      - {alertname: LychgateAlertsUndelivered, eval_time: 20m}
      - alertname: LychgateAlertsUndelivered
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A task ended before its receivers had got all its alerts."}

  - interval: 1m
    input_series:
      - {series: 'lychgate_last_reload_successful', values: 1+0x20 0+0x20}
    alert_rule_test:
      - {alertname: LychgateReloadFailed, eval_time: 20m}
      - alertname: LychgateReloadFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The last reload failed, so the old config and policies are in force."}
