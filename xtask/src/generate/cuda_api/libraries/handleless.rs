//! Pairs each routine of `cublas.h` with its `_v2` namesake, which takes a handle and then the same arguments.

use super::emit;
use crate::generate::cuda_api::model::{Api, Function};

/// The rows of the `handleless!` macro of `carmine-libraries`.
pub fn table(nvidia: &Api) -> String {
    let is_routine = |(name, function): &(&String, &Function)| {
        name.starts_with("cublas")
            && function.result != "cublasStatus_t"
            && nvidia.functions.contains_key(&format!("{name}_v2"))
    };
    let rows: String = nvidia.functions.iter().filter(is_routine).map(|(name, function)| row(name, function)).collect();
    format!("handleless! {{\n{rows}}}\n")
}

fn row(name: &str, function: &Function) -> String {
    let mut arguments: Vec<_> = function.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    // It worked in place, and now has a matrix for the result.
    if name.ends_with("trmm") {
        arguments.extend_from_within(arguments.len() - 2..);
    }
    let result = if function.result == "()" { String::new() } else { format!(" -> {}", function.result) };
    emit::wrap(1, &format!("fn {name}({}){result} = {name}_v2({});", function.parameter_list(), arguments.join(", ")))
}
