"""bitsandbytes against the CPU: bitsandbytes_job.py layers|optimiser"""

import sys

import bitsandbytes
import torch
from bitsandbytes.functional import dequantize_4bit, quantize_4bit
from torch import nn

torch.set_num_threads(1)
torch.manual_seed(1)


def assert_near(found, expected, limit):
    error = ((found.float() - expected.float()).norm() / expected.float().norm()).item()
    print(f"relative error {error:.2g}")
    assert error < limit


def through_8_bits(rows):
    step = rows.abs().amax(dim=1, keepdim=True) / 127
    return (rows / step).round() * step


@torch.no_grad()
def layers():
    exact = nn.Linear(256, 64).half()
    weights, bias = exact.weight.float(), exact.bias.float()

    def on_gpu(layer):
        layer.load_state_dict(exact.state_dict())
        return layer.cuda()

    eight = on_gpu(bitsandbytes.nn.Linear8bitLt(256, 64, has_fp16_weights=False, threshold=6.0))
    four = on_gpu(bitsandbytes.nn.Linear4bit(256, 64, quant_type="nf4", compute_dtype=torch.float16))
    through_4_bits = dequantize_4bit(*quantize_4bit(weights, quant_type="nf4"))
    # One row has kernels of its own.
    for inputs in [torch.randn(1, 256).half(), torch.randn(32, 256).half()]:
        # The 8-bit layer multiplies a column with an outlier apart, and does not round it.
        inputs[0, 5] = 8
        is_outlier = torch.arange(256) == 5
        rounded = torch.where(is_outlier, inputs, through_8_bits(inputs.float() * ~is_outlier))
        assert_near(eight(inputs.cuda()).cpu(), nn.functional.linear(rounded, through_8_bits(weights), bias), 2e-3)
        assert_near(four(inputs.cuda()).cpu(), nn.functional.linear(inputs.float(), through_4_bits, bias), 2e-3)


def optimiser():
    # A smaller tensor would keep its state in 32 bits.
    start, gradients = torch.randn(64, 128), torch.randn(3, 64, 128)

    def change(device):
        weights = nn.Parameter(start.to(device, copy=True))
        adam = bitsandbytes.optim.Adam8bit([weights])
        for gradient in gradients:
            weights.grad = gradient.to(device)
            adam.step()
        assert adam.state[weights]["state1"].dtype == torch.uint8
        return weights.detach().cpu() - start

    assert_near(change("cuda"), change("cpu"), 1e-2)


{"layers": layers, "optimiser": optimiser}[sys.argv[1]]()
