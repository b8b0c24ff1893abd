"""transformers' `generate` with the first two layers of SmolLM2-135M, against the CPU."""

import torch
from torch.testing import assert_close
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

torch.set_num_threads(1)
prompt = AutoTokenizer.from_pretrained(MODEL)("One, two, three, four, five", return_tensors="pt")


def generate(device, precision):
    # The other layers would launch the same kernels.
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=precision, num_hidden_layers=2).to(device)
    options = {"max_new_tokens": 3, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**prompt.to(device), **options)
    return output.sequences.cpu(), torch.stack(output.logits).cpu()


(tokens, logits), (expected_tokens, expected_logits) = generate("cuda", torch.float16), generate("cpu", torch.float32)
print(tokens, (logits - expected_logits).abs().max(), expected_logits.std())
assert_close(tokens, expected_tokens)
assert_close(logits, expected_logits, rtol=0, atol=0.02 * expected_logits.std().item())
