//! `check` names the files that it cannot judge, and does not call them well.

use std::fs;

use carmine_tests::Launch;
use serde_json::json;
use tempfile::TempDir;

use crate::check::{check, gaps, library_with_kernels, report};

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

#[test]
fn each_kind_is_named_whether_it_was_given_or_come_upon() {
    let shell = fs::read("/bin/sh").unwrap();
    let for_arm = [&shell[..18], &[183], &shell[19..]].concat();
    let installer = [&shell[..], &[7; 4096]].concat();
    let files: [(&str, &[u8], &str); 10] = [
        ("setup", b"MZ\x90\0PE\0\0", "a Windows program"),
        ("launch", b"#!/bin/sh\nexec ./app\n", "a script"),
        ("util.py", b"import os\n", "a script or a module"),
        ("train.py", b"import cupy\n", "a script or a module that names CUDA or a GPU framework"),
        ("kernel.cu", b"__global__ void k() {}\n", "CUDA source code"),
        ("app.7z", b"7z\xbc\xaf\x27\x1c\0\x04", "an archive of a kind that Carmine does not open"),
        ("lto.o", b"BC\xc0\xde", "LLVM bitcode"),
        ("mac", b"\xcf\xfa\xed\xfe", "a program for another system or processor"),
        ("arm", &for_arm, "a program for another system or processor"),
        ("installer", &installer, "a program with more packed inside it"),
    ];
    for (name, bytes, reason) in files {
        let folder = folder_with(&[(name, bytes)]);
        let file = folder.path().join(name);
        for report in [report(&folder, 1), report(&file, 1)] {
            assert_eq!((&report["verdict"], &report["files"][0]["path"]), (&json!("unknown"), &json!(file)));
            assert_eq!(gaps(&report), [("not_judged", reason)]);
        }
    }
}

#[test]
fn data_and_plain_modules_beside_a_library_are_no_gap() {
    let library = fs::read(library_with_kernels()).unwrap();
    let data: [(&str, &[u8]); 3] = [("weights", b"\0\x01\x02"), ("README", b"MZ"), ("libm.so", b"GROUP ( libm.so.6 )")];
    assert_eq!(report(folder_with(&data).path(), 0)["verdict"], "no_cuda");

    let folder = folder_with(&[&data[..], &[("native.so", &library), ("ajax.py", b"import ajax\n")]].concat());
    assert_eq!(report(&folder, 0)["verdict"], "runs");
    let named = check(folder.path().join("ajax.py")).arg(folder.path()).run();
    assert!(named.status.code() == Some(1) && named.stdout.contains("ajax.py"), "{named}");
}

#[test]
fn a_part_of_nvidias_driver_alone_is_not_called_free_of_cuda() {
    let report = report(folder_with(&[("libnvcuvid.so.1", &fs::read("/bin/sh").unwrap())]).path(), 1);
    assert_eq!(gaps(&report), [("not_judged", "a part of NVIDIA's driver that Carmine does not replace")]);
}

#[test]
fn many_scripts_hide_neither_the_kernels_nor_an_archive() {
    let folder = folder_with(&[("native.so", &fs::read(library_with_kernels()).unwrap())]);
    (0..100).for_each(|number| fs::write(folder.path().join(format!("{number}")), "#!/bin/sh\n").unwrap());
    let precompile = || Launch::carmine().args(["precompile", "--target", "gfx1100"]).arg(folder.path());
    precompile().succeeds();

    fs::write(folder.path().join("more.rar"), b"Rar!\x1a\x07\0").unwrap();
    let report = report(&folder, 1);
    assert_eq!((&report["verdict"], gaps(&report).len()), (&json!("partly"), 101));
    let table = check(&folder).run().stdout;
    assert!(["native.so", "more.rar", "and 92 more"].iter().all(|text| table.contains(text)), "{table}");
    assert!(table.lines().count() < 20, "{table}");
    let outcome = precompile().run();
    assert!(outcome.status.code() == Some(1) && outcome.stderr.contains("more.rar: it is an archive"), "{outcome}");
}
