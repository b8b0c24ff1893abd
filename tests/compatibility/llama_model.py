"""Downloads SmolLM2-135M-Instruct and writes it for llama.cpp: llama_model.py QUANTISATION [cut] prints the file's path.

llama.cpp's own converter would need PyTorch. A cut model is for benchmarks: it has 2 of the 30 like layers, and about
the same share of the vocabulary, so that the output layer keeps its share of the work. It has no tokenizer.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy the type of the weights)
import numpy
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CUT = {"num_hidden_layers": 2, "vocab_size": 3328}


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_vocabulary(writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def add_weights(writer, source, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in load_file(source / "model.safetensors").items():
        target = names.get_name(name, try_suffixes=[".weight"])
        if target is None:
            assert int(name.split(".")[2]) >= config["num_hidden_layers"], f"llama.cpp has no name for {name}"
            continue
        if "embed_tokens" in name:
            weights = weights[: config["vocab_size"]]
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head, where the original pairs its two halves.
            weights = weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        precision = numpy.float32 if weights.ndim == 1 else numpy.float16
        writer.add_tensor(target, weights.astype(precision))


def convert(path, cut):
    source = Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_text()) | (CUT if cut else {})
    writer = gguf.GGUFWriter(path, "llama")
    add_shape(writer, config)
    if cut:
        writer.add_tokenizer_model("none")
        writer.add_vocab_size(config["vocab_size"])
    else:
        add_vocabulary(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file(quantisation, cut=False):
    path = Path(os.environ["JOB_DATA"]) / f"SmolLM2-135M-{quantisation}{'-cut' if cut else ''}.gguf"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")
        if quantisation == "F16":
            convert(unfinished, cut)
        else:
            command = ["llama-quantize", model_file("F16", cut), unfinished, quantisation]
            outcome = subprocess.run(command, capture_output=True, text=True, check=False)
            assert outcome.returncode == 0, outcome.stderr
        unfinished.rename(path)
    return path


if __name__ == "__main__":
    print(model_file(sys.argv[1], "cut" in sys.argv[2:]))
