//! Reads the headers of NVIDIA's libraries, in each release that the manifest names.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use library_manifest::{Headers, LIBRARIES, Library};

use super::{emit, includes, with_numbers};
use crate::generate::cuda_api;
use crate::generate::cuda_api::clang::Dialect;
use crate::generate::cuda_api::model::Api;
use crate::generate::cuda_api::types::Names;
use crate::setup;

/// They are read as C++, because C is not shown the half-precision functions.
const DIALECT: Dialect = Dialect {
    name: "libraries",
    flags: &["-xc++"],
    replaced: &[
        "cuComplex.h",
        "cuda_bf16.h",
        "cuda_fp16.h",
        "cuda_fp4.h",
        "cuda_fp8.h",
        "cuda_runtime.h",
        "cuda_runtime_api.h",
        "driver_types.h",
        "inttypes.h",
        "stdio.h",
    ],
};

/// Every type and function, as the newest release that has it declares it.
pub fn read() -> Result<Api> {
    let mut names = with_numbers(cuda_api::driver()?.names);
    names.types.extend(["FILE", "struct Complex"].map(|opaque| (opaque.to_owned(), "c_void".to_owned())));
    // In C++ a tag is a name too.
    let emulation = ["Strategy", "MantissaControl", "SpecialValuesSupport"].map(|name| format!("cudaEmulation{name}"));
    names.types.extend(emulation.into_iter().chain(["cudaDataType".into()]).map(|name| (format!("{name}_t"), name)));
    let mut all = Api::new(names);
    for library in LIBRARIES {
        // Some of a library's headers refuse to be read together.
        for (headers, file) in library.headers.iter().flat_map(|it| library.includes.iter().map(move |file| (it, file)))
        {
            let release = read_header(library, headers, file, all.names.clone()).and_then(|api| add(&mut all, api));
            release.with_context(|| format!("cannot read {}", headers.folder))?;
        }
    }
    // The types of device functions, and the hundreds of names for the shapes of NVIDIA's own kernels.
    all.aliases.retain(|alias| !["CallbackLoad", "CallbackStore"].iter().any(|kind| alias.name.contains(kind)));
    all.enums.retain(|each| !["Tile_t", "Stages_t", "Shape_t"].iter().any(|kind| each.name.ends_with(kind)));
    Ok(all)
}

fn read_header(library: &Library, headers: &Headers, file: &str, known: Names) -> Result<Api> {
    let others = LIBRARIES.into_iter().flat_map(|library| library.headers.first());
    let folders = [headers].into_iter().chain(others).map(|headers| setup::component(headers.folder).join("include"));
    let folders: Vec<PathBuf> = folders.chain([cuda_api::include(13)]).collect();
    let source = [include_str!("nvidia.h"), &includes([file])].concat();
    let mut unit = DIALECT.parse(&source, &folders)?;
    unit.declarations.retain(|node| node.kind != "FunctionDecl" || library.owns(&node.name));
    Api::collect(&unit, known)
}

fn add(all: &mut Api, mut release: Api) -> Result<()> {
    for (name, function) in std::mem::take(&mut release.functions) {
        let count = function.parameters.len();
        let newest = all.functions.entry(name.clone()).or_insert(function);
        ensure!(newest.parameters.len() == count, "`{name}` has changed, and needs an export for each release");
    }
    all.add_types(release);
    Ok(())
}

/// The invocations of `exports!` in `carmine-libraries`.
pub fn exports(api: &Api) -> String {
    let block = |library: &Library| {
        let own = api.functions.iter().filter(|(name, _)| library.owns(name));
        let rows = own.map(|(name, function)| emit::wrap(1, &function.row(name))).collect::<String>();
        format!("exports! {{\n    \"lib{}\" from crate::{}::entry:\n{rows}}}\n", library.name(), library.module)
    };
    LIBRARIES.map(block).join("\n")
}
