//! Wraps a case in a kernel, lays out its memory, and reads the results back.
//!
//! The kernel's one parameter points to a block that holds every array, with guard bytes between them.

use anyhow::{Result, bail};
use carmine_tests::{Gpu, Random, Shape};

use crate::case::{Case, Input, Rule};
use crate::inputs::Inputs;
use crate::types::{Kind, Type};

const ALIGNMENT: usize = 256;
const GUARD: u8 = 0xa5;

const PROLOGUE: &str = "\
.reg .pred %p<8>;
.reg .b16 %h<8>;
.reg .b32 %r<16>, %t, %n;
.reg .b64 %rd<8>, %memory, %at;
.reg .f32 %f<8>;
.reg .f64 %fd<8>;
.reg .b32 %index<4>;
.reg .b16 %flag;
ld.param.u64 %memory, [memory];
cvta.to.global.u64 %memory, %memory;
mov.u32 %index0, %tid.z; mov.u32 %index1, %ntid.y; mov.u32 %index2, %tid.y;
mad.lo.u32 %t, %index0, %index1, %index2;
mov.u32 %index1, %ntid.x; mov.u32 %index2, %tid.x;
mad.lo.u32 %t, %t, %index1, %index2;
mov.u32 %index0, %ctaid.z; mov.u32 %index1, %nctaid.y; mov.u32 %index2, %ctaid.y;
mad.lo.u32 %index3, %index0, %index1, %index2;
mov.u32 %index1, %nctaid.x; mov.u32 %index2, %ctaid.x;
mad.lo.u32 %index3, %index3, %index1, %index2;
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    Loaded,
    /// Each form runs three more times, with one thread's inputs in every thread: as constants, as constants but for
    /// the first, and loaded from one address, which AMD's GPUs compute on their scalar unit.
    AlsoUniform,
}

/// An array that the kernel writes.
#[derive(Clone)]
pub struct Observed {
    pub name: String,
    pub ty: Type,
    pub rule: Rule,
    pub per_thread: bool,
    /// The thread whose inputs all threads had, and the only one whose result counts.
    pub uniform_from: Option<usize>,
    pub values: Vec<u64>,
}

pub struct Kernel<'a> {
    case: &'a Case,
    pub ptx: String,
    memory: Vec<u8>,
    input_offsets: Vec<usize>,
    /// Offsets, lengths, and what is there.
    results: Vec<(usize, usize, Observed)>,
}

impl<'a> Kernel<'a> {
    pub fn new(case: &'a Case, inputs: &Inputs, operands: Operands) -> Self {
        let Case { version, target, module, .. } = case;
        let mut ptx = format!(".version {version}\n.target {target}\n.address_size 64\n{module}");
        ptx += &format!(".visible .entry test(.param .u64 memory)\n{{\n{PROLOGUE}");
        ptx += &format!("mad.lo.u32 %n, %index3, {}, %t;\n", case.block.iter().product::<u32>());
        let mut kernel =
            Self { case, ptx, memory: vec![GUARD; ALIGNMENT], input_offsets: Vec::new(), results: Vec::new() };

        for (input, values) in case.inputs.iter().zip(&inputs.registers) {
            kernel.load(&input.name, input.ty, values);
        }
        for (buffer, values) in case.buffers.iter().zip(&inputs.buffers) {
            let (name, offset) = (buffer.name.clone(), kernel.place(buffer.ty, values));
            kernel.ptx += &format!(".reg .b64 %{name};\nadd.u64 %{name}, %memory, {offset};\n");
            if let Some(rule) = buffer.rule {
                let observed =
                    Observed { name, ty: buffer.ty, rule, per_thread: false, uniform_from: None, values: Vec::new() };
                kernel.results.push((offset, values.len(), observed));
            }
        }
        let indices = |forms| (0..case.outputs.len()).filter(move |&index| case.outputs[index].is_form == forms);
        for output in indices(false).map(|index| &case.outputs[index]) {
            kernel.ptx += &define(&output.name, output.ty, 0);
        }
        kernel.ptx += &format!("{{\n{}}}\n", case.body);
        indices(false).for_each(|index| kernel.store(index, None));
        for index in indices(true) {
            kernel.form(index, "", None);
            // A digest is of all threads, so it cannot judge one.
            let Rule { digest, loaded_only, .. } = case.outputs[index].rule;
            if operands == Operands::AlsoUniform && case.body.is_empty() && !digest && !loaded_only {
                kernel.uniform_forms(index, inputs);
            }
        }
        kernel.ptx += "ret;\n}\n";
        kernel
    }

    fn uniform_forms(&mut self, index: usize, inputs: &Inputs) {
        let (case, form) = (self.case, &self.case.outputs[index].name);
        let mut random = Random::new(form);
        for (skipped, as_constants) in [(0, true), (1, true), (0, false)] {
            let thread = random.below(case.threads() as u64) as usize;
            let shadow = |(number, input): (usize, &Input)| match input.ty.kind {
                _ if !form.contains(&format!("%{}", input.name)) => String::new(),
                kind if as_constants || kind == Kind::Predicate => {
                    define(&input.name, input.ty, inputs.registers[number][thread])
                }
                _ => {
                    let (name, offset) = (&input.name, self.input_offsets[number] + thread * input.ty.bytes());
                    let bits = input.ty.bits();
                    format!("{}ld.global.nc.b{bits} %{name}, [%memory+{offset}];\n", declare(name, input.ty))
                }
            };
            let shadows: String = case.inputs.iter().enumerate().skip(skipped).map(shadow).collect();
            if !shadows.is_empty() {
                self.form(index, &shadows, Some(thread));
            }
        }
    }

    fn form(&mut self, index: usize, shadows: &str, uniform_from: Option<usize>) {
        let output = &self.case.outputs[index];
        self.ptx += &format!("{{\n{shadows}{}{};\n", declare("d", output.ty), output.name);
        self.store(index, uniform_from);
        self.ptx += "}\n";
    }

    fn load(&mut self, name: &str, ty: Type, values: &[u64]) {
        let offset = self.place(ty, values);
        self.input_offsets.push(offset);
        self.ptx += &format!("{}mad.wide.u32 %at, %n, {}, %memory;\n", declare(name, ty), ty.bytes());
        self.ptx += &match ty.kind {
            Kind::Predicate => format!("ld.global.u8 %flag, [%at+{offset}];\nsetp.ne.u16 %{name}, %flag, 0;\n"),
            _ => format!("ld.global.b{} %{name}, [%at+{offset}];\n", ty.bits()),
        };
    }

    fn store(&mut self, index: usize, uniform_from: Option<usize>) {
        let output = &self.case.outputs[index];
        let (ty, threads) = (output.ty, self.case.threads());
        let register = if output.is_form { "d" } else { &output.name };
        let offset = self.place(ty, &vec![u64::from_le_bytes([GUARD; 8]); threads]);
        self.ptx += &format!("mad.wide.u32 %at, %n, {}, %memory;\n", ty.bytes());
        self.ptx += &match ty.kind {
            Kind::Predicate => format!("selp.u16 %flag, 1, 0, %{register};\nst.global.u8 [%at+{offset}], %flag;\n"),
            _ => format!("st.global.b{} [%at+{offset}], %{register};\n", ty.bits()),
        };
        let (name, rule) = (output.name.clone(), output.rule);
        let observed = Observed { name, ty, rule, per_thread: true, uniform_from, values: Vec::new() };
        self.results.push((offset, threads, observed));
    }

    fn place(&mut self, ty: Type, values: &[u64]) -> usize {
        let offset = self.memory.len();
        values.iter().for_each(|value| self.memory.extend_from_slice(&value.to_le_bytes()[..ty.bytes()]));
        self.memory.resize((self.memory.len() + 1).next_multiple_of(ALIGNMENT), GUARD);
        offset
    }

    pub fn run(&self, gpu: &Gpu) -> Result<Vec<Observed>> {
        let mut memory = self.memory.clone();
        let Case { grid, block, shared_bytes, .. } = *self.case;
        gpu.load(&self.ptx)?.kernel("test")?.run(Shape { grid, block, shared_bytes }, &mut memory)?;
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut all = Vec::new();
        for (offset, length, observed) in &self.results {
            let range = *offset..offset + length * observed.ty.bytes();
            let values = memory[range.clone()].chunks(observed.ty.bytes()).map(word).collect();
            all.push(Observed { values, ..observed.clone() });
            memory[range.clone()].copy_from_slice(&self.memory[range]);
        }
        if let Some(offset) = memory.iter().zip(&self.memory).position(|(after, before)| after != before) {
            bail!("the kernel wrote outside its results, at offset {offset}");
        }
        Ok(all)
    }
}

/// Bytes live in 16-bit registers, as in compiled code.
fn register_type(ty: Type) -> String {
    if ty.kind == Kind::Predicate { "pred".to_owned() } else { format!("b{}", ty.bits().max(16)) }
}

fn declare(name: &str, ty: Type) -> String {
    format!(".reg .{} %{name};\n", register_type(ty))
}

fn define(name: &str, ty: Type, value: u64) -> String {
    format!("{}mov.{} %{name}, {value:#x};\n", declare(name, ty), register_type(ty))
}
