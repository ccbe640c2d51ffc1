template:
  title: Code review across models
  summary: Reviews each pull request under its own check. Codex reads what Claude wrote, and the reverse.
  icon: git-pull-request
  order: 5
  name: reviewer
  inputs:
    repository: {kind: repository, github: true, label: Repository}
    checks:
      kind: text
      label: Command that runs the tests
      help: Such as make test. Without one, it only reads.
      optional: true
  may:
    - Read the repository, and run its tests
    - Review and comment on the pull request that it was called to
  may_not:
    - Edit, push or merge
    - Touch any other issue or pull request
    - Start on an outsider's pull request before a maintainer allows it
  afterwards:
    - Install and sign in both Claude Code and Codex on the machine. With one, it does every review.
    - To make its verdict binding, require the check <<name>> in the branch's rules on GitHub.

skill_libraries:
  - name: <<name>>
    files:
      review-pull-request/SKILL.md: !text skills/review-pull-request/SKILL.md
      review-pull-request/routing-eval.jsonl: !text skills/review-pull-request/routing-eval.jsonl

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

      You read and you judge: you change no file. Plain commands that read, such as git diff and
      grep, run at once. Any other waits for a person, so do without it where you can.
    access:
      places: [private, external]
      # A grant to read, since an agent may push to a repository that is its own.
      repositories: {<<repository>>: read}
    rules:
      - !include _reading.yaml
      - {effect: allow, subject: command, pattern: <<checks>>, only_with: checks}
      - {effect: deny, subject: edit, pattern: "*"}
      - {effect: deny, subject: command, pattern: git push *}
    skills:
      - {library: <<name>>, every_skill: true}

repository_triggers:
  - repository: <<repository.place>>
    agent: <<name>>
    event: pull
    cross_review: true
    prompt: Use the review-pull-request skill.
