"""One denoising step of a small U-Net with random weights, against the CPU."""

import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch.testing import assert_close

torch.set_num_threads(1)
torch.manual_seed(1)
network = UNet2DModel(
    sample_size=16,
    layers_per_block=1,
    block_out_channels=(16, 32),
    down_block_types=("DownBlock2D", "AttnDownBlock2D"),
    up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    norm_num_groups=4,
).eval()
scheduler = DDIMScheduler()
scheduler.set_timesteps(10)


@torch.no_grad()
def step(image, time=500):
    noise = network.to(image.device)(image, time).sample
    return noise.cpu(), scheduler.step(noise, time, image).prev_sample.cpu()


image = torch.randn(1, 3, 16, 16)
# By default PyTorch lets a convolution cut its factors to TF32's 10 bits.
assert_close(step(image.cuda()), step(image), rtol=0, atol=5e-3)
