"""Install conda-forge packages into a prefix: conda.py PREFIX (SPEC... | --no-deps SPEC)"""

import asyncio
import os
import sys

from rattler import Gateway, Override, RepoDataRecord, VirtualPackage, VirtualPackageOverrides, install, solve


async def choose(specs: list[str]) -> list[RepoDataRecord]:
    if specs[0] != "--no-deps":
        # CUDA builds ask for a driver, and Carmine will be that driver.
        machine = VirtualPackage.detect(VirtualPackageOverrides(cuda=Override.string("13.5")))
        return await solve(["conda-forge"], specs, virtual_packages=machine)
    (builds,) = await Gateway().query(["conda-forge"], ["linux-64"], specs[1:], recursive=False)
    if not builds:
        sys.exit(f"conda-forge has no package that matches {specs[1]}")
    return [max(builds, key=lambda build: (build.build_number, str(build.build)))]


async def main(prefix: str, specs: list[str]) -> None:
    records = await choose(specs)
    megabytes = sum(record.size or 0 for record in records) // 2**20
    print(f"{len(records)} packages, {megabytes} MB to download at most", flush=True)
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    # The client's own threads can crash the interpreter while it shuts down.
    os._exit(0)
