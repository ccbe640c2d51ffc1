import argparse
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m daemon", description="Run a machine.")
    parser.add_argument("--data", type=Path, required=True, help="the daemon's data folder")
    parser.add_argument("--server", help="the server's URL; needed on the first start only")
    parser.add_argument("--token", help="the machine's token; needed on the first start only")
    parser.add_argument(
        "--upgrades",
        action=argparse.BooleanOptionalAction,
        help="whether the console may upgrade this daemon; later starts remember it",
    )
    arguments = parser.parse_args()

    from daemon.main import run

    run(arguments.data, arguments.server, arguments.token, arguments.upgrades)


if __name__ == "__main__":
    main()
