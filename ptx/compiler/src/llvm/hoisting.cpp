// Keeps LLVM 22's StructurizeCFG from hoisting an instruction out of anything but a plain if-else.
//
// It hoists those that cost nothing and feed a phi, and then rewrites the phi as if there were two ways to it. With
// more, some lanes get poison or another way's value (llvm-project pull request 183792). No option turns that off, and
// the shape may arise inside the code generator. So the linker sends the question of cost here: see build.rs.

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

using Cost = InstructionCost(const TargetTransformInfo *, const User *, ArrayRef<const Value *>,
                             TargetTransformInfo::TargetCostKind);
Cost true_cost asm("__real_" COST_SYMBOL), reported_cost asm("__wrap_" COST_SYMBOL);

static bool is_unsafe_to_hoist(const User *user) {
    auto *instruction = dyn_cast<Instruction>(user);
    const BasicBlock *block = instruction ? instruction->getParent() : nullptr;
    const BasicBlock *join = block ? block->getSingleSuccessor() : nullptr;
    if (!join || none_of(join->phis(), [&](auto &phi) { return is_contained(phi.incoming_values(), user); }))
        return false;
    const BasicBlock *fork = block->getSinglePredecessor();
    const auto is_arm = [&](const BasicBlock *arm) {
        return arm->getSinglePredecessor() == fork && arm->getSingleSuccessor();
    };
    return !fork || !join->hasNPredecessors(2) || !all_of(predecessors(join), is_arm);
}

InstructionCost reported_cost(const TargetTransformInfo *target, const User *user, ArrayRef<const Value *> operands,
                              TargetTransformInfo::TargetCostKind kind) {
    const InstructionCost cost = true_cost(target, user, operands, kind);
    return kind == TargetTransformInfo::TCK_Latency && cost == 0 && is_unsafe_to_hoist(user) ? 1 : cost;
}
