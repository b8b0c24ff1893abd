//! Which of LLVM's passes run, and in what order.
//!
//! LLVM's own pipelines are for what a front end emits. PTX has mostly been through one, so what is left is to put its
//! registers into SSA form, to fold our lowering into it, and to choose again what depends on the machine. Instructions
//! are combined four times where `-O3` does it eight times, and nothing looks for the C library or vectorises loops.

use crate::llvm::Backend;

/// Does little more than put values into registers.
pub const LEAST: &str = "function(sroa),globaldce,amdgpu-attributor";

pub const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// Packs neighbouring operations into those that take pairs.
pub const VECTORIZE: &str = "slp-vectorizer,vector-combine";

const TIDY: &str = "simplifycfg<switch-range-to-icmp>";
const MERGE: &str = "switch-range-to-icmp;switch-to-arithmetic;hoist-common-insts;sink-common-insts";

/// `has_calls` is whether the module defines any function besides the kernel.
pub fn full(backend: &Backend, has_calls: bool, vectorizes: bool) -> String {
    if !backend.is_amds() {
        return "default<O3>".into();
    }
    // The inliner judges a function by its size once that has been tidied. A loop may take the place of a recursion.
    let (before, after) = match has_calls {
        true => (format!("globalopt,function({COMBINE},{TIDY},tailcallelim),always-inline,"), "deadargelim,"),
        false => Default::default(),
    };
    format!(
        "function(lower-expect,simplifycfg,sroa,early-cse),ipsccp,{before}\
         cgscc(inline,function-attrs,argpromotion,function({})),{after}function({}),amdgpu-attributor,globaldce",
        simplify(),
        finish(vectorizes)
    )
}

/// For each function, once its callees have been inlined.
fn simplify() -> String {
    [
        "infer-address-spaces,amdgpu-promote-alloca-to-vector,sroa",
        &format!("{COMBINE},{TIDY},early-cse<memssa>"),
        &format!("speculative-execution,jump-threading,correlated-propagation,{TIDY}"),
        &format!(
            "{COMBINE},aggressive-instcombine,amdgpu-uniform-intrinsic-combine,reassociate,constraint-elimination"
        ),
        "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,\
         simple-loop-unswitch<nontrivial>)",
        &format!("{TIDY},loop(indvars,loop-deletion,loop-unroll-full)"),
        &format!("sroa,vector-combine,mldst-motion,gvn,bdce,{COMBINE}"),
        "jump-threading,correlated-propagation,adce,dse",
        &format!("loop-mssa(licm),infer-address-spaces,simplifycfg<{MERGE}>"),
    ]
    .join(",")
}

/// What would hinder inlining.
fn finish(vectorizes: bool) -> String {
    [
        "lower-constant-intrinsics",
        &format!("simplifycfg<{MERGE};forward-switch-cond;switch-to-lookup;no-keep-loops>"),
        if vectorizes { VECTORIZE } else { "vector-combine" },
        &format!("loop-unroll<O3>,sroa<preserve-cfg>,infer-alignment,{COMBINE}"),
        "loop-mssa(licm),infer-address-spaces,instsimplify,div-rem-pairs",
        "simplifycfg<switch-range-to-icmp;switch-to-arithmetic;speculate-unpredictables>",
    ]
    .join(",")
}
