//! Pairs each routine of cuBLAS with the one of rocBLAS that has its name and takes the same parameters.

use super::emit;
use crate::generate::cuda_api::model::{Api, Function, Variable};

const SAME_TYPES: [(&str, &str); 5] = [
    ("cublasHandle_t", "rocblas_handle"),
    ("cublasOperation_t", "rocblas_operation"),
    ("cublasFillMode_t", "rocblas_fill"),
    ("cublasDiagType_t", "rocblas_diagonal"),
    ("cublasSideMode_t", "rocblas_side"),
];

/// These would pair, but need more than forwarding.
const WRITTEN_BY_HAND: [&str; 2] = ["cublasDestroy", "cublasHgemm"];

/// Parameters that are in host memory or device memory, as the pointer mode says.
const SCALARS: [&str; 5] = ["alpha", "beta", "c", "s", "param"];

/// The rows of the `forwards!` macro of `carmine-libraries`.
pub fn table(nvidia: &Api, rocm: &Api) -> String {
    let pair = |name: &str| {
        let target = rocblas_name(name);
        let function = rocm.functions.get(&target).filter(|it| agree(nvidia.functions.get(name), it))?;
        Some((target, function))
    };
    let mut text = String::from("forwards! {\n");
    let is_candidate =
        |name: &&String| !name.ends_with("_64") && !WRITTEN_BY_HAND.iter().any(|it| name.starts_with(it));
    for name in nvidia.functions.keys().filter(is_candidate) {
        let wide_name = format!("{name}_64");
        let returns_an_index = nvidia.functions[name].parameters.iter().any(|parameter| parameter.ty == "*mut i32");
        match (pair(name), pair(&wide_name)) {
            (Some(_), Some(wide)) if !returns_an_index => text += &row(&format!("{name} and {wide_name}"), wide),
            (narrow, wide) => {
                text.extend(narrow.map(|narrow| row(name, narrow)));
                text.extend(wide.map(|wide| row(&wide_name, wide)));
            }
        }
    }
    text + "}\n"
}

/// `cublasSgemmStridedBatched_64` becomes `rocblas_sgemm_strided_batched_64`.
fn rocblas_name(name: &str) -> String {
    let routine = name.trim_start_matches("cublas").replace("_v2", "");
    format!("rocblas_{}", routine.replace("Strided", "_strided").replace("Batched", "_batched").to_lowercase())
}

/// Whether both take a handle and then the same types, none of which is left for another parameter to tell.
fn agree(nvidia: Option<&Function>, rocm: &Function) -> bool {
    let types = |function: &Function| {
        function.parameters.iter().map(|parameter| translate(&SAME_TYPES, &parameter.ty)).collect::<Vec<_>>()
    };
    let expected = types(rocm);
    nvidia.is_some_and(|nvidia| types(nvidia) == expected)
        && expected.first().is_some_and(|first| first == "rocblas_handle")
        && !expected.iter().any(|ty| ty.contains("c_void"))
}

/// Replaces each of NVIDIA's words with ROCm's.
pub fn translate(words: &[(&str, &str)], text: &str) -> String {
    words.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}

fn row(names: &str, (target, function): (String, &Function)) -> String {
    let parameters = &function.parameters[1..];
    let list: Vec<_> = parameters.iter().map(|Variable { name, ty }| format!("{name}: {ty}")).collect();
    let is_answer = |each: &Variable| each.name.starts_with("result") || is_scalar(each) && each.ty.starts_with("*mut");
    let mut row = format!("fn {names}({}), ", list.join(", "));
    if parameters.iter().any(is_answer) {
        row += &format!("answer {target}");
    } else {
        row += &format!("submit {target}");
        for Variable { name, ty } in parameters.iter().filter(|each| is_scalar(each)) {
            let element = ty.trim_start_matches("*const ");
            // A modified rotation is a flag and four numbers.
            row += &if name == "param" { format!(", {name}: [{element}; 5]") } else { format!(", {name}: {element}") };
        }
    }
    emit::wrap(1, &(row + ";"))
}

fn is_scalar(parameter: &Variable) -> bool {
    SCALARS.contains(&parameter.name.as_str())
}
