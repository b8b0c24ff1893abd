//! `--target sm_90`: the same PTX file, with the body of each kernel replaced by what LLVM makes of it.

use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use ptx_abi::{Emit, Options, Output, Target};
use ptx_jit::Program;
use ptx_parser::index::{EntryKind, Index};

use super::{Args, Form, attempt, write};
use crate::installation::Installation;

pub const ARCHITECTURE: &str = "sm_90";
/// The first version of PTX that has it.
const VERSION: (u32, u32) = (7, 8);

pub fn run(args: &Args, programs: &[Program], kernels: Vec<(&Program, &str)>) -> Result<ExitCode> {
    ensure!(args.emit == Form::Code, "--emit does not apply to {ARCHITECTURE}, whose only form is PTX");
    let [text] = programs.iter().flat_map(Program::units).collect::<Vec<_>>()[..] else {
        bail!("{ARCHITECTURE} takes one unit of PTX at a time; `zluda_dump record` writes each to a file");
    };
    let index = Index::new(text)?;
    let (major, minor) = index.header.version.max(VERSION);
    let header = format!(".version {major}.{minor}\n.target {ARCHITECTURE}\n.address_size 64");
    let mut edits = vec![(index.header_span.bytes.clone(), header)];

    let (compiler, mut status) = (Installation::find()?.compiler()?, ExitCode::SUCCESS);
    let unused = Target::all().next().context("there is no target")?;
    for (program, name) in kernels {
        match attempt(&compiler, program.request(name, unused, Options::default(), Emit::Nvidia))? {
            Some(Output::Text(new)) => {
                let new_body = body(&new, &Index::new(&new)?, name)?;
                edits.push((body(text, &index, name)?, new[new_body].to_owned()));
            }
            _ => status = ExitCode::FAILURE,
        }
    }
    let mut text = text.to_owned();
    // Kernels come in the order of the text.
    edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
    write(&args.output, text.as_bytes())?;
    Ok(status)
}

fn body(text: &str, index: &Index, kernel: &str) -> Result<Range<usize>> {
    let mut definitions = index.entries.iter().filter(|entry| entry.kind == EntryKind::Kernel && entry.is_definition);
    let entry = definitions.find(|entry| &text[entry.name.clone()] == kernel);
    Ok(entry.with_context(|| format!("the compiler gave no output for `{kernel}`"))?.function_body(text)?)
}
