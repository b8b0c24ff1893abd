// What LLVM's C interface lacks. The declarations are in mod.rs and node.rs.

#include "lld/Common/Driver.h"
#include "llvm-c/Core.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instruction.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;

constexpr StringLiteral NO_UNROLLING = "llvm.loop.unroll.disable";

// Returns null unless an intrinsic of this name can have this type.
extern "C" LLVMValueRef carmine_declare_intrinsic(LLVMModuleRef module, const char *name, size_t length,
                                                  LLVMTypeRef type) {
    Intrinsic::ID id = Intrinsic::lookupIntrinsicID(StringRef(name, length));
    SmallVector<Type *> overloads;
    if (id == Intrinsic::not_intrinsic || !Intrinsic::getIntrinsicSignature(id, unwrap<FunctionType>(type), overloads))
        return nullptr;
    return wrap(Intrinsic::getOrInsertDeclaration(unwrap(module), id, overloads));
}

// A loop's metadata must refer to itself, which the C interface cannot make distinct.
extern "C" void carmine_forbid_unrolling(LLVMValueRef back_edge, bool and_hoisting) {
    auto *branch = unwrap<Instruction>(back_edge);
    LLVMContext &context = branch->getContext();
    SmallVector<Metadata *> rules{nullptr, MDNode::get(context, MDString::get(context, NO_UNROLLING))};
    if (and_hoisting)
        rules.push_back(MDNode::get(context, MDString::get(context, "llvm.licm.disable")));
    MDNode *loop = MDNode::getDistinct(context, rules);
    loop->replaceOperandWith(0, loop);
    branch->setMetadata(LLVMContext::MD_loop, loop);
}

extern "C" bool carmine_forbids_unrolling(LLVMValueRef back_edge) {
    MDNode *loop = unwrap<Instruction>(back_edge)->getMetadata(LLVMContext::MD_loop);
    return loop && findOptionMDForLoopID(loop, NO_UNROLLING);
}

extern "C" bool carmine_can_speculate(LLVMValueRef value) {
    auto *instruction = unwrap<Instruction>(value);
    auto *call = dyn_cast<CallBase>(instruction);
    return !instruction->mayReadOrWriteMemory() && !(call && call->isConvergent()) &&
           isSafeToSpeculativelyExecute(instruction);
}

// -1 if it is not known.
extern "C" int carmine_constant_byte(LLVMValueRef value, unsigned at, LLVMModuleRef module) {
    auto *whole = dyn_cast<Constant>(unwrap(value));
    Type *type = Type::getInt8Ty(unwrap(module)->getContext());
    Constant *byte = whole ? ConstantFoldLoadFromConst(whole, type, APInt(64, at), unwrap(module)->getDataLayout()) : nullptr;
    return isa_and_nonnull<ConstantInt>(byte) ? cast<ConstantInt>(byte)->getZExtValue() : -1;
}

// 0 for an allocation whose size or number is not fixed.
extern "C" uint64_t carmine_allocated_bytes(LLVMValueRef value) {
    auto *allocation = unwrap<AllocaInst>(value);
    return allocation->isStaticAlloca() ? allocation->getAllocationSize(allocation->getDataLayout())->getFixedValue() : 0;
}

extern "C" void carmine_rename_predecessor(LLVMBasicBlockRef block, LLVMBasicBlockRef old, LLVMBasicBlockRef fresh) {
    unwrap(block)->replacePhiUsesWith(unwrap(old), unwrap(fresh));
}

// Whether some loop can be entered in several places.
extern "C" bool carmine_is_irreducible(LLVMModuleRef module) {
    return any_of(*unwrap(module), [](Function &function) {
        if (function.isDeclaration())
            return false;
        DominatorTree dominators(function);
        LoopInfo loops(dominators);
        ReversePostOrderTraversal<const Function *> order(&function);
        return containsIrreducibleCFG<const BasicBlock *>(order, loops);
    });
}

extern "C" bool carmine_keeps_pinned_loops(LLVMModuleRef module, const char *mark, size_t length) {
    auto is_pinned = [&](const BasicBlock *block) {
        return any_of(*block, [&](const Instruction &instruction) {
            auto *call = dyn_cast<CallBase>(&instruction);
            return call && call->hasFnAttr(StringRef(mark, length));
        });
    };
    return all_of(*unwrap(module), [&](Function &function) {
        if (function.isDeclaration())
            return true;
        DominatorTree dominators(function);
        LoopInfo loops(dominators);
        return all_of(loops.getLoopsInPreorder(), [&](const Loop *loop) {
            SmallVector<BasicBlock *> latches;
            loop->getLoopLatches(latches);
            auto is_own_head = [&](const BasicBlock *block) {
                auto precedes = [&](const BasicBlock *latch) { return dominators.dominates(block, latch); };
                return loops.getLoopFor(block) == loop && all_of(latches, precedes) && is_pinned(block);
            };
            return any_of(loop->blocks(), is_own_head) || none_of(loop->blocks(), is_pinned);
        });
    });
}

// Links an object into a code object on standard output, and hands over what the linker has to say.
extern "C" bool carmine_link(const char *object_path, void *receiver, void (*receive)(void *, const char *, size_t)) {
    const char *arguments[] = {"ld.lld", "-shared", "--no-undefined", "--threads=1", object_path, "-o", "-"};
    std::string complaint;
    raw_string_ostream stream(complaint);
    lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
    outs().flush();
    receive(receiver, complaint.data(), complaint.size());
    return result.retCode == 0 && result.canRunAgain;
}

// 0 for a diagnostic about anything but a frame.
extern "C" uint32_t carmine_frame_bytes(LLVMDiagnosticInfoRef diagnostic) {
    auto *frame = dyn_cast<DiagnosticInfoStackSize>(unwrap(diagnostic));
    return frame ? frame->getStackSize() : 0;
}

static msgpack::MapDocNode &first_kernel(msgpack::Document &document) {
    return document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)[0].getMap(true);
}

// Dropping the flag makes room for a longer number. Readers stop at the document's end.
extern "C" bool carmine_fix_scratch(char *metadata, size_t length, uint32_t bytes) {
    msgpack::Document document;
    if (!document.readFromBlob(StringRef(metadata, length), false))
        return false;
    first_kernel(document).erase(document.getNode(".uses_dynamic_stack"));
    first_kernel(document)[".private_segment_fixed_size"] = bytes;
    std::string blob;
    document.writeToBlob(blob);
    if (blob.size() > length)
        return false;
    std::fill(std::copy(blob.begin(), blob.end(), metadata), metadata + length, 0);
    return true;
}

// A number or flag from the first kernel in a code object's metadata, or -1.
extern "C" int64_t carmine_kernel_property(const char *metadata, size_t length, const char *key, size_t key_length) {
    msgpack::Document document;
    if (!document.readFromBlob(StringRef(metadata, length), false))
        return -1;
    msgpack::DocNode &value = first_kernel(document)[StringRef(key, key_length)];
    switch (value.getKind()) {
    case msgpack::Type::UInt:
        return value.getUInt();
    case msgpack::Type::Boolean:
        return value.getBool();
    default:
        return -1;
    }
}
