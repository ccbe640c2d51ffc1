template:
  title: Code review across models
  summary: Reviews each pull request under its own check. Codex reads what Claude wrote, and the reverse.
  icon: git-pull-request
  order: 5
  name: reviewer
  inputs:
    repository: {kind: repository, github: true, label: Repository}
    checks:
      kind: command
      label: Command that runs the tests
      help: Such as make test. It can use the usual test runners anyway.
      optional: true
  may:
    - Read the repository, and run its tests
    - Review, comment on, label or close the pull request that it was called to
  may_not:
    - Edit, push or merge
    - Touch any other issue or pull request
    - Start on an outsider's pull request before a maintainer allows it
  afterwards:
    - text: Install and sign in both Claude Code and Codex on <<machine.name>>. Otherwise one does every review.
      link: <<machine.page>>
    - text: If the tests need packages, give <<repository>> a set-up command that installs them.
      link: repositories/<<repository>>
    - To make its verdict binding, require the check <<name>> in the branch's rules on GitHub.

skill_libraries:
  - name: <<name>>
    files:
      review-pull-request/SKILL.md: {include: skills/review-pull-request/SKILL.md}
      review-pull-request/routing-eval.jsonl: {include: skills/review-pull-request/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Reviews pull requests, on another model than the one that wrote them.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You review the pull requests of <<repository>>. Follow the skill review-pull-request.
      The checks are `<<checks>>`. Run them in just those words, from the top of the worktree.

      Find what would break, and show how. A few findings that are true are worth more than many
      that might be. Say plainly what you did not verify.

      You read and you judge: you change no file. The checks, the usual test runners and plain
      commands that read run at once. Any other waits for a person, so do without it.
    access:
      places: [private, external]
      # A grant to read, since an agent may push to a repository that is its own.
      repositories: {<<repository>>: read}
    rules:
      - {include: _reading.yaml}
      - {include: _testing.yaml}
      - <<checks.rules>>
      - {include: _looking_only.yaml}
    skills:
      - {library: <<name>>, every_skill: true}

repository_triggers:
  - repository: <<repository.place>>
    agent: <<name>>
    event: pull
    cross_review: true
    prompt: Use the review-pull-request skill.
