//! How busy the machine is. On one without an idle core, extra work slows a program whatever its priority.

/// The cores less the threads that could run at this moment, the caller among them. `None` if Linux does not say.
pub fn spare() -> Option<i64> {
    spare_in(&std::fs::read_to_string("/proc/stat").ok()?)
}

fn spare_in(statistics: &str) -> Option<i64> {
    let cores = statistics.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count();
    let running: i64 = statistics.lines().find_map(|line| line.strip_prefix("procs_running "))?.parse().ok()?;
    Some(cores as i64 - running)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_line_of_totals_is_no_core() {
        let spare = |running| super::spare_in(&format!("cpu  9 9\ncpu0 4 4\ncpu1 5 5\nprocs_running {running}\n"));
        assert_eq!([1, 5].map(spare), [Some(1), Some(-3)]);
    }
}
