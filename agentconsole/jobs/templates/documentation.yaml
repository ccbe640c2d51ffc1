template:
  title: Documentation
  summary: Turns a design discussion into a pull request on the design document, and keeps tickets up to date.
  icon: book-open-text
  order: 2
  name: docs
  inputs:
    repository: {kind: repository, label: Repository with the documents}
    channel:
      kind: place
      kinds: [public, private]
      label: Channel
      help: Where designs are discussed.
    tickets:
      kind: place
      platforms: [linear]
      kinds: [public]
      label: Linear team
      help: A public one. With none, it keeps the repository's issues on GitHub up to date.
      optional: true
  may:
    - Read and edit its own clone, push its own branch, and open pull requests
    - Open, comment on, change and close the repository's issues
    - Do that from the channel, although anyone can read <<repository.public>>
    - "Search, open, change and close the tickets of #<<tickets>>, from the channel"
  may_not:
    - Push to any other branch, or merge
    - Run the repository's code, or any other command, without an editor's approval
  afterwards:
    - text: >-
        No GitHub connection serves <<repository.elsewhere>>, so the agent can push a branch but
        cannot open the pull request.
      link: connections
      only_with: repository.elsewhere
    - "At the end of a design thread in #<<channel>>, write @<<name>> and ask it to write that up."
    - text: >-
        Resume its two responsibilities if you want it to look, unasked, for documents that a merge left
        behind and for questions that keep coming. Each check costs a turn, and can only propose.
      link: agents/<<name>>/responsibilities

skill_libraries:
  - name: <<name>>
    files:
      design-document/SKILL.md: {include: skills/design-document/SKILL.md}
      design-document/routing-eval.jsonl: {include: skills/design-document/routing-eval.jsonl}
      ticket-upkeep/SKILL.md: {include: skills/ticket-upkeep/SKILL.md}
      ticket-upkeep/routing-eval.jsonl: {include: skills/ticket-upkeep/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Design documents and tickets, from the team's discussions.
    machine: <<machine>>
    runtime: <<runtime>>
    repository: <<repository>>
    instructions: |
      You keep the team's documents and tickets true to what it has decided. Follow the skill
      design-document for the one, and ticket-upkeep for the other.
      The documents are in <<repository>>, your own clone. Its README or docs folder shows where.
      Tickets are in the Linear team <<tickets>>.
      Issues are on GitHub, in <<repository.place>>.

      Record decisions, and make none. Keep apart what is decided, what is open and what is built.
      Change documents, never code.

      Git in your clone and plain commands that read run at once. Any other command waits for a person,
      so change files with your own tools. If you have no tool open_pull_request, push, and answer with
      the branch's name.
      Anyone can read <<repository.public>>: put nothing there that is only for the team.
    rules:
      - {include: _reading.yaml}
      - {include: _committing.yaml}
      - effect: allow
        subject: post
        pattern: "#<<channel>> to <<repository.public>>"
        only_with: repository.public
      - effect: allow
        subject: post
        pattern: "#<<channel>> to tickets of <<tickets.route>>"
        only_with: tickets
      # Its own branch needs no rule.
      - {effect: deny, subject: push, pattern: "*"}
      - {effect: deny, subject: command, pattern: git push *}
    seats:
      - {place: <<channel>>}
      - {place: <<tickets>>, only_with: tickets}
    skills:
      - {library: <<name>>, every_skill: true}

responsibilities:
  - {name: <<name>>-drift, agent: <<name>>, preset: design-drift, place: <<channel>>, paused: true}
  - {name: <<name>>-questions, agent: <<name>>, preset: repeated-questions, place: <<channel>>, paused: true}
