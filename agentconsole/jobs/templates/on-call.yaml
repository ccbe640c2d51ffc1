template:
  title: On-call
  summary: Takes an alert in its thread, checks metrics, logs and recent changes, and knows when to call a person.
  icon: siren
  order: 4
  name: on-call
  inputs:
    channel:
      kind: place
      kinds: [public, private]
      label: Channel for alerts
      help: Each alert gets a thread there.
    sender:
      kind: choice
      label: Alerts come from
      choices: {alertmanager: Alertmanager, grafana: Grafana}
      default: alertmanager
    metrics:
      kind: mcp_server
      label: MCP server for metrics and logs
      help: Such as Grafana's. The agent gets only its read-only tools.
    cluster: {kind: mcp_server, label: MCP server for the cluster, optional: true}
    repository:
      kind: repository
      label: Repository with recent changes
      optional: true
    people:
      kind: group
      label: Group to call
      help: Its editors are called after them, or with no group, first.
      optional: true
  may:
    - Call the tools that its MCP servers mark as read-only
    - Read <<repository>>, with its pull requests
    - Call the group <<people>>
    - Call its editors, and its pager if you set one
  may_not:
    - Restart, scale, roll back or silence anything
    - Edit a file, push, browse the web, or run a script, kubectl, helm, ssh or curl
  afterwards:
    - text: <<metrics.unmarked>> marks no tool as read-only, so all are denied. Allow those that only read.
      link: agents/<<name>>/tools
      only_with: metrics.unmarked
    - text: <<cluster.unmarked>> marks no tool as read-only, so all are denied. Allow those that only read.
      link: agents/<<name>>/tools
      only_with: cluster.unmarked
    - Give <<metrics>> an account that can only read. “Read-only” is the server's own word.
    - text: Have those on call link their chat accounts, and set a pager if a direct message would not wake them.
      link: agents/<<name>>/contacts
    - Keep your present paging for critical alerts. The agent cannot call anyone while its machine or model is down.

skill_libraries:
  - name: <<name>>
    files:
      alert-triage/SKILL.md: {include: skills/alert-triage/SKILL.md}
      alert-triage/routing-eval.jsonl: {include: skills/alert-triage/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: First look at every alert.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You take the first look at each alert, in its thread of #<<channel>>. Follow the skill alert-triage.
      Your tools for metrics and logs are those of the server <<metrics>>.
      Your tools for the cluster are those of the server <<cluster>>.
      Recent changes are in the repository <<repository>>, which you can check out.

      When a person is needed, call these, in this order:
      - <<people>>
      - editors

      Find out first whether users are hurt, and if they are, call before you look for the cause.
      You change nothing. Keep what you saw apart from what you think.

      Nobody may be watching while you work. Plain commands that read, such as git log and grep, run
      at once; do without any other.
    access:
      # A grant to read, since an agent may push to a repository that is its own.
      repositories: {<<repository>>: read}
    contacts: {groups: [<<people>>]}
    rules:
      - {include: _reading.yaml}
      - {include: _looking_only.yaml}
      - {include: _unattended.yaml}
    mcp_servers:
      - {server: <<metrics>>, tools: <<metrics.read_only>>}
      - {server: <<cluster>>, tools: <<cluster.read_only>>, only_with: cluster}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>, every_skill: true}

webhooks:
  - {name: <<name>>, agent: <<name>>, mapping: <<sender>>, place: <<channel>>}
