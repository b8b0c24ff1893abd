//! Reads the headers of ROCm's libraries, and declares as much of each as our sources name.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use library_manifest::{ROCM, Rocm};

use super::{emit, includes, with_numbers};
use crate::generate::cuda_api::clang::{Dialect, Node};
use crate::generate::cuda_api::model::{Api, Record, Variable};
use crate::generate::cuda_api::types::Names;
use crate::setup::{self, ROCM_WITH_LIBRARIES};
use crate::shell::workspace;

const DIALECT: Dialect = Dialect {
    name: "rocm",
    flags: &["-std=c11"],
    replaced: &[
        "float.h",
        "math.h",
        "hip/hip_fp16.h",
        "hip/hip_runtime.h",
        "hip/hip_runtime_api.h",
        "hip/hip_version.h",
        "hip/hip_complex.h",
    ],
};

/// What a replaced header would declare, and a name that MIOpen's uses as only C++ allows.
const PREAMBLE: &str = "typedef struct ihipStream_t *hipStream_t;
typedef struct miopenTensorArgument_t miopenTensorArgument_t;\n";

const USERS: [&str; 2] = ["hip_backend/libraries/src", "zluda_runtime/libraries/src"];

pub fn read() -> Result<Api> {
    let source = [PREAMBLE, &includes(ROCM.map(|library| library.include)), include_str!("rocm.h")].concat();
    let mut unit = DIALECT.parse(&source, &[setup::component(ROCM_WITH_LIBRARIES.name).join("include")])?;
    let mut names = with_numbers(Names::new());
    let plain = [
        ("rocblas_int", "i32"),
        ("rocblas_stride", "i64"),
        ("rocsparse_int", "i32"),
        ("rocsparse_float_complex", "[f32; 2]"),
        ("rocsparse_double_complex", "[f64; 2]"),
        ("hipStream_t", "hipStream_t"),
        ("bool", "bool"),
        ("_Bool", "bool"),
    ];
    names.types.extend(plain.map(|(c, rust)| (c.to_owned(), rust.to_owned())));
    let returns_a_status = |node: &Node| {
        let result = node.ty.qual_type.split('(').next().unwrap_or_default().to_lowercase();
        (result.contains("status") || result.contains("result")) && !node.ty.qual_type.contains("struct ")
    };
    unit.declarations.retain(|node| match node.kind.as_str() {
        "FunctionDecl" => returns_a_status(node),
        // MIOpen's handles point to empty structs.
        "RecordDecl" => node.children("FieldDecl").next().is_some(),
        _ => true,
    });
    Api::collect(&unit, names)
}

/// A file for each library, for the macros of `rocm-libraries`. `forwards` names functions as the sources do.
pub fn declarations(api: &Api, forwards: &str) -> Result<Vec<(String, String)>> {
    let mut sources = forwards.to_owned();
    USERS.iter().try_for_each(|folder| read_sources(&workspace().join(folder), &mut sources))?;
    let named = words(&sources);
    let functions = ROCM.map(|library| functions(api, library, &named));
    let mut needed: BTreeSet<&str> = functions.iter().flat_map(|text| words(text)).chain(named).collect();
    // A type is declared before those that hold it.
    for record in api.records.iter().rev() {
        if needed.contains(record.name.as_str()) {
            needed.extend(record.fields.iter().flat_map(|field| words(&field.ty)));
        }
    }
    let file = |(library, functions): (&Rocm, &String)| {
        let is_wanted = |name: &str| name.starts_with(library.prefix) && needed.contains(name);
        (format!("hip_backend/libraries/src/generated/{}.rs", library.name), types(api, &is_wanted) + functions)
    };
    Ok(ROCM.into_iter().zip(&functions).map(file).collect())
}

fn functions(api: &Api, library: &Rocm, named: &BTreeSet<&str>) -> String {
    let wanted = api.functions.iter().filter(|(name, _)| name.starts_with(library.prefix) && named.contains(&***name));
    let rows: String = wanted.map(|(name, function)| emit::wrap(1, &function.row(name))).collect();
    format!("\nfunctions! {{\n    {};\n{rows}}}\n", library.name.to_uppercase())
}

fn types(api: &Api, is_wanted: &dyn Fn(&str) -> bool) -> String {
    let mut text = String::from("hip_api! {\n    handles {\n");
    text.extend(api.handles.iter().filter(|name| is_wanted(name)).map(|name| format!("        {name};\n")));
    text += "    }\n    aliases {\n";
    let aliases = api.aliases.iter().filter(|alias| is_wanted(&alias.name));
    text.extend(aliases.map(|Variable { name, ty }| emit::wrap(2, &format!("{name} = {ty};"))));
    text += "    }\n    enums {\n";
    for each in api.enums.iter().filter(|it| is_wanted(&it.name) || it.values.iter().any(|(name, _)| is_wanted(name))) {
        text += &format!("        {} {{\n", each.name);
        text.extend(each.values.iter().map(|(name, value)| format!("            {name} = {},\n", *value as u32)));
        text += "        }\n";
    }
    text += "    }\n    records {\n";
    for Record { name, is_union, fields, .. } in api.records.iter().filter(|record| is_wanted(&record.name)) {
        text += &format!("        {name} {{\n");
        // The members of each union in these headers are of one size, so the first can stand for all.
        let fields = fields.iter().take(if *is_union { 1 } else { fields.len() });
        text.extend(fields.map(|Variable { name, ty }| emit::wrap(3, &format!("{name}: {ty},"))));
        text += "        }\n";
    }
    text + "    }\n}\n"
}

fn read_sources(folder: &Path, text: &mut String) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() {
            *text += &fs::read_to_string(path)?;
        } else if !path.ends_with("generated") {
            read_sources(&path, text)?;
        }
    }
    Ok(())
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_').collect()
}
