"""faster-whisper with the first layers of Whisper tiny's encoder and decoder, against its own CPU path.

The model is written here because CTranslate2's converter would need PyTorch. The other layers would launch the same
kernels, and no words come of so few.
"""

import json
import shutil
from pathlib import Path

import numpy
from ctranslate2.specs import WhisperSpec
from faster_whisper import WhisperModel
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

HEADS = 6
SAMPLE_RATE = 16_000

source = Path(snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"]))
weights = load_file(source / "model.safetensors")


def gather(*names):
    """The weights and the biases of layers that CTranslate2 joins. A key's projection has no bias."""
    matrices = [weights[f"model.{name}.weight"] for name in names]
    biases = [weights.get(f"model.{name}.bias", numpy.zeros(len(matrices[0]), numpy.float32)) for name in names]
    return numpy.concatenate(matrices), numpy.concatenate(biases)


def fill_attention(attention, name, groups):
    attention.layer_norm.gamma, attention.layer_norm.beta = gather(f"{name}_layer_norm")
    for linear, group in zip(attention.linear, [*groups, ["out"]], strict=True):
        linear.weight, linear.bias = gather(*(f"{name}.{part}_proj" for part in group))


def fill_stack(stack, name):
    stack.position_encodings.encodings = weights[f"model.{name}.embed_positions.weight"]
    stack.layer_norm.gamma, stack.layer_norm.beta = gather(f"{name}.layer_norm")
    fill_attention(stack.layer[0].self_attention, f"{name}.layers.0.self_attn", ["qkv"])
    ffn = stack.layer[0].ffn
    ffn.layer_norm.gamma, ffn.layer_norm.beta = gather(f"{name}.layers.0.final_layer_norm")
    ffn.linear_0.weight, ffn.linear_0.bias = gather(f"{name}.layers.0.fc1")
    ffn.linear_1.weight, ffn.linear_1.bias = gather(f"{name}.layers.0.fc2")


def write_model(folder):
    spec = WhisperSpec(1, HEADS, 1, HEADS)
    encoder, decoder = spec.encoder, spec.decoder
    fill_stack(encoder, "encoder")
    fill_stack(decoder, "decoder")
    encoder.conv1.weight, encoder.conv1.bias = gather("encoder.conv1")
    encoder.conv2.weight, encoder.conv2.bias = gather("encoder.conv2")
    fill_attention(decoder.layer[0].attention, "decoder.layers.0.encoder_attn", ["q", "kv"])
    decoder.embeddings.weight = decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]

    tokenizer = Tokenizer.from_file(shutil.copy(source / "tokenizer.json", folder))
    spec.register_vocabulary([tokenizer.id_to_token(number) for number in range(len(decoder.embeddings.weight))])
    generation = json.loads((source / "generation_config.json").read_text())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    # As the published models are.
    spec.optimize(quantization="float16")
    spec.save(folder)


def transcribe(device, precision):
    seconds = numpy.arange(2 * SAMPLE_RATE, dtype=numpy.float32) / SAMPLE_RATE
    rising_tone = numpy.sin(2000 * seconds**2) / 4
    model = WhisperModel(".", device=device, compute_type=precision, cpu_threads=1)
    options = {"language": "en", "temperature": 0, "max_new_tokens": 3, "without_timestamps": True}
    (segment,), _ = model.transcribe(rising_tone, **options)
    print(segment)
    return segment


write_model(".")
found, expected = transcribe("cuda", "float16"), transcribe("cpu", "float32")
assert found.tokens == expected.tokens and abs(found.avg_logprob - expected.avg_logprob) < 0.02
