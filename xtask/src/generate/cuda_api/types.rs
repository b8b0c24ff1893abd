//! Turns clang's spelling of a C type into Rust's.

use std::collections::HashMap;

use anyhow::{Context, Result};

const PRIMITIVES: &[(&str, &str)] = &[
    ("void", "c_void"),
    ("char", "c_char"),
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned int", "u32"),
    ("long", "i64"),
    ("unsigned long", "u64"),
    ("long long", "i64"),
    ("unsigned long long", "u64"),
    ("float", "f32"),
    ("double", "f64"),
    ("size_t", "usize"),
    ("uint8_t", "u8"),
    ("uint16_t", "u16"),
    ("uint32_t", "u32"),
    ("uint64_t", "u64"),
    ("int8_t", "i8"),
    ("int16_t", "i16"),
    ("int32_t", "i32"),
    ("int64_t", "i64"),
];

/// The Rust name of each C type seen so far.
#[derive(Clone)]
pub struct Names {
    /// By spelling, such as `CUdevice` or `struct CUuuid_st`.
    pub types: HashMap<String, String>,
    /// The handle that stands for a pointer to each incomplete struct, by the struct's spelling.
    pub handles: HashMap<String, String>,
}

impl Names {
    pub fn new() -> Self {
        let types = PRIMITIVES.iter().map(|&(c, rust)| (c.to_owned(), rust.to_owned())).collect();
        Self { types, handles: HashMap::new() }
    }

    pub fn rust(&self, spelling: &str) -> Result<String> {
        let spelling = spelling.trim();
        if let Some((result, parameters)) = spelling.split_once("(*)(") {
            return self.callback(result, parameters.trim_end_matches(')'));
        }
        if let Some((element, rest)) = spelling.split_once('[') {
            let (length, inner) = rest.split_once(']').context("an array has no length")?;
            return Ok(format!("[{}; {length}]", self.rust(&[element, inner].concat())?));
        }
        let unqualified = spelling.strip_suffix("*const").map_or(spelling.to_owned(), |rest| format!("{rest}*"));
        if let Some(pointee) = unqualified.strip_suffix('*').map(str::trim) {
            if let Some(handle) = self.handles.get(pointee.trim_start_matches("const ")) {
                return Ok(handle.clone());
            }
            let is_const =
                if pointee.contains('*') { pointee.ends_with("const") } else { pointee.starts_with("const ") };
            return Ok(format!("*{} {}", if is_const { "const" } else { "mut" }, self.rust(pointee)?));
        }
        let name = self.types.get(spelling.trim_start_matches("const "));
        name.cloned().with_context(|| format!("the type `{spelling}` is unknown"))
    }

    fn callback(&self, result: &str, parameters: &str) -> Result<String> {
        let parameters = parameters.split(", ").filter(|&each| each != "void").map(|each| self.rust(each));
        let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
        let result = if result.trim() == "void" { String::new() } else { format!(" -> {}", self.rust(result)?) };
        Ok(format!("Option<unsafe extern \"C\" fn({parameters}){result}>"))
    }
}

/// A field's or parameter's name, kept apart from Rust's keywords.
pub fn identifier(name: &str) -> String {
    match name {
        "type" | "fn" | "in" | "ref" | "loop" | "match" | "mod" | "move" | "box" | "final" | "gen" => {
            format!("{name}_")
        }
        _ => name.to_owned(),
    }
}
