//! Where the tests find things.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests sit inside the workspace")
}

fn target_dir() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing; {remedy}", path.display());
    path
}

/// A file under `tests/`. An absolute path stands for itself.
pub fn source(path: impl AsRef<Path>) -> PathBuf {
    existing(workspace().join("tests").join(path), "is the name right?")
}

/// A file or folder of the toolchain, such as `llvm/bin/llvm-objdump`.
pub fn toolchain(path: &str) -> PathBuf {
    let link = existing(workspace().join(".toolchain"), "run `cargo xtask setup`");
    existing(link.canonicalize().expect("the link leads somewhere").join(path), "run `cargo xtask setup`")
}

/// The prefix of HIP 7 with all of the manifest's ROCm libraries.
pub fn rocm_with_libraries() -> PathBuf {
    toolchain("rocm-7-libraries")
}

/// The folders of the newest headers of NVIDIA's libraries.
pub fn library_includes() -> impl Iterator<Item = PathBuf> {
    library_manifest::LIBRARIES.into_iter().map(|library| toolchain(library.headers[0].folder).join("include"))
}

/// A file or folder of the Carmine under test, such as `lib/libcuda.so.1`.
pub fn tree(path: &str) -> PathBuf {
    let root = env::var_os("CARMINE_TEST_TREE").map_or_else(|| target_dir().join("stage"), PathBuf::from);
    existing(root.join(path), "run the tests with `cargo xtask test`")
}

/// A folder under `target/` that outlives the test run.
pub fn work_folder(name: &str) -> PathBuf {
    let folder = target_dir().join("end-to-end").join(name);
    fs::create_dir_all(&folder).expect("the target folder is writable");
    folder
}
