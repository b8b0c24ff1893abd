// Cuts short searches of LLVM 22's whose time grows with the square of a kernel's size, or worse. The linker sends
// their callers here: see build.rs.

#include "llvm/ADT/DenseSet.h"
#include "llvm/Analysis/IteratedDominanceFrontier.h"
#include "llvm/CodeGen/LiveInterval.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/IR/Dominators.h"

#include "codegen.h"

using namespace llvm;

// Before the allocator evicts a value that lives in one block, it asks whether any other register could hold that.
// With hundreds of registers that are all taken, it asks millions of times, and nearly always in vain. So once that
// has happened often, a refusal also answers the next questions about the same value.
using Reassign = bool(const void *, const LiveInterval &, MCRegister);
Reassign truly_reassigns asm("__real_" REASSIGN_SYMBOL), reassigns asm("__wrap_" REASSIGN_SYMBOL);

constexpr unsigned MANY_REFUSALS = 2000, REPEATS = 63;
static thread_local unsigned refusals;
static thread_local DenseMap<Register, unsigned> repeats_left;

bool reassigns(const void *advisor, const LiveInterval &value, MCRegister from) {
    unsigned &left = repeats_left[value.reg()];
    if (left > 0) {
        left--;
        return false;
    }
    const bool is_possible = truly_reassigns(advisor, value, from);
    if (!is_possible && ++refusals > MANY_REFUSALS)
        left = REPEATS;
    return is_possible;
}

void forget_searches() {
    refusals = 0;
    repeats_left.clear();
}

// Assembly that clobbers memory has LLVM compare that word with the name of each of some 9,000 registers.
using Named = std::pair<unsigned, const TargetRegisterClass *>;
using Lookup = Named(const void *, const TargetRegisterInfo *, StringRef, MVT);
Lookup truly_named asm("__real_" CONSTRAINT_SYMBOL), named asm("__wrap_" CONSTRAINT_SYMBOL);

Named named(const void *lowering, const TargetRegisterInfo *registers, StringRef constraint, MVT type) {
    return constraint == "{memory}" ? Named() : truly_named(lowering, registers, constraint, type);
}

// Some passes clear the flags that mark a register's last use after each use that they change, and do not read them.
// While one of those runs, a register with very many uses has them cleared the first time, and again at the end.
using Clear = void(const MachineRegisterInfo *, Register);
Clear truly_clear_kills asm("__real_" KILLS_SYMBOL), clear_kills asm("__wrap_" KILLS_SYMBOL);

constexpr unsigned MANY_USES = 256;
static thread_local std::optional<DenseSet<Register>> deferred;

void clear_kills(const MachineRegisterInfo *registers, Register target) {
    if (deferred && deferred->contains(target))
        return;
    truly_clear_kills(registers, target);
    if (deferred && hasNItemsOrMore(registers->use_operands(target), MANY_USES))
        deferred->insert(target);
}

namespace {

struct DeferKills : MachineFunctionPass {
    static inline char ID;
    bool starts;

    explicit DeferKills(bool starts) : MachineFunctionPass(ID), starts(starts) {}

    void getAnalysisUsage(AnalysisUsage &usage) const override {
        usage.setPreservesAll();
        MachineFunctionPass::getAnalysisUsage(usage);
    }

    bool runOnMachineFunction(MachineFunction &function) override {
        for (Register target : deferred.value_or(DenseSet<Register>()))
            truly_clear_kills(&function.getRegInfo(), target);
        deferred = starts ? std::optional(DenseSet<Register>()) : std::nullopt;
        return false;
    }
};

} // namespace

Pass *defer_kills(bool starts) { return new DeferKills(starts); }

// Where a variable needs phis, by Sreedhar and Gao's method. LLVM's own instance is a weak symbol, so this takes its
// place. That one numbers the whole tree of dominators, and walks all of it below each definition. But a definition
// reaches nothing through a block where the variable is dead.
template <> void IDFCalculatorBase<BasicBlock, false>::calculate(SmallVectorImpl<BasicBlock *> &frontier) {
    const auto is_live = [&](BasicBlock *block) { return !useLiveIn || LiveInBlocks->contains(block); };
    std::priority_queue<std::pair<unsigned, DomTreeNode *>> roots;
    SmallPtrSet<DomTreeNode *, 16> walked, found;
    for (BasicBlock *block : *DefBlocks)
        if (DomTreeNode *node = DT.getNode(block); node && walked.insert(node).second)
            roots.emplace(node->getLevel(), node);

    const size_t start = frontier.size();
    while (!roots.empty()) {
        const auto [level, root] = roots.top();
        roots.pop();
        for (SmallVector<DomTreeNode *> pending{root}; !pending.empty();) {
            DomTreeNode *node = pending.pop_back_val();
            for (BasicBlock *successor : ChildrenGetter.get(node->getBlock())) {
                DomTreeNode *join = DT.getNode(successor);
                if (join->getLevel() > level || !is_live(successor) || !found.insert(join).second)
                    continue;
                frontier.push_back(successor);
                if (walked.insert(join).second)
                    roots.emplace(join->getLevel(), join);
            }
            for (DomTreeNode *child : *node)
                if (is_live(child->getBlock()) && walked.insert(child).second)
                    pending.push_back(child);
        }
    }
    // The order so far depends on addresses.
    sort(drop_begin(frontier, start), [](BasicBlock *a, BasicBlock *b) { return a->getNumber() < b->getNumber(); });
}
