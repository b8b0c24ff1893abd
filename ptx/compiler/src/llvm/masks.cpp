// Takes the place of the function with which LLVM 22 tells whether a divergent value must live in a scalar register.
//
// The masks of lanes that branches keep must. LLVM looks for them by following every use of every integer as wide as a
// wave, afresh each time, which on Radeon is quadratic in the size of a kernel. This finds them once, from the other
// end. The function is called through a table in its own object file, so build.rs has the linker prefer this
// definition.

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"

#include "codegen.h"

using namespace llvm;

using Masks = SmallPtrSet<const Value *, 16>;

static thread_local DenseMap<const Function *, Masks> known;

static const Value *mask_used_by(const Instruction &instruction) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    switch (call ? call->getIntrinsicID() : Intrinsic::not_intrinsic) {
    case Intrinsic::amdgcn_else:
    case Intrinsic::amdgcn_end_cf:
    case Intrinsic::amdgcn_loop:
        return call->getArgOperand(0);
    case Intrinsic::amdgcn_if_break:
        return call->getArgOperand(1);
    default:
        return nullptr;
    }
}

// A mask goes from the intrinsic that makes it to one that uses it through nothing but phis.
static Masks masks_in(const Function &function) {
    Masks masks;
    SmallVector<const Value *> pending;
    for (const Instruction &instruction : instructions(function))
        if (const Value *mask = mask_used_by(instruction))
            pending.push_back(mask);
    while (!pending.empty()) {
        const Value *mask = pending.pop_back_val();
        if (auto *phi = dyn_cast<PHINode>(mask); masks.insert(mask).second && phi)
            append_range(pending, phi->incoming_values());
    }
    return masks;
}

static bool has_scalar_output(const InlineAsm &assembly) {
    const auto is_scalar = [](StringRef code) {
        return code == "s" || code.starts_with("{s") || code.starts_with("{vcc");
    };
    return any_of(assembly.ParseConstraints(), [&](const InlineAsm::ConstraintInfo &constraint) {
        return constraint.Type == InlineAsm::isOutput && any_of(constraint.Codes, is_scalar);
    });
}

bool requires_uniform_register(const void *, const void *, const Value *value) asm(UNIFORM_REGISTER_SYMBOL);

bool requires_uniform_register(const void *, const void *, const Value *value) {
    if (auto *call = dyn_cast<CallInst>(value); call && call->isInlineAsm())
        return has_scalar_output(*cast<InlineAsm>(call->getCalledOperand()));
    auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction)
        return false;
    auto [place, is_new] = known.try_emplace(instruction->getFunction());
    if (is_new)
        place->second = masks_in(*instruction->getFunction());
    return place->second.contains(value);
}

void forget_masks() { known.clear(); }
