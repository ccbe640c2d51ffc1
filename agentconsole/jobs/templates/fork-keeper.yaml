template:
  title: Fork keeper
  summary: Carries your patches to each upstream release, opens the pull requests, and posts what needs a person.
  icon: git-fork
  order: 7
  name: fork-keeper
  inputs:
    repository: {kind: repository, github: true, label: Your fork}
    upstream: {kind: upstream, label: Upstream, help: "A public repository on GitHub: its address, or owner/name."}
    checks: {kind: command, label: Command that runs the checks, default: make test}
    dependent:
      kind: repository
      github: true
      label: Repository that pins the fork
      optional: true
    lock:
      kind: command
      label: Command that updates its lock file
      help: Such as uv lock, or go mod tidy.
      optional: true
    channel:
      kind: place
      kinds: [public, private]
      label: Report in
      help: Its readers can read the sessions too.
  may:
    - Fetch upstream, rewrite patches and run the checks, in its own worktree
    - Push its own branch, and write pull requests and issues
    - Do that from the channel although <<repository.public>> is public
    - Do that although <<dependent.public>> is public
    - Report in the channel
  may_not:
    - Push to any other branch, or by force
    - Merge, or make a tag
  afterwards:
    - text: If the checks need packages, give <<repository>> a set-up command that installs them.
      link: repositories/<<repository>>
    - "It starts with upstream's next release. To catch up now, ask @<<name>> in #<<channel>>."
    - Merge its pull requests on the fork with a merge commit, never by squashing.

skill_libraries:
  - name: <<name>>
    files:
      carry-patches/SKILL.md: {include: skills/carry-patches/SKILL.md}
      carry-patches/routing-eval.jsonl: {include: skills/carry-patches/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Carries the fork's patches to each upstream release.
    machine: <<machine>>
    runtime: <<runtime>>
    repository: <<repository>>
    instructions: |
      You keep <<repository>>, our fork of <<upstream.name>>. Follow the skill carry-patches.
      The checks are `<<checks>>`. Run them in just those words, from the top of the worktree.
      The repository <<dependent>> depends on the fork, and pins it.
      To update the lock file of <<dependent>>, change to its folder and run `<<lock>>`.
      If no repository is named here as depending on the fork, there is no pin to bump.

      Carry as few patches as you can, and lose none that is still needed. Give your evidence for
      each decision, and leave to a person what you cannot settle.

      The fork may be public, and nobody checks first what you write there: put nothing in it that
      you know only from the team's channel or another repository. Git, the checks and plain
      commands that read run at once. Any other waits for a person, so edit with your own tools.
    access:
      places: [public, private, external]
      repositories: {<<dependent>>: write}
    rules:
      - {include: _reading.yaml}
      - {include: _committing.yaml}
      - {include: _testing.yaml}
      - <<checks.rules>>
      - <<lock.rules>>
      - {effect: allow, subject: command, pattern: git fetch *}
      - {effect: allow, subject: command, pattern: git reset *}
      - {effect: allow, subject: command, pattern: git merge *}
      - {effect: allow, subject: command, pattern: git cherry *}
      - {effect: allow, subject: command, pattern: git cherry-pick *}
      - {effect: allow, subject: command, pattern: GIT_EDITOR=true git cherry-pick *}
      - {effect: allow, subject: command, pattern: git -c core.editor=true cherry-pick *}
      - {effect: allow, subject: command, pattern: git range-diff *}
      - {effect: allow, subject: command, pattern: git checkout *}
      - {effect: allow, subject: command, pattern: git switch *}
      - {effect: allow, subject: command, pattern: git for-each-ref *}
      - {effect: allow, subject: command, pattern: git ls-remote *}
      - effect: allow
        subject: post
        pattern: "#<<channel>> to <<repository.public>>"
        only_with: repository.public
      - effect: allow
        subject: post
        pattern: "#<<channel>> to <<dependent.public>>"
        only_with: dependent.public
      # Its own branch needs no rule.
      - {effect: deny, subject: push, pattern: "*"}
      - {effect: deny, subject: command, pattern: git push *}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>, every_skill: true}

repository_triggers:
  - repository: <<repository.place>>
    agent: <<name>>
    event: upstream
    upstream: <<upstream.name>>
    place: <<channel>>
    prompt: Move the fork onto this new upstream release. Use the carry-patches skill.
