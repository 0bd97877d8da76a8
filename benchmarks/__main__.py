"""Run benchmarks and print each figure beside its target, as a Markdown table."""

import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

FILES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def describe_machine() -> str:
    import fastgsa

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.machine())
    return f"{processor}, {fastgsa.get_num_threads()} threads, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"FILE or FILE.CASE; files: {', '.join(FILES)}")
    parser.add_argument("--data", help="the folder that holds, or will hold, the data sets")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["FASTGSA_DATA"] = arguments.data

    print(describe_machine())
    for name in arguments.names or FILES:
        file, _, wanted = name.partition(".")
        if file not in FILES:
            parser.error(f"no benchmark file {file!r}; choose from {', '.join(FILES)}")
        cases = {case.__name__: case for case in import_module(f"benchmarks.bench_{file}").CASES}
        if wanted and wanted not in cases:
            parser.error(f"{file} has no case {wanted!r}; choose from {', '.join(cases)}")
        print(
            f"\n{name}\n\n| Work | Measured | Figure | Target | |\n| --- | --- | --- | --- | --- |"
        )
        for case in [wanted] if wanted else cases:
            for row in cases[case]():
                print(row, flush=True)


if __name__ == "__main__":
    main()
