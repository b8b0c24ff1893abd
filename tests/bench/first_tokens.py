"""Generates two tokens with SmolLM2-135M: first_tokens.py llama|transformers

Only a few of its like layers are on the GPU. The rest would launch the same kernels, and only keep the emulator busy.
"""

import subprocess
import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "One, two, three, four, five, six, seven, eight"


def llama():
    converter = Path(__file__).parents[1] / "compatibility/llama_model.py"
    model = subprocess.check_output([sys.executable, converter, "Q4_K_M"], text=True).strip()
    options = "-n 2 --temp 0 -c 512 -t 1 -fa on -no-cnv --no-warmup -ngl 4"
    subprocess.run(["llama-completion", "-m", model, "-p", PROMPT, *options.split()], check=True)


def transformers():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float16", num_hidden_layers=2).cuda()
    prompt = AutoTokenizer.from_pretrained(MODEL)(PROMPT, return_tensors="pt").to("cuda")
    print(model.generate(**prompt, max_new_tokens=2, do_sample=False))


{"llama": llama, "transformers": transformers}[sys.argv[1]]()
