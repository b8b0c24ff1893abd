//! The published figures, which are also what the compiler is held to.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Comparison, Cost, Suite};
use crate::source;

/// Leaves room for noise, such as another register allocation.
const SLACK_PERCENT: u64 = 1;

/// The figures as data (`jsonl`), as tables (`md`) or as a chart (`svg`).
pub fn generated_file(extension: &str) -> PathBuf {
    source("../docs/generated").join("code-quality").with_extension(extension)
}

pub struct Figures(pub Vec<Comparison>);

impl Figures {
    pub fn published() -> Result<Self> {
        let path = generated_file("jsonl");
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
    }

    pub fn publish(&self) -> Result<()> {
        let lines = self.0.iter().map(|comparison| serde_json::to_string(comparison).map(|line| line + "\n"));
        Ok(fs::write(generated_file("jsonl"), lines.collect::<Result<String, _>>()?)?)
    }

    pub fn replace(&mut self, suite: Suite, comparisons: Vec<Comparison>) {
        self.0.retain(|comparison| comparison.suite != suite);
        self.0.extend(comparisons);
        self.0.sort_by_key(|comparison| comparison.suite);
    }

    /// Fails if Carmine's code has become more costly in any of these.
    pub fn check(&self, measured: &[Comparison]) -> Result<()> {
        let regressions: Vec<_> = measured.iter().filter_map(|now| self.regression(now)).collect();
        ensure!(regressions.is_empty(), "{}\n`cargo xtask bench code` accepts that", regressions.join("\n"));
        Ok(())
    }

    fn regression(&self, Comparison { suite, target, name, carmine: now, .. }: &Comparison) -> Option<String> {
        match self.0.iter().find(|it| (&it.suite, &it.target, &it.name) == (suite, target, name)) {
            Some(before) if holds(now, &before.carmine) => None,
            Some(before) => Some(format!("{name} on {target} went from {:?} to {now:?}", before.carmine)),
            None => Some(format!("{name} on {target} is new")),
        }
    }
}

fn holds(now: &Cost, before: &Cost) -> bool {
    let within_slack = |now: u64, before: u64| now * 100 <= before * (100 + SLACK_PERCENT);
    within_slack(now.cycles, before.cycles)
        && within_slack(now.instructions, before.instructions)
        && now.waves >= before.waves
        && now.scratch_bytes <= before.scratch_bytes
}
