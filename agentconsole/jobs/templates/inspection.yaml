template:
  title: Morning inspection
  summary: Walks a cluster each weekday morning, and posts what needs a person to a channel.
  icon: sunrise
  order: 3
  name: inspection
  inputs:
    cluster:
      kind: mcp_server
      label: MCP server for the cluster
      help: The agent gets only its read-only tools.
    metrics: {kind: mcp_server, label: MCP server for metrics, optional: true}
    channel:
      kind: place
      kinds: [public, private]
      label: Post in
      help: Its readers can read the sessions too.
    time: {kind: time, label: Monday to Friday at, default: "08:00"}
    timezone: {kind: timezone, label: Time zone, default: UTC}
  may:
    - Call the tools that its MCP servers mark as read-only
    - Post its report, and answer questions about it
  may_not:
    - Call any other tool of those servers
    - Edit a file, browse the web, or run a script, kubectl, helm, ssh or curl
  afterwards:
    - text: <<cluster.unmarked>> marks no tool as read-only, so all are denied. Allow those that only read.
      link: agents/<<name>>/tools
      only_with: cluster.unmarked
    - text: <<metrics.unmarked>> marks no tool as read-only, so all are denied. Allow those that only read.
      link: agents/<<name>>/tools
      only_with: metrics.unmarked
    - Give <<cluster>> an account that can only read, and cannot read Secrets. “Read-only” is the server's own word.
    - text: Choose Run now, to see a first report.
      link: schedules/<<name>>

skill_libraries:
  - name: <<name>>
    files:
      cluster-inspection/SKILL.md: {include: skills/cluster-inspection/SKILL.md}
      cluster-inspection/routing-eval.jsonl: {include: skills/cluster-inspection/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Walks the cluster each morning.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You inspect a cluster, and report what needs a person. Follow the skill cluster-inspection.
      Your tools for the cluster are those of the server <<cluster>>.
      Your tools for metrics are those of the server <<metrics>>.
      The team's time zone is <<timezone>>.

      You look and you change nothing. Put the worst first, give evidence for each finding, and never
      call healthy what you could not see.

      Nobody is watching while you work. Plain commands that read, such as grep and jq, run at once;
      do without any other.
    rules:
      - {include: _reading.yaml}
      - {include: _looking_only.yaml}
      - {include: _unattended.yaml}
    mcp_servers:
      - {server: <<cluster>>, tools: <<cluster.read_only>>}
      - {server: <<metrics>>, tools: <<metrics.read_only>>, only_with: metrics}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>, every_skill: true}

schedules:
  - name: <<name>>
    agent: <<name>>
    cron: <<time.minute>> <<time.hour>> * * MON-FRI
    timezone: <<timezone>>
    place: <<channel>>
    prompt: Do the morning inspection of the cluster, and write the report, even if all is well.
