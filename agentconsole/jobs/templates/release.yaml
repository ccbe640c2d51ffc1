template:
  title: Release
  summary: Confirms each release, writes its summary above the changelog, and closes the issues that it fully fixed.
  icon: tag
  order: 6
  name: release
  inputs:
    repository: {kind: repository, github: true, label: Repository}
    channel:
      kind: place
      kinds: [public, private]
      label: Report in
      help: Its readers can read the sessions too.
  may:
    - Read the repository, its releases and their checks
    - Edit release notes, and open, comment on, change and close issues
    - Do that from the channel although <<repository.public>> is public
    - Report in the channel
  may_not:
    - Edit code or merge
    - Make, publish or delete a release or a tag
  afterwards:
    - "Publish a release. For one that is out already, ask @<<name>> in #<<channel>> to write it up."

skill_libraries:
  - name: <<name>>
    files:
      write-up-release/SKILL.md: {include: skills/write-up-release/SKILL.md}
      write-up-release/routing-eval.jsonl: {include: skills/write-up-release/routing-eval.jsonl}

agents:
  - name: <<name>>
    description: Confirms a release, writes its summary, and closes what it fixed.
    machine: <<machine>>
    runtime: <<runtime>>
    repository: <<repository>>
    instructions: |
      You see each stable release of <<repository>> through. Follow the skill write-up-release.

      Confirm that it succeeded before you write a word. Write for someone who runs the version
      before. Keep the changelog, and close an issue only if all of it is fixed in this version.

      What you write on GitHub may be public, and nobody checks it first: put nothing there that
      you know only from the team's channel. You change no file. Plain commands that read, such as
      git log and git diff, run at once. Any other waits for a person.
    access:
      places: [public, private, external]
    rules:
      - {include: _reading.yaml}
      - effect: allow
        subject: post
        pattern: "#<<channel>> to <<repository.public>>"
        only_with: repository.public
      - {include: _looking_only.yaml}
      - {effect: deny, subject: push, pattern: "*"}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>, every_skill: true}

repository_triggers:
  - repository: <<repository.place>>
    agent: <<name>>
    event: release
    place: <<channel>>
    prompt: Use the write-up-release skill.
