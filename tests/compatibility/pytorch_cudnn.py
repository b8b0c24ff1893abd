"""The jobs of pytorch_job.py that use cuDNN: models against the CPU, and cycles against two yardsticks."""

import copy
import json
import os

import miopen
import torch
from nvidia_exports import assert_that_all_resolve
from torch import nn
from torch.nn import functional
from torch.testing import assert_close


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(*normalized(inputs, outputs, 3, stride), nn.ReLU(), *normalized(outputs, outputs, 3))
        self.shortcut = nn.Sequential(*(normalized(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x):
        return (self.body(x) + self.shortcut(x)).relu()


def normalized(inputs, outputs, taps, stride=1):
    return [nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False), nn.BatchNorm2d(outputs)]


def resnet_18():
    layers = [*normalized(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in [(64, 64), (64, 128), (128, 256), (256, 512)]:
        layers += [Residual(inputs, outputs, outputs // inputs), Residual(outputs, outputs, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10))


def cycles(work):
    """Those of the kernels that it runs. Code is loaded by a kernel without a name, which does not count."""
    with open(os.environ["CARMINE_STATS"]) as stats:
        torch.cuda.synchronize()
        stats.read()
        work()
        torch.cuda.synchronize()
        return sum(each["cycles"] for each in map(json.loads, stats) if each["kernel"] != "(unnamed)")


def resnet():
    """A step of SGD matches the CPU's, and takes no more cycles than with cuDNN turned off."""
    assert_that_all_resolve("libcudnn.so.9")
    original, images, labels = resnet_18(), torch.randn(4, 3, 32, 32), torch.randint(10, (4,))

    def prepare(device):
        model, inputs, targets = copy.deepcopy(original).to(device), images.to(device), labels.to(device)
        optimiser = torch.optim.SGD(model.parameters(), lr=0.01)

        def step():
            functional.cross_entropy(model(inputs), targets).backward()
            optimiser.step()

        return model, step

    (model, step), (expected, step_on_cpu) = prepare("cuda"), prepare("cpu")
    with_cudnn = cycles(step)
    step_on_cpu()
    before, after = original.state_dict(), model.state_dict()
    errors = [(after[name].cpu() - value).norm() / (value - before[name]).norm()
              for name, value in expected.state_dict().items() if value.is_floating_point()]  # fmt: skip
    print(f"the largest relative error in the change of a weight or a running statistic is {max(errors):.1e}")
    assert all(error < 2e-3 for error in errors)

    with torch.backends.cudnn.flags(enabled=False):
        without = cycles(prepare("cuda")[1])
    print(f"{with_cudnn:,} cycles with cuDNN and {without:,} without: {with_cudnn / without:.2f}")
    assert with_cudnn <= without


def agrees_with_gradients(function, module, *inputs):
    """`function` takes the module and the inputs, and gives a list of tensors."""

    def run(device):
        own = copy.deepcopy(module).to(device)
        leaves = [each.detach().to(device).requires_grad_() for each in inputs]
        results = function(own, *leaves)
        loss = sum(each.sin().sum() for each in results)
        return results, torch.autograd.grad(loss, [*leaves, *own.parameters()])

    assert_close(run("cuda"), run("cpu"), check_device=False, rtol=1e-4, atol=1e-4)


def recurrent():
    def padded(network, x):
        y, states = network(x)
        return [y, *(states if isinstance(states, tuple) else [states])]

    def packed(network, x):
        y, *states = padded(network, nn.utils.rnn.pack_padded_sequence(x, [3, 6, 1, 4], enforce_sorted=False))
        return [y.data, *states]

    x = torch.randn(6, 4, 20)
    agrees_with_gradients(padded, nn.LSTM(20, 32, 2, batch_first=True), x)
    agrees_with_gradients(packed, nn.LSTM(20, 32, 2, bidirectional=True, proj_size=12), x)
    agrees_with_gradients(padded, nn.GRU(20, 32, 2, bias=False), x)
    agrees_with_gradients(packed, nn.GRU(20, 32, 2, bidirectional=True), x)


def ctc_and_sampling():
    """PyTorch gives the loss to cuDNN if the labels are 32-bit and in one row, on either side."""
    labels, lengths, steps = torch.randint(1, 9, (13,)).int(), torch.tensor([5, 2, 6]).int(), torch.full((3,), 20).int()

    def losses(_, scores):
        beside_scores = [each.to(scores.device) for each in (labels, steps, lengths)]
        lists = [(labels, steps.tolist(), lengths.tolist()), beside_scores]
        return [functional.ctc_loss(scores.log_softmax(2), *each, reduction="none") for each in lists]

    def sampled(_, images, grid):
        return [functional.grid_sample(images, grid, align_corners=True)]

    agrees_with_gradients(losses, nn.Identity(), torch.randn(20, 3, 9))
    agrees_with_gradients(sampled, nn.Identity(), torch.randn(2, 3, 5, 6), torch.randn(2, 4, 7, 2))


# The sizes of the images and of the filter, and the stride. The padding keeps the images' size.
CONVOLUTIONS = [
    ((1, 64, 14, 14), (64, 64, 3, 3), 1),
    ((4, 32, 28, 28), (32, 32, 3, 3), 1),
    ((8, 64, 7, 7), (64, 64, 3, 3), 1),
    ((4, 32, 28, 28), (64, 32, 3, 3), 2),
    ((2, 3, 64, 64), (64, 3, 7, 7), 2),
    ((4, 128, 14, 14), (64, 128, 1, 1), 1),
    ((8, 128, 7, 7), (128, 128, 1, 1), 1),
    ((4, 64, 14, 14), (128, 64, 1, 1), 2),
    ((2, 32, 14, 14), (32, 2, 3, 3), 1),
]


def ratios_to_miopen(sizes, filter_sizes, stride, dtype):
    x, w = torch.randn(sizes, dtype=dtype), torch.randn(filter_sizes, dtype=dtype)
    strides, padding, ones, groups = [stride] * 2, [w.shape[2] // 2] * 2, [1, 1], x.shape[1] // w.shape[1]
    y = functional.conv2d(x, w, None, strides, padding, ones, groups)
    x, w, y = x.cuda(), w.cuda(), y.cuda()

    def gradient(*wanted):
        torch.ops.aten.convolution_backward(y, x, w, None, strides, padding, ones, False, [0, 0], groups, wanted)

    ours = [lambda: torch.cudnn_convolution(x, w, padding, strides, ones, groups, False, False, True)]
    ours += [lambda: gradient(True, False, False), lambda: gradient(False, True, False)]
    found = [cycles(work) for work in ours]
    its = [min(map(cycles, miopen.solutions(direction, x, w, y, stride))) for direction in miopen.DIRECTIONS]
    return [own / least for own, least in zip(found, its, strict=True)]


def convolution_cycles():
    """Each direction takes at most 1.10 times the cycles of the best solution that MIOpen offers."""
    worst = 0
    for dtype in torch.float32, torch.float16:
        for convolution in CONVOLUTIONS:
            ratios = ratios_to_miopen(*convolution, dtype)
            print(dtype, *convolution, *(f"{ratio:.2f}" for ratio in ratios), flush=True)
            worst = max(worst, *ratios)
    assert worst <= 1.10


JOBS = {
    "resnet": resnet,
    "recurrent": recurrent,
    "ctc-and-sampling": ctc_and_sampling,
    "convolution-cycles": convolution_cycles,
}
