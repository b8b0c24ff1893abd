//! The opcodes that PTX has, supported or not. They tell a misspelling from a gap in Carmine.

use super::{Unsupported, bits, compare, float, half, integer};
use crate::{Header, Keyword, ScalarType, StateSpace};

/// The ISA version that [`OPCODES`] is complete for. Text of a later one may hold others.
pub const VERSION: (u32, u32) = (9, 0);

#[rustfmt::skip]
pub const OPCODES: &[&str] = &[
    "abs", "activemask", "add", "addc", "alloca", "and", "applypriority", "atom", "bar", "barrier", "bfe", "bfi",
    "bfind", "bmsk", "bra", "brev", "brkpt", "brx", "call", "clusterlaunchcontrol", "clz", "cnot", "copysign", "cos",
    "cp", "createpolicy", "cvt", "cvta", "discard", "div", "dp2a", "dp4a", "elect", "ex2", "exit", "fence", "fma",
    "fns", "getctarank", "griddepcontrol", "isspacep", "istypep", "ld", "ldmatrix", "ldu", "lg2", "lop3", "mad",
    "mad24", "madc", "mapa", "match", "max", "mbarrier", "membar", "min", "mma", "mov", "movmatrix", "mul", "mul24",
    "multimem", "nanosleep", "neg", "not", "or", "pmevent", "popc", "prefetch", "prefetchu", "prmt", "rcp", "red",
    "redux", "rem", "ret", "rsqrt", "sad", "selp", "set", "setmaxnreg", "setp", "shf", "shfl", "shl", "shr", "sin",
    "slct", "sqrt", "st", "stackrestore", "stacksave", "stmatrix", "sub", "subc", "suld", "suq", "sured", "sust",
    "szext", "tanh", "tcgen05", "tensormap", "testp", "tex", "tld4", "trap", "txq", "vabsdiff", "vabsdiff2",
    "vabsdiff4", "vadd", "vadd2", "vadd4", "vavrg2", "vavrg4", "vmad", "vmax", "vmax2", "vmax4", "vmin", "vmin2",
    "vmin4", "vote", "vset", "vset2", "vset4", "vshl", "vshr", "vsub", "vsub2", "vsub4", "wgmma", "wmma", "xor",
];

/// The opcodes that move data, and what their modifiers can be besides a type, a state space, a format of 8 bits or
/// fewer such as `e4m3x2`, and a word with `::` in it.
const MOVING: [&str; 7] = ["atom", "cvt", "cvta", "ld", "mov", "red", "st"];
#[rustfmt::skip]
const MODIFIERS_OF_MOVING: &[&str] = &[
    "acq_rel", "acquire", "add", "and", "async", "bulk", "ca", "cas", "cg", "cluster", "cs", "cta", "cv", "dec", "exch",
    "ftz", "gpu", "inc", "lu", "max", "min", "mmio", "nc", "noftz", "or", "pack", "relaxed", "release", "relu", "rm",
    "rmi", "rn", "rna", "rni", "rp", "rpi", "rs", "rz", "rzi", "s2", "s4", "sat", "satfinite", "sys", "tex", "tf32", "to",
    "u2", "u4", "ue8m0x2", "unified", "v2", "v4", "v8", "volatile", "wb", "weak", "wt", "xor",
];

/// What is wrong with an instruction that Carmine cannot decode, if PTX is sure not to have it.
pub(crate) fn fault_of(Unsupported { mnemonic, reason }: &Unsupported, header: Header) -> Option<String> {
    let mut words = mnemonic.split('.');
    let opcode = words.next().filter(|_| header.version <= VERSION)?;
    if !OPCODES.contains(&opcode) {
        return Some(format!("`{opcode}` is not a PTX instruction"));
    }
    if MOVING.contains(&opcode) {
        let is_small_float = |word: &str| matches!(word.as_bytes(), [b'e', b'0'..=b'9', b'm', ..]);
        let is_keyword = |word| ScalarType::from_text(word).is_some() || StateSpace::from_text(word).is_some();
        let is_known = |word| MODIFIERS_OF_MOVING.contains(&word) || is_keyword(word) || is_small_float(word);
        let unknown = words.find(|word| !is_known(word) && !word.contains("::"))?;
        return Some(format!("`{opcode}` has no modifier `.{unknown}`"));
    }
    // Of these families, Carmine lacks only `.oob` and the forms that came with `sm_100`.
    let arithmetic = [integer::OPCODES, bits::OPCODES, float::OPCODES, half::OPCODES, compare::OPCODES];
    let is_complete = arithmetic.iter().any(|family| family.contains(&opcode)) && header.architecture < 100;
    (is_complete && !words.any(|word| word == "oob"))
        .then(|| format!("`{mnemonic}` is not a PTX instruction: {reason}"))
}
