"""PyPI's PyTorch holds no PTX, so all that it can do is say so, and name the build that works."""

import subprocess
import sys

from nvidia_exports import assert_that_all_resolve

assert_that_all_resolve("libcublas.so.13", "libcublasLt.so.13", "libcufft.so.12")
command = [sys.executable, "-c", "import torch; print(torch.ones(4, device='cuda').sum())"]
outcome = subprocess.run(command, capture_output=True, text=True, check=False)
messages = [line for line in outcome.stderr.splitlines() if line.startswith("carmine")]
print(*messages, sep="\n")
assert outcome.returncode == 1 and len(messages) == 1, outcome.stderr
assert all(part in messages[0] for part in ["libtorch_cuda.so", "no PTX", "conda-forge", "pytorch-gpu"])
