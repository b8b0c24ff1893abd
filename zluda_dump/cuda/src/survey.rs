//! What the PTX that a kernel reaches says about recording it and judging its results.
//!
//! This looks up the signature of each word that could be an instruction, and resolves no name. So it also serves for
//! kernels that Carmine refuses.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use ptx_abi::{Emit, Options, Parameter, Target, Unit};
use ptx_ir::signature::State;
use ptx_ir::{Signature, SystemCall};
use ptx_jit::{Error, Program};
use ptx_parser::index::{Usage, references};
use ptx_parser::instruction::{atomic, surface, texture};
use ptx_parser::{Item, Keyword, Op, SpecialRegister, StateSpace};

#[derive(Debug, Default)]
pub struct Survey {
    pub parameters: Vec<Parameter>,
    /// The module's variables that the kernel names.
    pub variables: Vec<String>,
    /// The types in which it computes.
    pub floats: BTreeSet<Float>,
    pub obstacle: Option<Obstacle>,
    pub uses_atomics: bool,
    /// It reads a clock, or where it runs.
    pub reads_machine_state: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Float {
    F32,
    F64,
    F16,
    Bf16,
}

/// State that a kernel depends on and that a copy of memory does not carry to another driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it uses textures or surfaces, which a capture does not hold")]
    Textures,
    #[error("it calls through function pointers, whose values differ between drivers")]
    FunctionPointers,
    #[error("it uses the device heap, which a capture does not hold")]
    Heap,
    #[error("it has a variable inside a function, which a capture cannot name")]
    InnerVariable,
}

impl Survey {
    pub fn new(program: &Program, kernel: &str) -> Result<Self, Error> {
        // The text that a kernel reaches is the same for every target.
        let target = Target::all().next().expect("there are targets");
        let request = program.request(kernel, target, Options::default(), Emit::Verify)?;
        let texts = || request.units.iter().flat_map(|unit| &unit.fragments).map(|fragment| fragment.text.as_str());
        let mentions = || texts().flat_map(references);
        let names: HashSet<_> = mentions().map(|mention| mention.name).collect();
        let mnemonics: HashSet<_> = texts().flat_map(dotted_words).collect();
        let instructions: Vec<_> = mnemonics.into_iter().map(Instruction::of).collect();
        let obstacle = if instructions.iter().any(|it| it.takes_handle) {
            Some(Obstacle::Textures)
        } else if !request.indirect_targets.is_empty() {
            Some(Obstacle::FunctionPointers)
        } else if request.units.iter().any(has_inner_variable) {
            Some(Obstacle::InnerVariable)
        } else {
            mentions().any(|it| it.usage == Usage::Callee && uses_heap(it.name)).then_some(Obstacle::Heap)
        };
        Ok(Self {
            parameters: program.kernel(kernel)?.parameters,
            variables: program.variables().map(|it| it.name).filter(|name| names.contains(name.as_str())).collect(),
            floats: instructions.iter().flat_map(|it| &it.inexact).copied().collect(),
            obstacle,
            uses_atomics: instructions.iter().any(|it| it.is_atomic),
            reads_machine_state: names.iter().any(|name| is_machine_state(name)),
        })
    }
}

/// What the survey needs to know of one mnemonic.
struct Instruction {
    inexact: Vec<Float>,
    takes_handle: bool,
    is_atomic: bool,
}

impl Instruction {
    fn of(mnemonic: &str) -> Self {
        if let Some(signature) = Signature::of(&Op::decode(mnemonic), mnemonic) {
            return Self {
                inexact: signature.inexact.and_then(|ty| Float::named(ty.text())).into_iter().collect(),
                takes_handle: signature.takes_handle(),
                is_atomic: signature.effects.is_atomic_update(),
            };
        }
        // One that Carmine refuses may round in any type that it names, and do whatever its family does. The family's
        // word need not come first, as in `multimem.red`.
        let words = || mnemonic.split('.');
        let is_of = |opcodes: &[&str]| words().any(|word| opcodes.contains(&word));
        Self {
            inexact: words().filter_map(Float::named).collect(),
            takes_handle: is_of(texture::OPCODES) || is_of(surface::OPCODES),
            is_atomic: is_of(atomic::OPCODES),
        }
    }
}

/// One that can change, and so carries state from launch to launch.
fn has_inner_variable(unit: &Unit) -> bool {
    let module = ptx_parser::parse_fragments(unit.fragments.iter().map(|it| (it.line, it.text.as_str())));
    module.iter().flat_map(|module| &module.items).any(|item| match item {
        Item::Function(function) => function.static_variables().iter().any(|it| it.space == StateSpace::Global),
        _ => false,
    })
}

fn uses_heap(callee: &str) -> bool {
    match SystemCall::named(callee) {
        Some(call) => call.effects().state.contains(State::HEAP),
        // NVIDIA's driver has more allocators than Carmine's.
        None => callee.starts_with("__cuda") && callee.contains("alloc"),
    }
}

fn is_machine_state(name: &str) -> bool {
    use SpecialRegister::{Multiprocessor, MultiprocessorLimit, Warp};
    SpecialRegister::from_name(name, None).is_some_and(|register| {
        register.tells_time() || matches!(register, Multiprocessor | MultiprocessorLimit | Warp)
    })
}

/// Each word outside comments and directives that could be an instruction with modifiers.
fn dotted_words(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    let words = code.flat_map(|line| line.split([' ', '\t', '{', '}', ';']));
    words.filter(|word| word.starts_with(|first: char| first.is_ascii_lowercase()) && word.contains('.'))
}

impl Float {
    pub const ALL: [Self; 4] = [Self::F32, Self::F64, Self::F16, Self::Bf16];

    /// By PTX's name for it, or for a pair of it.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|float| float.name() == name.trim_end_matches("x2"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
            Self::F16 | Self::Bf16 => 2,
        }
    }
}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(body: &str) -> Survey {
        let text = format!(
            ".version 8.0\n.target sm_86\n.address_size 64\n\
             .extern .func (.param .b64 r) malloc(.param .b64 n);\n\
             .extern .func (.param .b64 r) __nv_aligned_device_malloc(.param .b64 n, .param .b64 a);\n\
             .extern .func (.param .b64 r) __cuda_syscall_aligned_malloc(.param .b64 n, .param .b64 a);\n\
             .global .u32 named; .global .u32 unnamed; .global .u64 table = helper;\n\
             .func helper() {{ atom.global.add.f64 %d, [named], %d; }}\n\
             .entry k(.param .u64 tex) {{ {body} }}"
        );
        Survey::new(&crate::program_of(&[text]).unwrap(), "k").unwrap()
    }

    #[test]
    fn follows_calls_to_variables_and_arithmetic() {
        let survey = survey("call helper; {fma.rn.f16x2 a, b, c, d;}");
        assert_eq!(survey.variables, ["named"]);
        assert_eq!(Vec::from_iter(survey.floats), [Float::F64, Float::F16]);
        assert!(survey.uses_atomics && survey.obstacle.is_none());
    }

    #[test]
    fn moving_floats_is_not_computing_with_them() {
        let survey = survey("ld.param.u64 a, [tex]; ld.global.f32 b, [a]; // add.f32\n st.global.f32 [a], b;");
        assert!(survey.floats.is_empty() && survey.variables.is_empty() && survey.obstacle.is_none());
    }

    #[test]
    fn finds_what_a_capture_cannot_hold() {
        assert_eq!(survey("tex.1d.v4.f32.s32 {a, b, c, d}, [t, {x}];").obstacle, Some(Obstacle::Textures));
        assert_eq!(survey("call %rd1, (), prototype;").obstacle, Some(Obstacle::FunctionPointers));
        assert_eq!(survey("{ .global .u32 count; }").obstacle, Some(Obstacle::InnerVariable));
        assert_eq!(survey("call (r), malloc, (n);").obstacle, Some(Obstacle::Heap));
        assert_eq!(survey("call (r), __nv_aligned_device_malloc, (n, a);").obstacle, Some(Obstacle::Heap));
    }

    #[test]
    fn a_product_rounds_in_the_type_of_its_result() {
        let survey = survey("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 d, a, b, c; mov.u32 t, %clock_hi;");
        assert_eq!(Vec::from_iter(survey.floats), [Float::F32]);
        assert!(survey.reads_machine_state && !survey.uses_atomics);
    }

    #[test]
    fn a_refused_instruction_is_taken_to_do_all_that_it_might() {
        let product = survey("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 d, a, b;");
        assert_eq!(Vec::from_iter(product.floats), [Float::F32, Float::Bf16]);
        assert!(survey("multimem.red.relaxed.gpu.global.add.u32 [a], b;").uses_atomics);
        assert_eq!(survey("tex.2dms.v4.u32.s32 d, [t, c];").obstacle, Some(Obstacle::Textures));
        assert_eq!(survey("call (r), __cuda_syscall_aligned_malloc, (n, a);").obstacle, Some(Obstacle::Heap));
    }
}
