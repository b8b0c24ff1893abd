//! Tells the user of each launch that does not agree, as it happens, and sums up.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::mem::{Discriminant, discriminant};

use dump_capture::{Launch, UnitId};
use serde::Serialize;

use super::floats::Tolerances;
use super::verdict::{Difference, Verdict};
use crate::text::{count, printable};

#[derive(Serialize)]
pub struct Subject {
    process: String,
    launch: u64,
    kernel: String,
    units: Vec<UnitId>,
}

impl Subject {
    pub fn new(process: &str, launch: &Launch, units: &[UnitId]) -> Self {
        Self { process: process.into(), launch: launch.number, kernel: launch.kernel.clone(), units: units.into() }
    }
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Default, Serialize)]
struct Totals {
    identical: u64,
    within_tolerance: u64,
    different: u64,
    failed: u64,
    not_checked: u64,
    graph_launches: u64,
}

pub struct Report {
    /// Kept only for JSON.
    rows: Option<Vec<Row>>,
    verbose: bool,
    tolerances: Tolerances,
    recorded_on: BTreeSet<String>,
    totals: Totals,
    /// Each kernel with each kind of verdict that it has had. One wrong kernel may be launched thousands of times.
    seen: HashSet<(Vec<UnitId>, String, Discriminant<Verdict>)>,
}

impl Report {
    pub fn new(json: bool, verbose: bool, tolerances: Tolerances) -> Self {
        let (recorded_on, totals, seen) = Default::default();
        Self { rows: json.then(Vec::new), verbose, tolerances, recorded_on, totals, seen }
    }

    pub fn recorded_on(&mut self, device: String) {
        self.recorded_on.insert(device);
    }

    pub fn graph_launch(&mut self) {
        self.totals.graph_launches += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty() && self.totals.graph_launches == 0
    }

    pub fn add(&mut self, subject: Subject, verdict: Verdict) -> io::Result<()> {
        *match verdict {
            Verdict::Identical => &mut self.totals.identical,
            Verdict::WithinTolerance { .. } => &mut self.totals.within_tolerance,
            Verdict::Different(_) => &mut self.totals.different,
            Verdict::Failed { .. } => &mut self.totals.failed,
            Verdict::NotChecked { .. } => &mut self.totals.not_checked,
        } += 1;
        let is_news = self.seen.insert((subject.units.clone(), subject.kernel.clone(), discriminant(&verdict)));
        let agrees = matches!(verdict, Verdict::Identical | Verdict::WithinTolerance { .. });
        match &mut self.rows {
            Some(rows) => rows.push(Row { subject, verdict }),
            None if self.verbose || (is_news && !agrees) => print(&subject, &verdict)?,
            None => {}
        }
        Ok(())
    }

    /// Returns the exit status.
    pub fn finish(self, device: Option<&str>, is_whole: bool) -> io::Result<u8> {
        let Totals { identical, within_tolerance, different, failed, not_checked, graph_launches } = self.totals;
        let (status, conclusion) = match (different + failed, is_whole, not_checked + graph_launches) {
            (1.., ..) => (1, "The results do not agree."),
            (0, false, _) => (2, "The capture is cut short."),
            (0, true, 1..) => (3, "Nothing differs, but not everything could be checked."),
            (0, true, 0) => (0, "The results agree."),
        };
        let kernels = HashSet::<_>::from_iter(self.seen.iter().map(|(units, name, _)| (units, name))).len();
        let mut out = io::stdout();
        if let Some(launches) = self.rows {
            let report = serde_json::json!({
                "agree": status == 0,
                "cut_short": !is_whole,
                "recorded_on": self.recorded_on,
                "replayed_on": device,
                "tolerance": self.tolerances,
                "kernels": kernels,
                "totals": self.totals,
                "launches": launches,
            });
            return writeln!(out, "{report:#}").map(|()| status);
        }
        if let Some(device) = device {
            let origin = Vec::from_iter(self.recorded_on).join(" and ");
            line(format!("Recorded on {origin}, replayed on {device}."))?;
        }
        let launches = count(identical + within_tolerance + different + failed + not_checked, "launch");
        line(format!(
            "{launches} of {}: {identical} identical, {within_tolerance} within tolerance, {different} different, \
             {failed} failed, {not_checked} not checked.",
            count(kernels, "kernel")
        ))?;
        if graph_launches > 0 {
            line(format!("The kernels in {} were not recorded.", count(graph_launches, "graph launch")))?;
        }
        line(format!("The tolerance is {}.", self.tolerances))?;
        line(conclusion.into()).map(|()| status)
    }
}

fn print(subject: &Subject, verdict: &Verdict) -> io::Result<()> {
    let Subject { process, launch, kernel, units } = subject;
    line(format!("launch {launch} of {process}, kernel `{kernel}`, {verdict}"))?;
    if let Verdict::Different(Difference { place, offset, recorded, replayed, values, hint, .. }) = verdict {
        line(format!("  first at {place}, offset {offset}: recorded {recorded}, replayed {replayed}"))?;
        let files = Vec::from_iter(units.iter().map(|id| format!("modules/{}", id.file_name()))).join(" ");
        line(format!("  {} in all; the PTX is in {files}", count(*values, "different value")))?;
        hint.iter().try_for_each(|hint| line(format!("  {hint}")))?;
    }
    Ok(())
}

fn line(text: String) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}
