from agentconsole.cli_options import Data
from agentconsole.operations_cli import folder_of


def move_to_postgres(data: Data = None) -> None:
    """Copy a stopped server's SQLite database into the empty one that DATABASE_URL names."""
    from agentconsole.moving import move

    move.run(folder_of(data))
