// Gives llama.cpp a sentence over and over, and prints the last logits: llama_decode BACK_END MODEL TOKENS BATCH
// llama-bench does the same work, but does not show its results.

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <llama.h>

// "The people of the city go to work every day, and their children learn to read at school." in SmolLM2's vocabulary.
// On random tokens, the model magnifies differences in rounding more.
static const std::vector<llama_token> SENTENCE = {378, 701, 282, 260,  2240, 685, 288,  746, 897,  1194,
                                                  28,  284, 480, 1122, 835,  288, 1012, 418, 1125, 30};

static void require(bool holds, const char* failure) {
    if (holds) return;
    std::fprintf(stderr, "%s\n", failure);
    std::exit(1);
}

int main(int count, char** arguments) {
    require(count == 5, "expected a back end, a model, a number of tokens and the size of a batch");
    int length = std::atoi(arguments[3]), batch = std::atoi(arguments[4]);
    require(ggml_backend_load(arguments[1]), "cannot load the back end");
    require(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU), "the back end found no GPU");
    require(ggml_backend_load("libggml-cpu-haswell.so"), "cannot load the CPU's back end");

    llama_model* model = llama_model_load_from_file(arguments[2], llama_model_default_params());
    require(model, "cannot load the model");
    llama_context_params options = llama_context_default_params();
    options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    options.n_threads = options.n_threads_batch = 1;
    llama_context* context = llama_init_from_model(model, options);
    require(context, "cannot create a context");

    std::vector<llama_token> tokens;
    for (int place = 0; place < length; place++) tokens.push_back(SENTENCE[place % SENTENCE.size()]);
    for (int start = 0; start + batch <= length; start += batch)
        require(llama_decode(context, llama_batch_get_one(&tokens[start], batch)) == 0, "cannot decode");
    const float* logits = llama_get_logits_ith(context, -1);
    int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
    for (int token = 0; token < vocabulary; token++) std::printf("%.9g\n", logits[token]);
    llama_free(context);
    llama_model_free(model);
}
