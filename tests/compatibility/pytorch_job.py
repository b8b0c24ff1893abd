"""PyTorch against its own CPU kernels: pytorch_job.py JOB [PRECISION], where JOB is one of JOBS below."""

import copy
import json
import os
import sys

import pytorch_cudnn
import pytorch_linalg
import pytorch_sparse
import torch
from nvidia_exports import assert_that_all_resolve
from torch import nn
from torch.testing import assert_close

assert torch.cuda.is_available()
torch.set_num_threads(1)
torch.manual_seed(1)


def agrees(function, *inputs, **tolerances):
    assert_close(function(*(each.cuda() for each in inputs)), function(*inputs), check_device=False, **tolerances)


def train(model, inputs, labels, device, low_precision=None):
    """Two steps of Adam. Gives the losses before and after each, the first gradients, and the change of weights."""
    model, inputs, labels = copy.deepcopy(model).to(device), inputs.to(device), labels.to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    weights_before = nn.utils.parameters_to_vector(model.parameters()).detach()
    losses, gradients = [], None
    for step in range(3):
        with torch.autocast(device, dtype=low_precision, enabled=low_precision is not None):
            logits = model(inputs)
            loss = nn.functional.cross_entropy(logits, labels)
        assert logits.dtype == (low_precision or torch.float32)
        losses.append(loss.item())
        if step < 2:
            optimiser.zero_grad()
            loss.backward()
            gradients = gradients or [weights.grad.cpu().clone() for weights in model.parameters()]
            optimiser.step()
    change = nn.utils.parameters_to_vector(model.parameters()).detach() - weights_before
    return torch.tensor(losses), gradients, change.cpu()


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def trains_alike(model, inputs, labels, low_precision=None):
    losses, gradients, change = train(model, inputs, labels, "cuda", low_precision)
    expected_losses, expected_gradients, expected_change = train(model, inputs, labels, "cpu", low_precision)
    errors = {
        "losses": relative_error(losses, expected_losses),
        "gradients": max(map(relative_error, gradients, expected_gradients)),
        "change": relative_error(change, expected_change),
    }
    print(f"losses {losses.tolist()}, and on the CPU {expected_losses.tolist()}; relative errors {errors}")
    # Adam's first steps go by a gradient's sign, so one that rounding takes across zero moves its weight the other way.
    limits = {None: (1e-5, 1e-4, 1e-2), torch.float16: (2e-3, 3e-2, 0.1), torch.bfloat16: (1e-2, 0.1, 0.2)}
    assert all(error < limit for error, limit in zip(errors.values(), limits[low_precision], strict=True))
    assert losses[2] < losses[0]


def operators():
    assert_that_all_resolve("libcublas.so.12", "libcublasLt.so.12", "libcufft.so.11")
    values = torch.rand(10_000)
    agrees(torch.sum, values)
    agrees(lambda x: x.view(100, 100).max(dim=0), values)
    agrees(lambda x: torch.sort(x, stable=True), values)
    agrees(lambda x: x.cumsum(0), values, rtol=1e-5, atol=0)
    normal = torch.randn(10_000, device="cuda").cpu()
    assert abs(normal.mean()) < 0.05 and abs(normal.std() - 1) < 0.05

    query_key_value = torch.randn(3, 1, 2, 64, 64)
    attention = nn.functional.scaled_dot_product_attention
    agrees(attention, *query_key_value, rtol=1e-4, atol=1e-5)
    agrees(attention, *query_key_value.half(), rtol=2e-3, atol=2e-3)

    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    trains_alike(network, torch.randn(32, 64), torch.randint(10, (32,)))


def linear_algebra():
    matrices, right = torch.randn(20, 6, 6) + 6 * torch.eye(6), torch.randn(20, 6, 2)
    agrees(torch.bmm, matrices, right)
    agrees(torch.dot, right.flatten(), right.flatten())
    agrees(lambda a, b: torch.linalg.solve_triangular(a.triu(), b, upper=True), matrices, right)
    agrees(torch.linalg.lu_factor, matrices)
    agrees(torch.fft.rfft2, matrices, rtol=1e-5, atol=1e-4)

    layer, inputs = nn.Linear(16, 8).cuda(), torch.zeros(4, 16, device="cuda")
    with torch.no_grad():
        layer(inputs)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            outputs = layer(inputs).relu() @ layer.weight
        inputs.copy_(values := torch.randn(4, 16))
        graph.replay()
        layer = copy.deepcopy(layer).cpu()
        assert_close(outputs.cpu(), layer(values).relu() @ layer.weight)


def compiled():
    """Inductor writes both as Triton kernels, whose products must run on matrix cores."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("inductor")
    from torch._inductor import config, utils
    from torch.nn.attention.flex_attention import flex_attention

    # Inductor leaves products to cuBLAS on a GPU as small as the emulated one, and would time a score of tilings.
    utils.is_big_gpu = lambda *_: True
    config.test_configs.max_mm_configs = 1
    options = {"max_autotune_gemm": True, "max_autotune_gemm_backends": "TRITON", "compile_threads": 1}

    def agrees_compiled(function, *inputs):
        found = torch.compile(function, options=options)(*(each.cuda() for each in inputs))
        expected = function(*(each.float() for each in inputs))
        assert_close(found, expected, check_device=False, check_dtype=False, rtol=2e-3, atol=2e-3)

    def causal(score, batch, head, query, key):
        return torch.where(query >= key, score, -torch.inf)

    inputs, weights, bias = torch.randn(128, 256).half(), torch.randn(192, 256).half() / 16, torch.randn(192).half()
    agrees_compiled(lambda *x: nn.functional.linear(*x).relu(), inputs, weights, bias)
    agrees_compiled(lambda *x: flex_attention(*x, score_mod=causal), *torch.randn(3, 1, 2, 256, 64).half())

    with open(os.environ["CARMINE_STATS"]) as stats:
        templates = [each for each in map(json.loads, stats) if each["kernel"].startswith("triton_tem_")]
    assert len(templates) >= 2, templates
    # RDNA 2 has no matrix cores.
    assert all(each["executed"]["matrix"] or each["target"].startswith("gfx103") for each in templates), templates


def out_of_memory():
    values = torch.ones(1000, device="cuda")
    try:
        torch.empty(torch.cuda.mem_get_info()[1] * 2, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError as error:
        # PyTorch has that from NVML.
        assert "this process has" in str(error), error
    else:
        raise AssertionError("the GPU gave twice its memory")
    assert values.sum() == 1000


class Convolution(nn.Conv2d):
    """With cuDNN, PyTorch rounds before it adds the bias. The CPU must too, or pooling picks other maxima there."""

    def forward(self, x):
        y = nn.functional.conv2d(x, self.weight, padding=self.padding)
        return y + self.bias.to(y.dtype)[:, None, None]


def classifier(low_precision=None):
    features = [Convolution(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    features += [Convolution(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*features, nn.Flatten(), nn.Linear(16 * 8 * 8, 64), nn.ReLU(), nn.Linear(64, 10))
    images, labels = torch.randn(8, 3, 32, 32), torch.randint(10, (8,))
    trains_alike(model, images, labels, low_precision and getattr(torch, low_precision))


JOBS = {"operators": operators, "linear-algebra": linear_algebra, "compiled": compiled, "classifier": classifier}
JOBS["linalg"] = pytorch_linalg.run
JOBS["out-of-memory"] = out_of_memory
JOBS["sparse"] = pytorch_sparse.run
JOBS |= pytorch_cudnn.JOBS
JOBS[sys.argv[1]](*sys.argv[2:])
