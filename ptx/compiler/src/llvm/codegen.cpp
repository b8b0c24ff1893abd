// Runs LLVM's code generator without some of its passes, for most of which it has no option.

#include "llvm-c/Core.h"
#include "llvm-c/TargetMachine.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

#include "codegen.h"

using namespace llvm;

namespace {

struct Pipeline : legacy::PassManager {
    SmallVector<StringRef> omitted;

    void add(Pass *pass) override {
        const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
        const StringRef name = info ? info->getPassArgument() : "";
        if (is_contained(omitted, name))
            delete pass;
        else if (name == "si-fold-operands" || name == "si-optimize-exec-masking")
            for (Pass *each : {defer_kills(true), pass, defer_kills(false)})
                PassManager::add(each);
        else
            PassManager::add(pass);
    }
};

} // namespace

// `omitted` has the passes' names, between commas. Nothing is received if the target cannot write this kind of file.
extern "C" void carmine_generate(LLVMTargetMachineRef machine, LLVMModuleRef module, bool as_text, const char *omitted,
                                 size_t length, void *receiver, void (*receive)(void *, const char *, size_t)) {
    SmallString<0> bytes;
    raw_svector_ostream stream(bytes);
    Pipeline pipeline;
    StringRef(omitted, length).split(pipeline.omitted, ',', -1, false);
    const auto form = as_text ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    if (reinterpret_cast<TargetMachine *>(machine)->addPassesToEmitFile(pipeline, stream, nullptr, form))
        return;
    pipeline.run(*unwrap(module));
    forget_masks();
    forget_searches();
    receive(receiver, bytes.data(), bytes.size());
}
