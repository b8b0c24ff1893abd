"""Compiles each pair ahead of time, with no GPU: prepare.py FOLDER TARGET...

A target is `sm_86` or an AMD GPU. FOLDER/PAIR gets the pair's arrays, and for each target its code and a description
of its launch, which `launch.py` reads. Triton keeps what it compiled, by content, in FOLDER/cache.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy
import triton
from ml_dtypes import bfloat16
from numpy import float16, float32, int8
from problems import Output, attention, gemm, gemm_int4_weights, gemm_int8_weights, grouped_gemm
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend


@dataclass
class Pair:
    name: str
    warps: int
    stages: int
    problem: Callable


def pair(name, warps, stages, problem, *arguments, **options):
    return Pair(name, warps, stages, lambda random: problem(random, *arguments, **options))


PAIRS = [
    pair("gemm_f16_nn", 4, 3, gemm, float16, "nn", (128, 128, 32)),
    pair("gemm_f16_nt", 8, 2, gemm, float16, "nt", (128, 128, 64)),
    pair("gemm_f16_tn", 4, 4, gemm, float16, "tn", (64, 64, 32), size=(256, 512, 1024)),
    pair("gemm_f16_edges_silu", 4, 3, gemm, float16, "nt", (64, 128, 32), size=(250, 496, 1008), activation="silu"),
    pair("gemm_bf16_nt_relu", 4, 3, gemm, bfloat16, "nt", (128, 64, 64), size=(256, 512, 1024), activation="relu"),
    pair("gemm_bf16_nn", 8, 1, gemm, bfloat16, "nn", (128, 128, 32)),
    pair("gemm_int8_nt_scaled", 4, 3, gemm, int8, "nt", (128, 128, 64), scaled=True),
    pair("gemm_int8_nn", 4, 2, gemm, int8, "nn", (64, 64, 64), size=(256, 512, 1024)),
    pair("gemm_tf32_nn", 4, 3, gemm, float32, "nn", (64, 64, 32), size=(256, 256, 1024)),
    pair("gemm_tf32_nt", 8, 4, gemm, float32, "nt", (128, 64, 16), size=(256, 512, 512)),
    pair("grouped_bf16", 4, 3, grouped_gemm, bfloat16, (64, 64, 64)),
    pair("weights_int4", 4, 3, gemm_int4_weights, (32, 64, 64)),
    pair("weights_int8", 4, 4, gemm_int8_weights, (16, 64, 128)),
    pair("attention_f16", 4, 3, attention, "forward", float16, 64, (128, 64), causal=False),
    pair("attention_bf16_causal", 4, 2, attention, "forward", bfloat16, 128, (64, 32), causal=True, heads=1),
    pair("attention_backward_kv", 4, 2, attention, "kv", float16, 64, (32, 64), causal=True),
    pair("attention_backward_q", 8, 3, attention, "q", float16, 64, (128, 32), causal=False),
]

# The default of Triton's AMD back end, which has no asynchronous copies on these GPUs to fill more stages with.
MOST_AMD_STAGES = 2

ELEMENTS = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "int8": "i8", "int32": "i32"}


def gpu_target(name):
    if name.startswith("sm_"):
        return GPUTarget("cuda", int(name.removeprefix("sm_")), 32)
    return GPUTarget("hip", name, 64 if name.startswith("gfx9") else 32)


def specialise(kernel, arguments, backend):
    """As Triton's JIT would for these arguments: 1 and None become constants, and multiples of 16 are marked."""
    signature, constants, attributes = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name, value = parameter.name, arguments[parameter.name]
        value = value.expected if isinstance(value, Output) else value
        if isinstance(value, numpy.ndarray):
            signature[name] = "*" + ELEMENTS[value.dtype.name]
            # D is aligned. S is smaller than 2 GiB, for which the AMD back end uses buffer instructions.
            attributes[index,] = backend.parse_attr("DS")
        elif isinstance(value, float):
            signature[name] = "fp32"
        elif parameter.is_constexpr or value in (None, 1):
            signature[name], constants[name] = "constexpr", value
        else:
            signature[name] = "i32"
            attributes[index,] = backend.parse_attr("" if value % 16 else "D")
    return ASTSource(kernel, signature, constants, attributes)


def compile_for(target, pair, problem):
    backend = make_backend(target)
    stages = pair.stages if target.backend == "cuda" else min(pair.stages, MOST_AMD_STAGES)
    options = {"num_warps": pair.warps, "num_stages": stages}
    arguments = problem.arguments
    if arguments.get("PRECISION") not in backend.parse_options(options).allowed_dot_input_precisions:
        arguments = arguments | {"PRECISION": None}
    return triton.compile(specialise(problem.kernel, arguments, backend), target, options)


def save_argument(folder, name, value):
    if isinstance(value, Output):
        description = save_argument(folder, name, value.expected)
        return {"output": description["input"], "type": value.expected.dtype.name, "tolerance": value.tolerance}
    if isinstance(value, numpy.ndarray):
        (folder / f"{name}.bin").write_bytes(value.tobytes("A"))
        return {"input": f"{name}.bin"}
    return {"float" if isinstance(value, float) else "int": value}


def prepare(pair, folder, targets):
    folder.mkdir(parents=True, exist_ok=True)
    problem = pair.problem(numpy.random.default_rng(1))
    saved = {name: save_argument(folder, name, value) for name, value in problem.arguments.items()}
    for name in targets:
        target = gpu_target(name)
        compiled = compile_for(target, pair, problem)
        if target.backend == "cuda":
            code = folder / f"{name}.ptx"
            code.write_text(compiled.asm["ptx"])
        else:
            code = folder / f"{name}.hsaco"
            code.write_bytes(compiled.asm["hsaco"])
            code.with_suffix(".s").write_text(compiled.asm["amdgcn"])
        launch = {
            "code": code.name,
            "kernel": compiled.metadata.name,
            "grid": problem.grid,
            "threads": pair.warps * target.warp_size,
            "shared": compiled.metadata.shared,
            "arguments": [saved[name] for name, kind in compiled.src.signature.items() if kind != "constexpr"],
        }
        code.with_suffix(".json").write_text(json.dumps(launch))


if __name__ == "__main__":
    root, *targets = sys.argv[1:]
    os.environ |= {"TRITON_CACHE_DIR": f"{root}/cache", "TRITON_DEFAULT_FP_FUSION": "1"}
    for each in PAIRS:
        prepare(each, Path(root, each.name), targets)
        print(each.name, flush=True)
