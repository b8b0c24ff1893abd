//! The figures as a page of Markdown.

use std::fmt::{self, Write};

use carmine_tests::code_quality::{Comparison, Cost, Figures};

use crate::groups::{GROUPS, Goal, Group, Ratios, Series};

const INTRODUCTION: &str = "\
# Code quality against native code

[Performance](../performance.md) gives the method. Cycles come from the emulator's model, and not from hardware. A ratio
is Carmine's figure divided by the native one, and a mean is geometric. Each pair is Carmine's figure, then the native
one. A goal applies to cycles and to instructions.

";

pub fn page(figures: &Figures) -> Result<String, fmt::Error> {
    let mut text = INTRODUCTION.to_owned();
    let summaries = GROUPS.iter().flat_map(|group| group.series(figures).into_iter().map(|it| summary(group, &it)));
    let heading =
        ["Work", "GPU", "Cycles: mean, worst", "Instructions: mean, worst", "Largest scratch (bytes)", "Goal", "Met"];
    table(&mut text, heading, summaries)?;
    for group in &GROUPS {
        writeln!(text, "\n## {}\n", group.title)?;
        let heading = ["GPU", "Work", "Cycles", "Ratio", "Instructions", "Ratio", "Waves a SIMD", "Scratch (bytes)"];
        table(&mut text, heading, group.series(figures).into_iter().flat_map(|it| it.comparisons).map(details))?;
    }
    Ok(text)
}

fn table<const N: usize>(
    text: &mut String,
    heading: [&str; N],
    mut rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    writeln!(text, "| {} |\n|{}", heading.join(" | "), " --- |".repeat(N))?;
    rows.try_for_each(|row| writeln!(text, "| {} |", row.join(" | ")))
}

fn summary(group: &Group, series: &Series) -> [String; 7] {
    let [cycles, instructions] = series.ratios().map(|Ratios { mean, worst }| format!("{mean:.2}, {worst:.2}"));
    let [carmine, native] = series.largest_scratch();
    let (goal, met) =
        group.goal.as_ref().map(|goal| (describe(goal), verdict(&series.misses(goal)))).unwrap_or_default();
    [group.title.into(), series.target.into(), cycles, instructions, format!("{carmine} / {native}"), goal, met]
}

fn describe(goal: &Goal) -> String {
    let mean = goal.mean.map(|mean| format!("mean {mean:.2}, ")).unwrap_or_default();
    format!("{mean}worst {:.2}{}", goal.worst, if goal.scratch { ", no more scratch" } else { "" })
}

fn verdict(misses: &[&str]) -> String {
    if misses.is_empty() { "yes".into() } else { format!("not in {}", misses.join(", ")) }
}

fn details(comparison: &Comparison) -> [String; 8] {
    let pair = |field: fn(&Cost) -> u64| format!("{} / {}", field(&comparison.carmine), field(&comparison.native));
    [
        comparison.target.clone(),
        comparison.name.clone(),
        pair(|cost| cost.cycles),
        format!("{:.2}", comparison.cycle_ratio()),
        pair(|cost| cost.instructions),
        format!("{:.2}", comparison.instruction_ratio()),
        pair(|cost| cost.waves.into()),
        pair(|cost| cost.scratch_bytes.into()),
    ]
}
