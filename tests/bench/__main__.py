"""Measures jobq beside its peers, and prints the figures of docs/reference/performance.md."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import machine, table
from .bench import Bench, Lines
from .rows import (
    bulk,
    chain,
    cnn,
    data,
    drain,
    enqueue,
    fedavg,
    idle,
    latency,
    models,
    photos,
    preload,
    python,
    scale,
    start,
    sweep_mlp,
    sweep_quality,
    sweep_slots,
    sweep_suggest,
    top,
    web,
)
from .shell import InvalidRunError

ROWS: dict[str, Callable[[Bench], Lines]] = {
    "drain": drain.measure,
    "enqueue": enqueue.measure,
    "chain": chain.measure,
    "latency": latency.measure,
    "python": python.measure,
    "bulk": bulk.measure,
    "scale": scale.measure,
    "data": data.measure,
    "idle": idle.measure,
    "start": start.measure,
    "preload": preload.measure,
    "cnn": cnn.measure,
    "models": models.measure,
    "fedavg": fedavg.measure,
    "photos": photos.measure,
    "sweep-quality": sweep_quality.measure,
    "sweep-slots": sweep_slots.measure,
    "sweep-mlp": sweep_mlp.measure,
    "sweep-suggest": sweep_suggest.measure,
    "web": web.measure,
    "top": top.measure,
}

# Longer measurements, each with its own arguments and report.
STUDIES = {
    script.stem.replace("_", "-"): script
    for script in sorted(Path(__file__).with_name("studies").glob("*.py"))
}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"In place of rows, one of these longer studies: {', '.join(STUDIES)}.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", choices=ROWS, help=f"default: {' '.join(ROWS)}")
    add("--quick", action="store_true", help="small sizes and few rounds")
    add("--rounds", type=positive, metavar="N", help="turns for each side (default: 3 to 7)")
    add(
        "--tasks",
        type=positive,
        metavar="N",
        help="for bulk, scale, data, web and top (default: 1000000)",
    )
    add("--compile", action="store_true", help="for models, also time torch.compile")
    add("--bin", type=Path, metavar="DIR", required=True, help="time this build, and build nothing")
    add(
        "--folder",
        type=Path,
        default=Path("/var/tmp"),
        metavar="DIR",
        help="on the disk to measure (default: %(default)s)",
    )
    options = parser.parse_intermixed_args()
    for program in "jq", "jq-worker", "jq-keeper":
        if not (options.bin / program).exists():
            parser.error(f"{options.bin} has no {program}; give --bin a build's bin folder")
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is no folder; name one with --folder")
    return options


def hand_over_to_study() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--bin", type=Path, nargs="?")
    options, words = parser.parse_known_args()
    if options.bin and words and words[0] in STUDIES:
        os.environ["JOBQ_BUILD"] = str(options.bin.resolve().parent)
        os.execv(sys.executable, [sys.executable, str(STUDIES[words[0]]), *words[1:]])


def main() -> int:
    hand_over_to_study()
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that workers are stopped.
    machine.keep_to_cores()

    def scratch() -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="jobq-bench-", dir=options.folder.resolve())

    with scratch() as folder:
        print(machine.describe(Path(folder)))
    if machine.file_system(options.folder) == "tmpfs":
        print("Syncs cost nothing in memory, which flatters jobq: give --folder a disk.")
    if options.quick:
        print("These are the small sizes of --quick, in which start-up weighs more.")
    print(f"\n{table.heading()}")

    status = 0
    for name in options.rows or ROWS:
        with scratch() as folder:
            bench = Bench(
                options.bin.resolve(),
                Path(folder),
                options.quick,
                options.rounds,
                options.tasks,
                options.compile,
            )
            try:
                for line in ROWS[name](bench):
                    print(table.markdown(line.cells()))
            except InvalidRunError as error:
                print(f"bench: error: {name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
