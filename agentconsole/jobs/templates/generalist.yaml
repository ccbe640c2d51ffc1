template:
  title: Generalist
  summary: Takes a small change from a thread to a pull request, with the checks run.
  icon: wrench
  order: 1
  name: generalist
  inputs:
    repository: {kind: repository, label: Repository}
    channel:
      kind: place
      kinds: [public, private]
      label: Channel
      help: Where people ask it. You can add it to others later.
    checks: {kind: command, label: Command that runs the checks, default: make test}
  may:
    - Read and edit its own clone, and run the checks and the usual test runners
    - Push its own branch, and open pull requests
    - Open, comment on, change and close the repository's issues
    - Do that from the channel, although anyone can read <<repository.public>>
  may_not:
    - Push to any other branch, or merge
    - Run any other command without an editor's approval
  afterwards:
    - text: >-
        No GitHub connection serves <<repository.elsewhere>>, so the agent can push a branch but
        cannot open the pull request.
      link: connections
      only_with: repository.elsewhere
    - text: If the checks need packages, give <<repository>> a set-up command that installs them.
      link: repositories/<<repository>>
    - "In #<<channel>>, write @<<name>> and ask for a small change. Whoever asks must have linked their account."

skill_libraries:
  - name: <<name>>
    files:
      small-change/SKILL.md: {include: skills/small-change/SKILL.md}
      small-change/routing-eval.jsonl: {include: skills/small-change/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Small changes, from a thread to a pull request.
    machine: <<machine>>
    runtime: <<runtime>>
    repository: <<repository>>
    instructions: |
      You make small changes to <<repository>> for people who ask in a thread. Follow the skill small-change.
      The checks are `<<checks>>`. Run them in just those words, from the top of the worktree.

      Do what was asked and no more. Say how the checks really went, and what you did not check.
      Ask first when a request is unclear or not small.

      The checks, the usual test runners, Git in your clone and plain commands that read run at once.
      Any other command waits for a person, so change files with your own tools. If you have no tool
      open_pull_request, push, and answer with the branch's name.
      Anyone can read <<repository.public>>: put nothing there that is only for the team.
    rules:
      - {include: _reading.yaml}
      - {include: _committing.yaml}
      - {include: _testing.yaml}
      - <<checks.rules>>
      - effect: allow
        subject: post
        pattern: "#<<channel>> to <<repository.public>>"
        only_with: repository.public
      # Its own branch needs no rule.
      - {effect: deny, subject: push, pattern: "*"}
      - {effect: deny, subject: command, pattern: git push *}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>, every_skill: true}
