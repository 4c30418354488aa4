"""The whole product's speed, through C++, Python and the command line, beside peers or limits.

Its inputs are scikit-learn's two sample photos, drawn scenes and noise, on which nothing was tuned.
The ratio is the other's time over ours.
"""

import argparse
import tempfile
from pathlib import Path

from timings import commands, detectors, functions, kernels, outputs, training

SECTIONS = {
    "functions": functions,
    "kernels": kernels,
    "training": training,
    "detectors": detectors,
    "commands": commands,
    "outputs": outputs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", default=",".join(SECTIONS))
    parser.add_argument("--build", type=Path, default=Path("build/bench"))
    arguments = parser.parse_args()
    for name in arguments.sections.split(","):
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name].run(Path(folder), arguments.build)


if __name__ == "__main__":
    main()
