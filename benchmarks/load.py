"""Many debates at once, and a large repository. `make bench` runs it. A missed target exits 1."""

import random
import sys
import tempfile
from pathlib import Path

from measuring import CHECKOUT, Used, committed, debates, jotter, model_server, report

AT_ONCE = 200
LATENCY = 2
MOST_MEGABYTES = 500


def at_once(scratch: Path) -> tuple[bool, str]:
    project = jotter(scratch / "many", in_git=True)
    (scratch / "config.toml").write_text(f"[limits]\nconcurrency = {3 * AT_ONCE}\n")
    with model_server(LATENCY) as server:
        one, many = (debates("rebut", project, server, count, "at-once") for count in (1, AT_ONCE))
    return (
        many.wall <= 3 * one.wall and many.megabytes < MOST_MEGABYTES,
        f"{AT_ONCE} debates at once: {many.wall:.1f} s against {one.wall:.1f} s for one (3 times), "
        f"{many.cpu:.1f} s of CPU, {many.megabytes:.0f} MB",
    )


def first_and_next(project: Path, files: int) -> tuple[Used, Used]:
    """Each file is 40 lines drawn from Rebut's own source, so that no two are alike."""
    source = "\n".join(file.read_text("utf-8") for file in sorted(CHECKOUT.glob("src/rebut/**/*.py"))).split("\n")
    dice = random.Random(0)
    for number in range(files):
        (folder := project / f"package{number // 1000}" / f"part{number // 50}").mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text("\n".join(dice.choices(source, k=40)), "utf-8")
    with model_server() as server:
        return debates("rebut", committed(project), server, 1), debates("rebut", project, server, 1)


def large_repository(scratch: Path) -> tuple[bool, str]:
    small, large = (first_and_next(scratch / str(files), files) for files in (5_000, 50_000))
    peak = max(each.megabytes for each in large)
    return (
        all(big.wall <= 10 * little.wall for little, big in zip(small, large, strict=True)) and peak < MOST_MEGABYTES,
        f"50,000 files against 5,000 (10 times): {large[0].wall:.1f} s against {small[0].wall:.1f} s at first, "
        f"then {large[1].wall:.1f} s against {small[1].wall:.1f} s; {peak:.0f} MB",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        chosen = [each for each in (at_once, large_repository) if each.__name__ in sys.argv or not sys.argv[1:]]
        sys.exit(report([measure(Path(folder).resolve()) for measure in chosen]))
