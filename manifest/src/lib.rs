//! The NVIDIA libraries that Carmine replaces, and the ROCm libraries that they run on.
//!
//! The generator, the build, set-up, the loader, `check` and `doctor` all follow from [`LIBRARIES`] and [`ROCM`].

#![forbid(unsafe_code)]

mod entries;
mod file_name;

pub use entries::*;
pub use file_name::FileName;

/// The variable in which the launcher lists, by [name](Library::name), the libraries whose copies a program is to keep.
pub const KEEP_SETTING: &str = "CARMINE_KEEP";

/// One of NVIDIA's.
pub struct Library {
    pub title: &'static str,
    /// The files that stand for it, the newest release first. The first of them names it.
    pub sonames: &'static [&'static str],
    /// How the names of its functions start.
    pub prefix: &'static str,
    /// The module of `carmine-libraries` that implements it.
    pub module: &'static str,
    /// What a program includes.
    pub includes: &'static [&'static str],
    /// The newest first. An older release adds the functions that have since been removed.
    pub headers: &'static [Headers],
    pub runs_on: &'static [&'static Rocm],
    /// Whether NVIDIA's own works on Carmine's driver, so that a program can keep its copy.
    pub runs_through_ptx: bool,
}

/// Where the headers of one release come from.
pub struct Headers {
    /// Their folder in the toolchain.
    pub folder: &'static str,
    pub package: Package,
}

#[derive(Clone, Copy)]
pub enum Package {
    Conda(&'static str),
    Pip(&'static str),
}

/// One of AMD's.
pub struct Rocm {
    pub title: &'static str,
    /// The name of its package in Fedora and Arch, from which Debian's follow.
    pub name: &'static str,
    /// Its soname without `lib` and the ending.
    pub file: &'static str,
    /// The number that ends its soname, with HIP 7 and with HIP 6.
    pub versions: [u32; 2],
    /// Whether it compiles its kernels for whatever GPU it meets.
    pub serves_any_gpu: bool,
    /// How the names of its functions and types start.
    pub prefix: &'static str,
    /// What a program includes.
    pub include: &'static str,
}

impl Library {
    /// The `cublas` of `libcublas.so.13`.
    pub fn name(&self) -> &'static str {
        self.files().next().map_or("", |file| file.name)
    }

    pub fn files(&self) -> impl Iterator<Item = FileName<'static>> {
        self.sonames.iter().filter_map(|soname| FileName::parse(soname))
    }

    /// The one that a file belongs to, in whatever release. Later releases of cuDNN add parts, such as `cudnn_ext`.
    pub fn of_file(file: FileName) -> Option<&'static Self> {
        LIBRARIES.into_iter().find(|library| file.name.split('_').next() == Some(library.name()))
    }

    /// The one that a file belongs to, if Carmine replaces that release.
    pub fn replacing(file: FileName) -> Option<&'static Self> {
        Self::of_file(file).filter(|library| library.files().any(|ours| file.admits(ours)))
    }

    /// The soname that stands for a file, which is the newest if the file has no release.
    pub fn soname_for(&self, file: FileName) -> Option<&'static str> {
        let fits = |ours: FileName| ours.name == file.name && file.admits(ours);
        self.sonames.iter().copied().find(|soname| FileName::parse(soname).is_some_and(fits))
    }

    pub fn owns(&self, function: &str) -> bool {
        Self::of_function(function).is_some_and(|owner| owner.prefix == self.prefix)
    }

    pub fn of_function(name: &str) -> Option<&'static Self> {
        let rest = |library: &Self| name.strip_prefix(library.prefix)?.bytes().next();
        let fitting = LIBRARIES.into_iter().filter(|library| rest(library).is_some_and(|it| it.is_ascii_uppercase()));
        fitting.max_by_key(|library| library.prefix.len())
    }
}

impl Rocm {
    pub fn debian_package(&self, version: u32) -> String {
        format!("lib{}{version}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_belongs_to_the_library_with_the_longest_prefix() {
        let title = |name| Library::of_function(name).map(|library| library.title);
        assert_eq!(title("cublasLtMatmul"), Some("cuBLASLt"));
        assert_eq!(title("cublasSgemm_v2"), Some("cuBLAS"));
        assert_eq!(title("cufftw_plan"), None);
    }

    #[test]
    fn a_file_leads_to_the_soname_of_its_release() {
        let soname = |file| FileName::parse(file).and_then(|file| Library::of_file(file)?.soname_for(file));
        assert_eq!(soname("libcudnn_ops.so.9.1.0"), Some("libcudnn_ops.so.9"));
        assert_eq!(soname("libcudnn_ops_infer.so"), Some("libcudnn_ops_infer.so.8"));
        assert_eq!(["libcudnn.so.7", "libcurand.so.10.0", "libcusparseLt.so"].map(soname), [None; 3]);
    }

    #[test]
    fn every_soname_has_a_release_and_leads_back_to_its_library() {
        for library in LIBRARIES {
            assert_eq!(library.files().filter(|file| file.release.is_some()).count(), library.sonames.len());
            assert!(library.files().all(|file| Library::of_file(file).unwrap().title == library.title));
            assert!(library.runs_on.iter().all(|needed| ROCM.iter().any(|known| known.name == needed.name)));
        }
    }
}
