// LLVM's analyses of a function, which its C interface lacks. The declarations are in facts.rs.

#include "llvm-c/Core.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/CycleAnalysis.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

// Each analysis runs when it is first asked for.
struct Facts {
    Function &function;
    FunctionAnalysisManager analyses;

    template <typename... Analysis> void offer() {
        (analyses.registerPass([] { return Analysis(); }), ...);
    }

    template <typename Analysis> typename Analysis::Result &get() { return analyses.getResult<Analysis>(function); }
};

extern "C" Facts *carmine_facts(LLVMValueRef function, TargetMachine *machine) {
    auto *facts = new Facts{*unwrap<Function>(function), {}};
    facts->analyses.registerPass([&] { return machine->getTargetIRAnalysis(); });
    facts->offer<PassInstrumentationAnalysis, TargetLibraryAnalysis, AssumptionAnalysis, DominatorTreeAnalysis,
                 LoopAnalysis, CycleAnalysis, ScalarEvolutionAnalysis, LazyValueAnalysis, UniformityInfoAnalysis>();
    return facts;
}

extern "C" void carmine_drop_facts(Facts *facts) { delete facts; }

extern "C" bool carmine_is_divergent(Facts *facts, LLVMValueRef value) {
    return facts->get<UniformityInfoAnalysis>().isDivergent(unwrap(value));
}

// How many loops hold both instructions.
extern "C" unsigned carmine_common_loops(Facts *facts, LLVMValueRef first, LLVMValueRef second) {
    Loop *loop = facts->get<LoopAnalysis>().getLoopFor(unwrap<Instruction>(first)->getParent());
    while (loop && !loop->contains(unwrap<Instruction>(second)))
        loop = loop->getParentLoop();
    return loop ? loop->getLoopDepth() : 0;
}

// The signed bounds of an integer of at most 64 bits, where the instruction `at` runs or, if that is null, anywhere.
extern "C" void carmine_bounds(Facts *facts, LLVMValueRef value, LLVMValueRef at, int64_t bounds[2]) {
    ScalarEvolution &evolution = facts->get<ScalarEvolutionAnalysis>();
    ConstantRange range = evolution.getSignedRange(evolution.getSCEV(unwrap(value)));
    if (at) {
        auto there = facts->get<LazyValueAnalysis>().getConstantRange(unwrap(value), unwrap<Instruction>(at), false);
        range = range.intersectWith(there, ConstantRange::Signed);
    }
    if (range.isEmptySet())
        range = ConstantRange::getFull(range.getBitWidth());
    bounds[0] = range.getSignedMin().getSExtValue();
    bounds[1] = range.getSignedMax().getSExtValue();
}

extern "C" unsigned carmine_trailing_zeros(Facts *facts, LLVMValueRef value) {
    ScalarEvolution &evolution = facts->get<ScalarEvolutionAnalysis>();
    return evolution.getMinTrailingZeros(evolution.getSCEV(unwrap(value)));
}
