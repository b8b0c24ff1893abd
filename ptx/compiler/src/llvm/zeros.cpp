// Keeps LLVM 22's AMDGPU code generator from four shortcuts that lose the sign of a zero.
//
// This runs after the optimiser, which may have been the one to find the constants.

#include "llvm-c/Core.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace PatternMatch;

namespace {

// Passes an operand through empty assembly.
void hide(Instruction &user, unsigned operand) {
    Value *value = user.getOperand(operand);
    auto *type = FunctionType::get(value->getType(), {value->getType()}, false);
    CallInst *call = IRBuilder<>(&user).CreateCall(InlineAsm::get(type, "", "=v,0", false), {value});
    call->setDoesNotAccessMemory();
    user.setOperand(operand, call);
}

// `0 - x` would become a negated operand of the next instruction.
bool subtracts_from_zero(Instruction &at) {
    return match(&at, m_FSub(m_PosZeroFP(), m_Value())) && (at.getType()->isFloatTy() || at.getType()->isHalfTy());
}

// A constant -0 in the upper half of a pair would be taken for +0.
bool builds_pair(Instruction &at) {
    Type *type = at.getType();
    return isa<InsertElementInst>(at) && type->getScalarSizeInBits() == 16 && type->getPrimitiveSizeInBits() == 32;
}

bool ends_in_negative_zero(Value *value) {
    auto *last = dyn_cast<Constant>(value);
    if (last && last->getType()->isVectorTy())
        last = last->getAggregateElement(1u);
    return last && (match(last, m_NegZeroFP()) || match(last, m_SignMask()));
}

// A choice between a number and its bound would become a minimum or maximum, which orders zeros and may flush.
bool selects_bound(Instruction &at) {
    auto *select = dyn_cast<SelectInst>(&at);
    auto *test = select ? dyn_cast<FCmpInst>(select->getCondition()) : nullptr;
    if (!test || !isa<Constant>(test->getOperand(1)))
        return false;
    return select->getTrueValue() == test->getOperand(0) || select->getFalseValue() == test->getOperand(0);
}

// Whether the code generator can see that a value comes from arithmetic.
bool is_computed(Value *value) {
    if (isa<BinaryOperator>(value))
        return value->getType()->isFPOrFPVectorTy();
    if (match(value, m_CombineOr(m_Intrinsic<Intrinsic::fma>(), m_Intrinsic<Intrinsic::fmuladd>())))
        return true;
    const bool passes_on = isa<UnaryOperator, BitCastInst, ExtractElementInst, InsertElementInst, ShuffleVectorInst>(value) ||
                           match(value, m_CombineOr(m_FAbs(m_Value()), m_FCanonicalize(m_Value())));
    return passes_on && any_of(cast<User>(value)->operands(), is_computed);
}

// A product that is narrowed to f16 would become one mixed-precision instruction, which adds +0 and may round once.
bool narrows_arithmetic(Instruction &at) {
    return isa<FPTruncInst>(at) && at.getType()->getScalarType()->isHalfTy() &&
           at.getOperand(0)->getType()->getScalarType()->isFloatTy() && is_computed(at.getOperand(0));
}

// Naming the rounding costs nothing, where assembly would cost a wait state on gfx9. But from RDNA 3 on, LLVM 22
// gives it an encoding that cannot name half of the registers.
void narrow_alone(Instruction &at, bool names_rounding) {
    if (names_rounding) {
        LLVMContext &context = at.getContext();
        Value *value = at.getOperand(0), *mode = MetadataAsValue::get(context, MDString::get(context, "round.tonearest"));
        at.replaceAllUsesWith(
            IRBuilder<>(&at).CreateIntrinsic(Intrinsic::fptrunc_round, {at.getType(), value->getType()}, {value, mode}));
    } else {
        hide(at, 0);
    }
}

} // namespace

extern "C" void carmine_keep_zeros(LLVMModuleRef module, bool names_rounding) {
    for (Function &function : *unwrap(module))
        for (Instruction &at : instructions(function)) {
            if (narrows_arithmetic(at))
                narrow_alone(at, names_rounding);
            else if (subtracts_from_zero(at) || (builds_pair(at) && ends_in_negative_zero(at.getOperand(0))))
                hide(at, 0);
            else if (builds_pair(at) && ends_in_negative_zero(at.getOperand(1)))
                hide(at, 1);
            else if (selects_bound(at))
                at.setOperand(0, IRBuilder<>(&at).CreateFreeze(at.getOperand(0)));
        }
}
