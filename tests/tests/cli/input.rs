//! PTX as people save it, and PTX beyond the limits.

use std::fs;

use carmine_tests::{Build, Cuda, Launch, Outcome};
use tempfile::TempDir;

/// Compiles the bytes from a file whose path has spaces and accents, and gives the code too.
fn compile(bytes: impl AsRef<[u8]>, kernel: &str) -> (Outcome, Vec<u8>) {
    let folder = TempDir::with_prefix("mes données ").unwrap();
    let (file, code) = (folder.path().join("noyau é.ptx"), folder.path().join("code"));
    fs::write(&file, bytes).unwrap();
    let command = Launch::carmine().args(["compile", "--target", "gfx1100", "--kernel", kernel, "-o"]);
    (command.args([&code, &file]).run(), fs::read(code).unwrap_or_default())
}

fn clean() -> String {
    fs::read_to_string(Build::nvcc(Cuda::V13, "tests/cli/kernels.cu").arg("-ptx").finish()).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, reason: &str) {
    let (outcome, _) = compile(bytes, "k");
    assert!(outcome.status.code() == Some(1) && outcome.stderr.contains(reason), "{outcome}");
}

#[test]
fn however_it_was_saved_it_gives_the_same_code() {
    let clean = clean();
    let (outcome, expected) = compile(&clean, "scale_all");
    assert!(!expected.is_empty(), "{outcome}");
    let variants: [(&str, Vec<u8>); 8] = [
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{feff}{clean}").into()),
        ("tabs", clean.replace(' ', "\t").into()),
        ("spaces", clean.replace('\t', "    ").into()),
        ("UTF-8 comments", clean.replace(";\n", "; // größer als 零 {\n").into()),
        ("a Latin-1 comment", [b"/* gr\xf6\xdfer */", clean.as_bytes()].concat()),
        ("no final newline", clean.trim_end().into()),
        ("a final NUL", format!("{clean}\0").into()),
    ];
    for (name, bytes) in variants {
        let (outcome, code) = compile(bytes, "scale_all");
        assert!(code == expected, "{name} changes the code\n{outcome}");
    }
}

#[test]
fn utf16_is_named() {
    for mark in ["\u{feff}", ""] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = format!("{mark}{}", clean()).encode_utf16().flat_map(order).collect();
            assert_refused(bytes, "UTF-16; save it as UTF-8");
        }
    }
}

#[test]
fn each_limit_is_named() {
    let kernel = |body: &str| format!(".version 8.0 .target sm_86 .address_size 64 .entry k() {{ {body} }}");
    assert_refused(kernel(&"{".repeat(1 << 20)), "nesting is deeper than 100 levels");
    assert_refused(kernel(".reg .u32 %r<4294967296>;"), "at most 4294967295 registers");
    assert_refused(kernel(".local .u32 x[1 << 40][1 << 40];"), "at most 1 TiB");
    assert_refused(kernel(".local .align 2147483648 .u32 x;"), "an alignment can be at most 65536");
    assert_refused(kernel(".local .u32 x[1 << 20]; st.local.u32 [x], 1;"), "larger than a thread's local memory");
    assert_refused(kernel(".shared .u32 x[1 << 20]; st.shared.u32 [x], 1;"), "a block can have 101376");
}
