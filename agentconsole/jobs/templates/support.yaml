template:
  title: Customer support
  summary: Answers a customers' group, with a spam gate, a moderator, held replies and escalation to your team.
  icon: life-buoy
  order: 8
  name: support
  inputs:
    group:
      kind: place
      platforms: [telegram, discord]
      kinds: [external]
      label: Customers' group
      help: On Telegram or Discord. The bot must be allowed to delete messages and mute people there.
    channel:
      kind: place
      kinds: [public, private]
      label: Escalate to
      help: Your team's channel. Customers never see it.
    product: {kind: text, label: What you support, help: Its name and a few words on what it is.}
  may:
    - Answer anyone in the group, from the knowledge pages that are marked for outsiders
    - Escalate to your channel, and pass on what you decide
    - Delete what the spam gate stops and mute its sender, as a separate moderator
  may_not:
    - Edit a file, reach a repository or have a command approved
    - Send a reply that it marks as a promise, such as a refund, before a person confirms it
    - Moderate a member who has linked their account
  afterwards:
    - text: Add your help pages, and mark them “External too”. Until then it escalates every question.
      link: knowledge
    - Have your staff link their accounts, and name who else confirms replies on the group's page.
    - On Telegram, switch the bot's privacy mode off, so that it hears the whole group.
    - text: After a day, correct the gates' wrong verdicts. They start from model-labelled examples.
      link: gates

skill_libraries:
  - name: <<name>>
    files:
      answer-customer/SKILL.md: {include: skills/answer-customer/SKILL.md}
      answer-customer/routing-eval.jsonl: {include: skills/answer-customer/routing-eval.jsonl}
  - name: <<name>>-moderator
    files:
      moderate-spam/SKILL.md: {include: skills/moderate-spam/SKILL.md}
      moderate-spam/routing-eval.jsonl: {include: skills/moderate-spam/routing-eval.jsonl}
  - name: <<name>>-desk
    files:
      resolve-escalation/SKILL.md: {include: skills/resolve-escalation/SKILL.md}
      resolve-escalation/routing-eval.jsonl: {include: skills/resolve-escalation/routing-eval.jsonl}

# Three agents, so that the one which customers talk to can neither moderate nor read the channel.
# Each is denied every tool of its runtime that asks, so a stranger cannot raise a card.
agents:
  - name: <<name>>
    description: Answers customers, and escalates what it cannot settle.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You answer customers in a group that anyone can read. Follow the skill answer-customer.
      You support: <<product>>

      Answer from the knowledge library, briefly and kindly, and never guess. You cannot see or
      change an account, and you promise nothing that the team has not decided. Hand what you
      cannot settle to the agent <<name>>-desk in the place <<channel>>.

      Use only your skill and the console's tools. Commands, edits and the web are denied to you.
    access:
      places: [external]
      callees: {agents: [<<name>>-desk]}
    rules:
      - {effect: allow, subject: post, pattern: "#<<group>> to <<channel.route>>"}
      - {effect: deny, subject: tool, pattern: "*"}
    seats:
      - {place: <<group>>, open_to_all: true, is_default: true}
    skills:
      - {library: <<name>>, every_skill: true}

  - name: <<name>>-moderator
    description: Removes the spam that the gate stops in the customers' group.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You moderate a customers' group, and get only what its spam gate has stopped. Follow the skill
      moderate-spam.
      The group is about: <<product>>

      Remove what is plainly spam. Leave anything else, and tell the team in the place <<channel>>.
      Say nothing in the group: always end with NO_REPLY.
    access:
      places: [external, public, private]
    rules:
      - {effect: allow, subject: post, pattern: "#<<group>> to <<channel.route>>"}
      - {effect: deny, subject: tool, pattern: "*"}
    seats:
      - {place: <<group>>, powers: [delete, mute, release]}
      - {place: <<channel>>}
    skills:
      - {library: <<name>>-moderator, every_skill: true}

  - name: <<name>>-desk
    description: Brings escalated cases to the team, and sends its decisions back.
    machine: <<machine>>
    runtime: <<runtime>>
    instructions: |
      You take the cases that <<name>> escalates to the team. Follow the skill resolve-escalation.
      The team supports: <<product>>

      People decide; you prepare the decision and carry it back. What you send back is told to a
      customer in a group that anyone can read, so it holds nothing internal.
    access:
      places: [public, private]
      callers: {agents: [<<name>>]}
    rules:
      # The way back for a resolution. It has no seat in the group, so it cannot post there.
      - {effect: allow, subject: post, pattern: "#<<channel>> to <<group.route>>"}
      - {effect: deny, subject: tool, pattern: "*"}
    seats:
      - {place: <<channel>>}
    skills:
      - {library: <<name>>-desk, every_skill: true}

judgements:
  - {name: <<name>>-spam, starter: spam}
  - {name: <<name>>-needs-reply, starter: needs-reply}

gates:
  - use: spam
    place: <<group>>
    acts: true
    rules:
      - when: [{judgement: <<name>>-spam, label: "yes", threshold: 0.5}]
        agent: <<name>>-moderator
  - use: reply
    place: <<group>>
    acts: true
    rules:
      # Low, since an unanswered customer costs more than a turn that ends in silence.
      # By wording alone, a complaint of three words can score under 0.1.
      - when: [{judgement: <<name>>-needs-reply, label: "yes", threshold: 0.05}]
        agent: <<name>>

holds:
  - place: <<group>>
    hold: marked
    what_to_mark: >-
      Any reply that grants, promises or refuses money, a discount, an exception or a date; that
      admits a fault, an outage or lost data; or that gives an answer on law, security or personal data.
