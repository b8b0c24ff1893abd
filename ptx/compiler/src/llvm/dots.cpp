// Keeps LLVM's AMDGPU code generator from fusing products of widened halves into `v_dot2_f32_f16`, which flushes a
// subnormal sum. Such a product is exact, so it needs no fusing to give the same result.

#include "llvm-c/Core.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

bool is_widened_half(Value *value) {
    if (auto *widening = dyn_cast<FPExtInst>(value))
        return widening->getSrcTy()->getScalarType()->isHalfTy();
    const bool passes_on =
        isa<UnaryOperator, BitCastInst, FreezeInst, ExtractElementInst, InsertElementInst, ShuffleVectorInst>(value);
    return passes_on && any_of(cast<User>(value)->operands(), is_widened_half);
}

} // namespace

extern "C" void carmine_prevent_dots(LLVMModuleRef module) {
    for (Function &function : *unwrap(module))
        for (Instruction &at : instructions(function))
            if (at.getOpcode() == Instruction::FMul && all_of(at.operands(), is_widened_half))
                at.setHasAllowContract(false);
}
