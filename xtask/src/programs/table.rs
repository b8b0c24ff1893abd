//! The results as a table, for the terminal and in docs/compatibility.md.

use std::fs;

use anyhow::{Context, Result};

use super::jobs::{Job, PROGRAMS, Program};
use crate::shell::workspace;

pub const RECORDED_GPUS: [&str; 2] = ["gfx1100", "gfx942"];

const PAGE: &str = "docs/compatibility.md";
const START: &str = "<!-- Written by `cargo xtask programs --record`, up to the next comment. -->\n";
const END: &str = "<!-- End of the written part. -->\n";

/// How many different kernels of the program ran, or why the job failed.
pub type Verdict = Result<usize, String>;

pub struct Row {
    pub program: &'static Program,
    pub job: &'static Job,
    /// One for each GPU.
    pub verdicts: Vec<Verdict>,
}

fn describe(verdict: &Verdict) -> String {
    match verdict {
        Ok(0) => "cannot run, and says why".into(),
        Ok(1) => "passes, 1 kernel".into(),
        Ok(kernels) => format!("passes, {kernels} kernels"),
        Err(cause) => format!("FAILS: {cause}"),
    }
}

pub fn for_terminal(gpus: &[String], rows: &[Row]) -> String {
    let heading = [&["program".into(), "job".into()], gpus].concat();
    let cells = |row: &Row| {
        [row.program.title.into(), row.job.title.into()].into_iter().chain(row.verdicts.iter().map(describe)).collect()
    };
    let lines: Vec<Vec<String>> = [heading].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let padded = |(column, cell): (usize, &String)| format!("{cell:0$}  ", width(column));
    lines
        .iter()
        .map(|line| line.iter().enumerate().map(padded).collect::<String>().trim_end().to_owned() + "\n")
        .collect()
}

/// Jobs that were not run now keep the results that the page has for them.
pub fn record(rows: &[Row]) -> Result<()> {
    let path = workspace().join(PAGE);
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {PAGE}"))?;
    let parts = page.split_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
    let (before, (old, after)) = parts.with_context(|| format!("{PAGE} has lost the comments around its table"))?;

    let new: Vec<_> = rows.iter().map(markdown).collect();
    let mut table = format!("| Program | From | Job | {} |\n|{}\n", RECORDED_GPUS.join(" | "), " --- |".repeat(5));
    for (program, job) in PROGRAMS.iter().flat_map(|program| program.all_jobs().map(move |job| (program, job))) {
        let start = first_cells(program, job);
        if let Some(line) = new.iter().map(String::as_str).chain(old.lines()).find(|line| line.starts_with(&start)) {
            table.extend([line, "\n"]);
        }
    }
    Ok(fs::write(path, [before, START, &table, END, after].concat())?)
}

fn first_cells(program: &Program, job: &Job) -> String {
    format!("| {} | {} | {} |", program.title, program.registry, job.title)
}

fn markdown(row: &Row) -> String {
    let cells = row.verdicts.iter().map(|verdict| format!(" {} |", describe(verdict).replace('|', "\\|")));
    first_cells(row.program, row.job) + &cells.collect::<String>()
}
