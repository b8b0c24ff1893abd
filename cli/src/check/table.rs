//! The report, in short, for people.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::report::{FileReport, GapKind, Report, Verdict};
use crate::scan::Printable;

/// Of each kind of gap. `--json` has them all.
const MOST_LINES: usize = 8;

pub fn render(report: &Report) -> Result<String, fmt::Error> {
    let mut text = String::new();
    let judged: Vec<_> = report.files.iter().filter(|file| file.is_judged()).collect();
    if !judged.is_empty() {
        files(&mut text, &judged)?;
    }
    gaps(&mut text, report)?;
    if !report.libraries_not_found.is_empty() {
        let lines = report.libraries_not_found.iter();
        let lines = lines.map(|unfound| format!("{}, for {}", unfound.library, short(&unfound.needed_by))).collect();
        list(&mut text, "Libraries not found, and so not checked", lines)?;
        writeln!(text, "  -> Name their folders in LD_LIBRARY_PATH.\n")?;
    }
    let verdict = match report.verdict {
        Verdict::NoCuda => "nothing here uses CUDA in a way that shows in its files",
        Verdict::Runs => "everything can run",
        Verdict::Partly => "it runs unless it uses one of the gaps above",
        Verdict::DoesNotRun => "it cannot run",
        Verdict::Unknown => "unknown, since the files above could not be judged",
    };
    writeln!(text, "Verdict for {}: {verdict}.", report.target)?;
    Ok(text)
}

fn short(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn files(text: &mut String, files: &[&FileReport]) -> fmt::Result {
    let width = files.iter().map(|file| short(&file.path).chars().count()).fold(4, usize::max);
    writeln!(text, "{:width$}  CUDA  kernels  can run  unsupported  no PTX", "file")?;
    for file in files {
        let (name, cuda) = (Printable(short(&file.path)), file.cuda.map_or("?".into(), |cuda| cuda.to_string()));
        let (runnable, unsupported) = (file.kernels.runnable.len(), file.kernels.unsupported);
        let (no_ptx, all) = (file.kernels.machine_code_only, runnable + unsupported + file.kernels.machine_code_only);
        writeln!(text, "{name:width$}  {cuda:>4}  {all:>7}  {runnable:>7}  {unsupported:>11}  {no_ptx:>6}")?;
    }
    writeln!(text)
}

fn gaps(text: &mut String, report: &Report) -> fmt::Result {
    // By kind and advice, title and line, the number of kernels.
    let mut kinds = BTreeMap::<(GapKind, &str), BTreeMap<String, BTreeMap<String, usize>>>::new();
    for file in &report.files {
        for gap in &file.gaps {
            let (title, line) = match gap.kind {
                GapKind::Unreadable => ("Files that cannot be read".into(), format!("{}: {}", file.path, gap.subject)),
                GapKind::NoPtx => ("Kernels without PTX".into(), short(&file.path).to_owned()),
                GapKind::Library => ("Parts of NVIDIA's driver".into(), gap.subject.clone()),
                GapKind::Instruction => ("Kernels that do not compile".into(), gap.subject.clone()),
                GapKind::Function => ("Functions that are not supported".into(), gap.subject.clone()),
                // Each reason has its own list, so that a thousand scripts do not hide one archive.
                GapKind::NotJudged => (format!("Not judged, being {}", gap.subject), file.path.clone()),
            };
            let lists = kinds.entry((gap.kind, gap.advice)).or_default();
            *lists.entry(title).or_default().entry(line).or_default() += gap.kernels.len();
        }
    }
    for ((_, advice), lists) in kinds {
        for (title, lines) in lists {
            let mut lines = Vec::from_iter(lines);
            lines.sort_by_key(|&(_, kernels)| std::cmp::Reverse(kernels));
            let counted = |(line, kernels)| if kernels == 0 { line } else { format!("{kernels:>5}  {line}") };
            list(text, &title, lines.into_iter().map(counted).collect())?;
        }
        writeln!(text, "  -> {advice}\n")?;
    }
    Ok(())
}

fn list(text: &mut String, title: &str, lines: Vec<String>) -> fmt::Result {
    writeln!(text, "{title}:")?;
    lines.iter().take(MOST_LINES).try_for_each(|line| writeln!(text, "  {}", Printable(line)))?;
    if lines.len() > MOST_LINES {
        writeln!(text, "  and {} more; --json lists them all", lines.len() - MOST_LINES)?;
    }
    Ok(())
}
