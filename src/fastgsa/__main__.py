"""`python -m fastgsa demo` and `python -m fastgsa info`."""

import argparse
from pathlib import Path


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m fastgsa")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="train a small network on digits, and analyse it")
    demo.add_argument(
        "--figure",
        type=Path,
        default=Path("fastgsa-demo.png"),
        help="where to save the figure (default: %(default)s)",
    )
    commands.add_parser("info", help="say which back end runs each kernel, and why")
    options = parser.parse_args(arguments)

    if options.command == "info":
        from fastgsa._info import report

        print(report())
        return
    from fastgsa._demo import run_demo

    run_demo(options.figure)


if __name__ == "__main__":
    main()
