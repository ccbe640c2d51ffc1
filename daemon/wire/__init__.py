"""Every message between a daemon and the server; docs/protocol.md gives the rules.

Unknown fields are ignored, so either side may add one that has a default.
"""

# ruff: noqa: F403

from daemon.wire.basics import *
from daemon.wire.checks import Examine as Examine
from daemon.wire.checks import ScriptRan as ScriptRan
from daemon.wire.errands import *
from daemon.wire.folder import *
from daemon.wire.plans import TryGroup as TryGroup
from daemon.wire.questions import *
from daemon.wire.reports import *
from daemon.wire.specs import *
from daemon.wire.to_daemon import *
from daemon.wire.to_server import *
from daemon.wire.values import MAX_INLINE_CHARS as MAX_INLINE_CHARS
from daemon.wire.values import Attachment as Attachment
