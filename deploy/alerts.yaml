# Example rules for Prometheus, for a job named agentconsole. Every process reports the same
# figures of the installation, hence max().
groups:
  - name: agentconsole
    rules:
      - alert: AgentconsoleProcessDown
        expr: up{job="agentconsole"} == 0 or absent(up{job="agentconsole"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: AgentconsoleDatabaseDown
        expr: agentconsole_up{part="database"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach the database."}
      - alert: AgentconsoleDegraded
        expr: agentconsole_up{part!="database"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot reach {{ $labels.part }}."}
      - alert: AgentconsoleNoBackgroundWork
        expr: (sum(rate(agentconsole_tasks_total{outcome="done"}[5m])) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No worker is running tasks.}
      - alert: AgentconsoleQueueStuck
        expr: max by (queue) (agentconsole_queue_oldest_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Something has waited over ten minutes in {{ $labels.queue }}."}
      - alert: AgentconsoleTurnsWaiting
        expr: max(agentconsole_queued_turn_oldest_seconds) > 1800
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A turn has been queued for over half an hour.}
      - alert: AgentconsoleTurnsFailing
        expr: >
          sum(max by (outcome) (agentconsole_recent_turns{outcome=~"failed|interrupted"}))
          / clamp_min(sum(max by (outcome) (agentconsole_recent_turns)), 20) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over a quarter of the last hour's turns failed or were interrupted.}
      - alert: AgentconsoleNoMachine
        expr: max(agentconsole_machines{state="online"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No machine takes work.}
      - alert: AgentconsoleApprovalWaiting
        expr: max(agentconsole_approval_oldest_seconds) > 4 * 3600
        labels: {severity: info}
        annotations: {summary: An approval has waited for over four hours.}
      - alert: AgentconsoleServerErrors
        expr: >
          sum(rate(agentconsole_requests_total{status=~"5.."}[5m]))
          / sum(rate(agentconsole_requests_total[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 2% of requests fail.}
      - alert: AgentconsoleSlowPages
        expr: >
          histogram_quantile(0.95,
            sum by (le) (rate(agentconsole_request_seconds_bucket{area="page"}[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: One page in twenty takes over a second.}
