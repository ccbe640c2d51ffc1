# Work in the session's own clone. None of it leaves the machine.
- {effect: allow, subject: command, pattern: mkdir *}
- {effect: allow, subject: command, pattern: git add *}
- {effect: allow, subject: command, pattern: git commit *}
- {effect: allow, subject: command, pattern: git mv *}
- {effect: allow, subject: command, pattern: git rm *}
- {effect: allow, subject: command, pattern: git restore *}
- {effect: allow, subject: command, pattern: git checkout -- *}
- {effect: allow, subject: command, pattern: git stash *}
- {effect: allow, subject: command, pattern: git fetch origin *}
