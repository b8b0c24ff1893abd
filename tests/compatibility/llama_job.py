"""llama.cpp against its own CPU path, by eight greedy tokens: llama_job.py QUANTISATION short|long [off]

`off` turns flash attention off.
"""

import re
import subprocess
import sys

from llama_model import model_file

STORY = (
    "The great river rises in the cold mountains and flows slowly north through farms, forests and old towns before "
    "it reaches the sea. For hundreds of years, boats have carried grain, timber and wine along it, and the cities on "
    "its banks grew rich from the trade. Every spring the snow melts and the water rises, so the people built high "
    "stone walls to keep their homes dry. A child who lives there learns the days of the week early, and can say them "
    "all in order: Monday, Tuesday,"
)
# Past eight tokens, llama.cpp changes from its vector kernels to those with matrix instructions. A prompt must leave no
# near tie between tokens: the CPU's own logits move by 0.25 when flash attention is turned off.
PROMPTS = {"short": (5, "One, two, three"), "long": (101, STORY)}

quantisation, length, *switches = sys.argv[1:]
flash_attention = "off" if "off" in switches else "on"
tokens, prompt = PROMPTS[length]


def complete(options):
    options += f" -n 8 --temp 0 -c 512 -t 1 -fa {flash_attention} -no-cnv --no-warmup --no-display-prompt -lv 4"
    command = ["llama-completion", "-m", model_file(quantisation), "-p", prompt, *options.split()]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    print(outcome.stderr, outcome.stdout, flush=True)
    outcome.check_returncode()
    return outcome


on_gpu, on_cpu = complete("-ngl 99"), complete("-ngl 0 --device none")
assert "offloaded 31/31 layers" in on_gpu.stderr
assert re.search(rf"prompt eval time .* {tokens} tokens", on_gpu.stderr), f"the prompt is not {tokens} tokens long"
assert on_gpu.stdout == on_cpu.stdout, f"the GPU wrote {on_gpu.stdout!r}, and the CPU {on_cpu.stdout!r}"
