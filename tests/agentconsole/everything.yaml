# agentconsole configuration, for `agentconsole apply`. It holds no secret's value.

settings:
  max_hops: 5
  transcript_days: 365

platforms:
  discord:
    visibility_follows: false

budgets:
  monthly_cost: 12.5
  timezone: Europe/Berlin
  exempt: [support]

people:
  - email: ana@example.com
    role: owner
  - email: ben@example.com
  - email: cy@example.com
    role: viewer

groups:
  - name: platform
    members: [ben@example.com, cy@example.com]

machines:
  - name: laptop
    max_turns: 2
    secrets: [MACHINE_KEY]
    access:
      groups: [platform]
  - name: local

connections:
  - name: github
    platform: github
    secrets: [app_id, private_key]
  - name: telegram
    platform: telegram
    secrets: [token]
    default_agent: support
    stranger_agent: support

chats:
  - name: github/acme-shop
    connection: github
    remote_id: '17'
    title: acme/shop
    kind: private
  - name: telegram/customers
    connection: telegram
    remote_id: '-100'
    title: Customers
    kind: external
    wakes_a_minute: 3
    staff: [ben@example.com]

rooms:
  - name: guests
    kind: external
    staff: [cy@example.com]
    editors_are_staff: false
    members: [ana@example.com]
  - name: ops
    topic: 'On call: 08:00 to 20:00'
    members: [ben@example.com]

repositories:
  - name: handbook
    url: https://git.example.com/acme/handbook.git
    base_branch: trunk
    credential_kind: token
    secrets: [credential]
  - name: shop
    url: https://github.com/acme/shop.git
    credential_kind: github_app

mcp_servers:
  - name: files
    command: serve-files
    args:
      - --token
      - ${TOKEN}
    machine: laptop
    secrets: [TOKEN]
    access:
      see: {}
      enable:
        people: [ben@example.com]
    managers: []
  - name: metrics
    url: https://metrics.example.com/mcp
    oauth: true
    secrets: [client_secret]
    managers: [ana@example.com, platform]

skill_libraries:
  - name: shared
    repository: handbook
    machine: local
    folder: skills
    tuning:
      - skill: deploy
        priority: 1
    editors: [platform]
  - name: support
    see:
      groups: [platform]
    skills:
      - name: refund
        description: Decides on a refund. Use it when a customer wants their money back.
        triggers: [refund]
        body: |
          Look the order up first.
    files:
      odd/SKILL.md: |
        ---
        name: odd
        description: Has more in its head than the form offers.
        license: MIT
        ---
        Do it.
      refund/logo.png:
        base64: iVBORwAA
      refund/run:
        text: echo hello
        executable: true
    tuning:
      - skill: refund
        phrases:
          - money back
    cases:
      - intent: I want my money back
        expected_skill: refund
      - intent: hello
        expected_skill: null
    editors: [ben@example.com]

filing_rules:
  - subject: Incidents
    folder: ops/incidents
    misfiled_in: [notes]

agents:
  - name: reviewer
    instructions: |-
      Read the change.
      	Then say “no”, or 是.
    machine: laptop
    runtime: codex
    model: '5.10'
    fallback_runtime: claude
    repository: shop
    variables:
      DEBUG: 'no'
      PORT: '8080'
    paused: true
    access:
      see: {}
      use:
        groups: [platform]
      repositories:
        handbook: write
      callers:
        agents: [support]
    rules:
      - subject: command
        pattern: git diff *
        effect: allow
      - subject: edit
        pattern: '*'
        effect: deny
    seats:
      - place: github/acme-shop
      - place: ops
    mcp_servers:
      - server: files
      - server: metrics
        tools:
          query: allow
          silence: ask
    skills:
      - library: shared
        skills: [deploy]
    editors: [platform]
  - name: support
    machine: local
    runtime: claude
    secrets: [CRM_KEY]
    access:
      places: [direct]
      callees:
        any: true
    seats:
      - place: telegram/customers
        answers: everything
        bots: [alerts]
        is_default: true
        open_to_all: true
        powers: [delete, mute]
    contacts:
      people: [ben@example.com]
      groups: [platform]
    skills:
      - library: support
        every_skill: true
    budgets:
      daily_turns: 200
    editors: [ana@example.com]

computers:
  - name: desk
    agents: [support]
    watch:
      groups: [platform]
    programs:
      editor: xterm
    machine: laptop

schedules:
  - name: morning
    agent: reviewer
    cron: 0 8 * * 1-5
    timezone: Europe/Berlin
    prompt: Look around.
    place: ops

webhooks:
  - name: alerts
    agent: reviewer
    mapping: alertmanager
    key: ''

repository_triggers:
  - repository: github/acme-shop
    agent: reviewer
    event: pull
    paths:
      - src/*
    runtime_rules:
      - when: label
        matches: big
        runtime: claude
  - repository: github/acme-shop
    agent: reviewer
    event: pull
    branches: [release]
  - repository: github/acme-shop
    agent: reviewer
    event: upstream
    place: ops
    upstream: them/lib

judgements:
  - name: junk
    agents: [support]
    starter: spam
    examples:
      - text: Buy followers
        label: 'yes'
  - name: mood
    kind: score
    question: How angry is this?
    criteria:
      - label: calm
      - label: angry
    back_end: jev
    url: https://api.typesafe.ai
    model: jev-latest
    secrets: [key]

gates:
  - use: runtime
    agent: reviewer
    rules:
      - when:
          - judgement: mood
            label: angry
        runtime: claude
  - use: spam
    place: telegram/customers
    rules:
      - when:
          - judgement: junk
            label: 'yes'
            threshold: 0.8
        agent: support
    acts: true
    fallback: pass

holds:
  - place: telegram/customers
    hold: marked
    what_to_mark: Promises of a refund.
    confirmers: [ben@example.com]
