"""Holds Carmine's maths libraries against those of NVIDIA's that came with the running Python's packages."""

import ctypes
import subprocess
import sys
import sysconfig
from pathlib import Path


def assert_that_all_resolve(*sonames):
    """Opens each by its full path, and looks up every function that the file exports, with its version."""
    look_up = ctypes.CDLL(None).dlvsym
    look_up.argtypes, look_up.restype = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p], ctypes.c_void_p

    def resolves(library, name, version):
        return look_up(library._handle, name, version) if version else hasattr(library, name.decode())

    folders = [Path(sys.prefix) / "lib", *Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib")]
    for soname in sonames:
        path = next(folder / soname for folder in folders if (folder / soname).exists())
        lines = subprocess.check_output(["nm", "--dynamic", "--defined-only", path]).splitlines()
        symbols = [line.split()[2].partition(b"@@")[::2] for line in lines if line.split()[1] == b"T"]
        library = ctypes.CDLL(str(path))
        missing = [name for name, version in symbols if not resolves(library, name, version)]
        assert symbols and not missing, f"{soname} lacks {missing}"
        assert str(path.resolve()) not in Path("/proc/self/maps").read_text(), f"NVIDIA's {soname} was loaded"
        print(f"{soname}: all {len(symbols)} names resolve")
