//! Pairs each of cuSPARSE's older routines with the one of rocSPARSE that has its name.
//!
//! Their parameters differ more than those of the BLAS do. So each of rocSPARSE's is given the first of cuSPARSE's that
//! has its type and role, and the two are a pair if nothing that matters is left over on either side.

use anyhow::{Context, Result};

use super::emit;
use super::forwards::translate;
use crate::generate::cuda_api::model::{Api, Function, Variable};

const SAME_TYPES: [(&str, &str); 5] = [
    ("cusparseMatDescr_t", "rocsparse_mat_descr"),
    ("cusparseOperation_t", "rocsparse_operation"),
    ("cusparseDirection_t", "rocsparse_direction"),
    ("cusparseIndexBase_t", "rocsparse_index_base"),
    ("cusparseAction_t", "rocsparse_action"),
];

const SAME_WORDS: [(&str, &str); 10] = [
    ("gtsv2Strided", "gtsv_no_pivot_strided"),
    ("nopivot", "no_pivot"),
    ("sv2", "sv"),
    ("sm2", "sm"),
    ("geam2", "geam"),
    ("gemm2", "gemm"),
    ("lu02", "lu0"),
    ("ic02", "ic0"),
    ("SizeExt", "Size"),
    ("Create", "create"),
];

/// These would pair, but need more than forwarding.
const WRITTEN_BY_HAND: [&str; 7] =
    ["zeroPivot", "numericBoost", "gemvi", "Ccsric02", "Zcsric02", "Cbsric02", "Zbsric02"];

/// One call of these leaves something for the next in the buffer, or the question for its size leaves something in the
/// info. So they use the program's buffer. The others get a workspace from us.
const KEEPING_STATE: [&str; 2] = ["csrgemm2", "ByPercentage"];

/// Parameters that are in host memory or device memory, as the pointer mode says.
const SCALARS: [&str; 5] = ["alpha", "beta", "c", "s", "threshold"];

/// What only rocSPARSE takes, by type.
const SUPPLIED: [(&str, &str); 4] = [
    ("rocsparse_analysis_policy", "rocsparse_analysis_policy_force"),
    ("rocsparse_solve_policy", "rocsparse_solve_policy_auto"),
    ("rocsparse_operation", "rocsparse_operation_none"),
    ("rocsparse_mat_info", "rocsparse_mat_info::default()"),
];

const BUFFER: &str = "*mut c_void";

/// The invocations of the macros in `sparse/forwards.rs` of `carmine-libraries`.
pub fn table(nvidia: &Api, rocm: &Api) -> Result<String> {
    let (mut forwards, mut sizes) = (String::new(), String::new());
    for (name, function) in nvidia.functions.iter().filter(|(name, _)| is_older_routine(nvidia, name)) {
        let keeps_state = KEEPING_STATE.iter().any(|part| name.contains(part));
        let target = rocsparse_name(name);
        if name.contains("_bufferSize") && !keeps_state {
            // The header declares some questions in two forms, of which NVIDIA exports the first.
            let is_exported = name.strip_suffix("Ext").is_none_or(|first| !nvidia.functions.contains_key(first));
            sizes.extend(is_exported.then(|| size_row(name, function)));
        } else if let Some(routine) = rocm.functions.get(&target)
            && !WRITTEN_BY_HAND.iter().any(|end| name.ends_with(end))
            && let Some(pair) = Pair::new(&function.parameters[1..], &routine.parameters[1..])
        {
            let row = pair.row(name, &target, (!keeps_state).then_some(rocm));
            forwards += &row.with_context(|| format!("cannot find the size of the workspace of `{target}`"))?;
        }
    }
    Ok(format!("forwards! {{\n{forwards}}}\n\nbuffer_sizes! {{\n{sizes}}}\n"))
}

/// Their names start with a letter for the type, or with an X if they have none.
fn is_older_routine(nvidia: &Api, name: &str) -> bool {
    let Some((letter, rest)) = name.strip_prefix("cusparse").map(|routine| routine.split_at(1)) else { return false };
    let exists = |letter| nvidia.functions.contains_key(&format!("cusparse{letter}{rest}"));
    letter == "X" || "SDCZ".contains(letter) && exists('S') && exists('D') || rest == "reateIdentityPermutation"
}

/// `cusparseXcsr2bsrNnz` becomes `rocsparse_csr2bsr_nnz`.
fn rocsparse_name(name: &str) -> String {
    let routine = translate(&SAME_WORDS, name.trim_start_matches("cusparse").trim_start_matches('X'));
    let words = routine.char_indices().flat_map(|(index, letter)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
    });
    format!("rocsparse_{}", words.collect::<String>())
}

fn size_row(name: &str, function: &Function) -> String {
    let mut types: Vec<_> = function.parameters[1..].iter().map(|parameter| parameter.ty.as_str()).collect();
    let size = types.pop().unwrap_or_default().trim_start_matches("*mut ");
    emit::wrap(1, &format!("fn {name}({}) -> {size};", types.join(", ")))
}

struct Pair<'a> {
    /// Each of cuSPARSE's, with the type that rocSPARSE takes it as, if it does.
    parameters: Vec<(&'a Variable, Option<&'a str>)>,
    /// Each of rocSPARSE's, with what it is given.
    arguments: Vec<(&'a Variable, String)>,
}

impl<'a> Pair<'a> {
    fn new(nvidia: &'a [Variable], rocm: &'a [Variable]) -> Option<Self> {
        let mut pair = Self { parameters: nvidia.iter().map(|each| (each, None)).collect(), arguments: Vec::new() };
        for wanted in rocm {
            let argument = pair.take(wanted).or_else(|| pair.supply(wanted))?;
            pair.arguments.push((wanted, argument));
        }
        let is_hint = |each: &Variable| each.name == "algo" || [BUFFER, "cusparseSolvePolicy_t"].contains(&&*each.ty);
        pair.parameters.iter().all(|(each, taken)| taken.is_some() || is_hint(each)).then_some(pair)
    }

    fn take(&mut self, wanted: &'a Variable) -> Option<String> {
        // Offsets and indices have one type, and some routines take them in the other order.
        let names_indices = |each: &Variable| each.name.to_lowercase().contains("ind");
        let fitting = self.parameters.iter_mut().filter(|(each, taken)| taken.is_none() && fits(each, wanted));
        let (found, taken) = fitting.min_by_key(|(each, _)| names_indices(each) != names_indices(wanted))?;
        *taken = Some(&wanted.ty);
        let conversion = match () {
            () if is_scalar(found) => ".cast()",
            () if (&*found.ty, &*wanted.ty) == ("f32", "f64") => ".into()",
            () => "",
        };
        Some(format!("{}{conversion}", found.name))
    }

    fn supply(&self, wanted: &Variable) -> Option<String> {
        // The members of an interleaved batch have no gaps between them.
        let by_name = (wanted.name == "batch_stride").then(|| self.argument("batch_count")).flatten();
        by_name.or_else(|| SUPPLIED.iter().find(|(ty, _)| *ty == wanted.ty).map(|(_, value)| value.to_string()))
    }

    fn argument(&self, name: &str) -> Option<String> {
        self.arguments.iter().find(|(each, _)| each.name == name).map(|(_, argument)| argument.clone())
    }

    /// With `rocm`, a workspace takes the place of the program's buffer.
    fn row(&self, name: &str, target: &str, rocm: Option<&Api>) -> Option<String> {
        let is_real = ["cusparseS", "cusparseD"].iter().any(|start| name.starts_with(start));
        let parameters = self.parameters.iter().map(|&(each, taken)| {
            let form = match taken.filter(|ty| ty.starts_with("rocsparse_")).unwrap_or(&each.ty) {
                "rocsparse_mat_descr" if name.ends_with("sort") => "MatDescr".into(),
                "rocsparse_mat_descr" => "Properties".into(),
                "rocsparse_mat_info" => "Info".into(),
                "rocsparse_operation" if is_real => "RealOperation".into(),
                ty => format!("As<{ty}>"),
            };
            format!("{}: {form}", each.name)
        });
        let all = || self.parameters.iter().map(|(each, _)| *each);
        let scalars: Vec<_> = all().filter(|each| is_scalar(each)).map(|each| each.name.as_str()).collect();
        let has = |names: &[&str]| all().any(|each| names.contains(&each.name.as_str()) && each.ty.starts_with("*mut"));
        let method = match () {
            () if has(&["ncolors"]) => "ask_on_host",
            () if has(&["pBufferSizeInBytes"]) => "ask",
            () if has(&["nnzTotalDevHostPtr", "nnzC"]) => "answer",
            () => "submit",
        };
        let arguments = list(self.arguments.iter().map(|(_, argument)| argument.clone()));
        let mut row =
            format!("fn {name}({}) [{}], {method} {target}({arguments})", list(parameters), scalars.join(" "));
        if let Some((rocm, buffer)) = rocm.zip(self.argument("temp_buffer")) {
            row += &format!(", {buffer} by {}", self.size_call(target, rocm)?);
        }
        Some(emit::wrap(1, &(row + ";")))
    }

    /// The question whose answer is the size of a routine's workspace. One without a type asks as the widest would.
    fn size_call(&self, target: &str, rocm: &Api) -> Option<String> {
        let stages = ["_analysis", "_solve", "_nnz", "_by_row", "_by_column"];
        let family = stages.iter().find_map(|stage| target.strip_suffix(stage)).unwrap_or(target);
        let names = [format!("{family}_buffer_size"), format!("{family}_buffer_size").replacen('_', "_z", 1)];
        let (name, question) = names.iter().find_map(|name| rocm.functions.get_key_value(name))?;
        let argument = |wanted: &Variable| {
            // An array that is not read must still not be null.
            let stand_in = || wanted.ty.starts_with("*const").then(|| "dangling()".to_owned());
            self.argument(&wanted.name).or_else(|| self.supply(wanted)).or_else(stand_in)
        };
        let arguments = question.parameters[1..question.parameters.len() - 1].iter().map(argument);
        Some(format!("{name}({})", arguments.collect::<Option<Vec<_>>>()?.join(", ")))
    }
}

fn fits(given: &Variable, wanted: &Variable) -> bool {
    match (given.name.as_str(), translate(&SAME_TYPES, &given.ty)) {
        ("algo", _) => wanted.name == "alg",
        ("percentage", _) => wanted.name == "percentage",
        (_, ty) if ty.ends_with("Info_t") => wanted.ty == "rocsparse_mat_info",
        (_, ty) => ty == wanted.ty || ty.replace("*mut", "*const") == wanted.ty,
    }
}

fn is_scalar(parameter: &Variable) -> bool {
    SCALARS.contains(&parameter.name.as_str())
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
