//! Writes an API as invocations of the macros in `cuda-api`'s `declare` module.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::lookup::{self, PER_THREAD_SUFFIXES};
use super::model::{Api, Variable};

const WIDTH: usize = 120;

pub fn types(api: &Api) -> String {
    let mut text = String::from("handles! {\n");
    text.extend(api.handles.iter().map(|name| format!("    {name};\n")));
    text += "}\n\naliases! {\n";
    text.extend(api.aliases.iter().map(|Variable { name, ty }| wrap(1, &format!("{name} = {ty};"))));
    text += "}\n\nconstants! {\n";
    let constants = api.constants.iter();
    text.extend(constants.map(|(Variable { name, ty }, value)| wrap(1, &format!("{name}: {ty} = {value};"))));
    text + "}\n"
}

pub fn enums(api: &Api) -> String {
    let mut text = String::from("enums! {\n");
    for each in &api.enums {
        let is_signed = each.values.iter().any(|&(_, value)| value < 0);
        text += &format!("    {}: {} {{\n", each.name, if is_signed { "i32" } else { "u32" });
        text.extend(each.values.iter().map(|(name, value)| format!("        {name} = {value},\n")));
        text += "    }\n";
    }
    text + "}\n"
}

pub fn records(api: &Api) -> String {
    let mut text = String::from("records! {\n");
    for record in &api.records {
        text.extend(record.alignment.map(|bytes| format!("    #[repr(align({bytes}))]\n")));
        text += &format!("    {} {} {{\n", if record.is_union { "union" } else { "struct" }, record.name);
        text.extend(record.fields.iter().map(|Variable { name, ty }| wrap(2, &format!("{name}: {ty},"))));
        text += "    }\n";
    }
    text + "}\n"
}

/// The list of functions, as a macro of this name. A per-thread form shares the row of its function.
pub fn functions(api: &Api, list: &str, versions: &BTreeMap<String, u32>) -> Result<String> {
    let mut text = format!("#[macro_export]\nmacro_rules! {list} {{\n    ($callback:path) => {{ $callback! {{\n");
    for (symbol, function) in &api.functions {
        if let Some(plain) = PER_THREAD_SUFFIXES.iter().find_map(|suffix| symbol.strip_suffix(suffix)) {
            ensure!(api.functions.contains_key(plain), "`{symbol}` has no plain form");
            continue;
        }
        let mut row = format!("fn {symbol}({}) -> {}", function.parameter_list(), function.result);
        row.extend(versions.get(symbol).map(|since| format!(", lookup \"{}\" since {since}", lookup::name(symbol))));
        let twins = PER_THREAD_SUFFIXES.map(|suffix| format!("{symbol}{suffix}"));
        if let Some(twin) = twins.iter().find(|twin| api.functions.contains_key(*twin)) {
            row += &format!("; per_thread {twin}");
            row.extend(versions.get(twin).map(|since| format!(" since {since}")));
        }
        text += &wrap(2, &(row + ";"));
    }
    Ok(text + "    }};\n}\n")
}

/// Indents a row, and breaks it after punctuation where it would be too wide.
pub fn wrap(depth: usize, row: &str) -> String {
    let mut lines = vec!["    ".repeat(depth)];
    for piece in row.replace(", ", ",\n ").replace("; per", ";\n per").replace(" = ", " =\n ").lines() {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() <= WIDTH => *line += piece,
            _ => lines.push("    ".repeat(depth + 1) + piece.trim_start()),
        }
    }
    lines.join("\n") + "\n"
}
