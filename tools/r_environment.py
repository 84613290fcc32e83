"""Install Python, R, its packages and rpy2 from conda-forge into a folder, without conda."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

PACKAGES = [
    "python=3.13", "pip", "rpy2>=3.6,<4", "r-base>=4.4",
    "r-robustbase>=0.99", "r-mass", "r-quantreg", "r-rrcov", "r-fixest", "r-survey",
]  # fmt: skip


async def main(prefix: Path) -> None:
    records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
