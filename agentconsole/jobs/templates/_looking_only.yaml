# For an agent that nobody is watching: what it is likely to try is refused, and waits for no card.
- {effect: deny, subject: edit, pattern: "*"}
- {effect: deny, subject: command, pattern: kubectl *}
- {effect: deny, subject: command, pattern: helm *}
- {effect: deny, subject: command, pattern: ssh *}
- {effect: deny, subject: command, pattern: curl *}
- {effect: deny, subject: command, pattern: wget *}
- {effect: deny, subject: command, pattern: git push *}
