//! `check` and `precompile` look inside archives and packages, and into programs without section headers.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::{Path, PathBuf};

use backhand::{FilesystemWriter, NodeHeader};
use carmine_tests::{Build, Cuda, Launch};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::check::{KERNELS, check, gaps, library_needing, library_with_kernels, report};

/// Runs shell commands in a new folder that has the library as `app/native.so`, and an empty `out`.
fn workshop(commands: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let start = r#"cd "$0"; mkdir app out; cp "$1" app/native.so; echo notes > app/notes.txt
        pack() { python3 -c 'import shutil, sys; shutil.make_archive(*sys.argv[1:3], ".", sys.argv[3])' "$@"; }"#;
    let script = format!("{start}\n{commands}");
    Launch::plain("sh").args(["-ec", &script]).arg(folder.path()).arg(library_with_kernels()).succeeds();
    folder
}

/// Asserts that `check`, given the folder, finds both kernels in each of these files and nothing else.
#[track_caller]
fn assert_found(folder: &Path, files: &[&str]) {
    let report = report(folder, 0);
    let found =
        report["files"].as_array().unwrap().iter().map(|file| json!([file["path"], file["kernels"]["runnable"]]));
    let expected = files.iter().map(|file| json!([folder.join(file), ["number_threads", "scale_all"]]));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}

fn zstd(file: PathBuf) {
    zstd::stream::copy_encode(File::open(&file).unwrap(), File::create(file.with_added_extension("zst")).unwrap(), 1)
        .unwrap();
    fs::remove_file(file).unwrap();
}

#[test]
fn archives_are_opened_whatever_their_names_and_however_nested() {
    let folder = workshop(
        "for kind in tar gztar bztar xztar zip; do pack out/a $kind app; done
         pack out/z tar app; cp out/a.tar.gz out/nameless; gzip < app/native.so > out/native.so.gz
         mkdir inner; cp out/a.zip inner; pack out/outer gztar inner",
    );
    let out = folder.path().join("out");
    zstd(out.join("z.tar"));
    let found = [
        "a.tar/app/native.so",
        "a.tar.bz2/app/native.so",
        "a.tar.gz/app/native.so",
        "a.tar.xz/app/native.so",
        "a.zip/app/native.so",
        "nameless/app/native.so",
        "native.so.gz",
        "outer.tar.gz/inner/a.zip/app/native.so",
        "z.tar.zst/app/native.so",
    ];
    assert_found(&out, &found);

    let cache = TempDir::new().unwrap();
    let precompile =
        Launch::carmine().env("CARMINE_CACHE_DIR", cache.path()).args(["precompile", "--target", "gfx1100"]);
    assert!(precompile.arg(out).succeeds().stdout.starts_with("18 kernels compiled"));
}

#[test]
fn packages_are_opened_and_their_installation_scripts_passed_over() {
    let folder = workshop(
        "mkdir hooks; echo '#!/bin/sh' > hooks/postinst; echo 2.0 > debian-binary
         pack control gztar hooks; pack data xztar app; ar rc out/a.deb debian-binary control.tar.gz data.tar.xz
         pack info-a tar hooks; pack pkg-a tar app",
    );
    let file = |name| folder.path().join(name);
    zstd(file("info-a.tar"));
    zstd(file("pkg-a.tar"));
    let members = ["out/a.conda", "info-a.tar.zst", "pkg-a.tar.zst"].map(file);
    Launch::plain("python3").args(["-m", "zipfile", "-c"]).args(members).succeeds();

    let library = || File::open(library_with_kernels()).unwrap();
    let member = cpio::NewcBuilder::new("./usr/native.so").mode(0o100_644);
    let payload = cpio::write_cpio([(member, library())].into_iter(), Vec::new()).unwrap();
    let lead = [&b"\xed\xab\xee\xdb"[..], &[0; 92]].concat();
    // One entry and three bytes of data.
    let header = [&b"\x8e\xad\xe8\x01\0\0\0\0\0\0\0\x01\0\0\0\x03"[..], &[0; 19]].concat();
    let rpm = [lead, header.clone(), vec![0; 5], header, zstd::encode_all(&payload[..], 1).unwrap()];
    fs::write(file("out/a.rpm"), rpm.concat()).unwrap();

    let (mut filesystem, mut image) = (FilesystemWriter::default(), Cursor::new(Vec::new()));
    filesystem.push_file(library(), "native.so", NodeHeader::default()).unwrap();
    filesystem.write(&mut image).unwrap();
    fs::write(file("out/a.AppImage"), [fs::read("/bin/sh").unwrap(), image.into_inner()].concat()).unwrap();

    let found = [
        "a.AppImage/native.so",
        "a.conda/pkg-a.tar.zst/app/native.so",
        "a.deb/data.tar.xz/app/native.so",
        "a.rpm/usr/native.so",
    ];
    assert_found(&file("out"), &found);
}

#[test]
fn the_objects_of_a_static_library_are_linked_together() {
    let object = |file| Build::nvcc(Cuda::V13, file).args(["-c", "-rdc=true", "-DSEPARATE"]).finish();
    let objects = format!("'{}' '{}'", object(KERNELS).display(), object("tests/cli/scale.cu").display());
    let imports = Build::new("cc", "tests/cli/imports.c").arg("-c").finish();
    let folder = workshop(&format!(
        "cp {objects} .; ar rc out/libwhole.a kernels scale; ar rcT out/libthin.a kernels scale
         cp out/libwhole.a .; pack out/packed gztar libwhole.a; ar rc libimports.a '{}'",
        imports.display()
    ));
    assert_found(&folder.path().join("out"), &["libthin.a", "libwhole.a", "packed.tar.gz/libwhole.a"]);
    let imports = report(folder.path().join("libimports.a"), 1);
    assert_eq!(gaps(&imports), [("function", "cuGLInit"), ("function", "cublasXtMaxBoards")]);

    fs::remove_file(folder.path().join("scale")).unwrap();
    assert_eq!(report(folder.path().join("out/libthin.a"), 1)["files"][0]["gaps"][0]["kind"], "unreadable");
}

#[test]
fn a_program_is_judged_the_same_without_its_section_headers() {
    let separate = Build::nvcc(Cuda::V12, KERNELS).source("tests/cli/scale.cu").args(["-rdc=true", "-DSEPARATE"]);
    let machine_code = Build::nvcc_without_target(Cuda::V13, KERNELS).arg("-gencode=arch=compute_89,code=sm_89");
    let importer = library_needing(library_with_kernels());
    for (program, status) in
        [(library_with_kernels(), 0), (separate.finish(), 0), (machine_code.finish(), 1), (importer, 1)]
    {
        let folder = TempDir::new().unwrap();
        let (file, mut bytes) = (folder.path().join("program"), fs::read(program).unwrap());
        fs::write(&file, &bytes).unwrap();
        let whole = report(&file, status);
        assert_ne!(whole["files"], json!([]));
        // e_shoff, and e_shentsize to e_shstrndx.
        bytes[40..48].fill(0);
        bytes[58..64].fill(0);
        fs::write(&file, &bytes).unwrap();
        assert_eq!(report(&file, status), whole);
    }
}

#[test]
fn an_archive_that_cannot_be_read_to_its_end_is_named() {
    let folder = workshop(
        "for kind in tar gztar bztar xztar zip; do pack a $kind app; done; ar rc a.deb a.tar.xz
         for file in a.*; do head -c $(($(wc -c < $file) / 2)) $file > out/$file; done
         head -c -4 a.tar.gz > out/checksum.tgz; echo 'Not found' > out/page.conda; : > out/libempty.so.1
         cp app/notes.txt deep; for layer in $(seq 20); do gzip deep; mv deep.gz deep; done; cp deep out",
    );
    for entry in fs::read_dir(folder.path().join("out")).unwrap() {
        let report: Value = report(entry.unwrap().path(), 1);
        assert!(gaps(&report).iter().all(|(kind, _)| *kind == "unreadable"), "{report}");
    }
    let outcome = check(folder.path().join("a.zip")).env("TMPDIR", folder.path().join("app")).full_disk("/app/").run();
    assert!(outcome.status.code() == Some(1) && outcome.stdout.contains("No space left on device"), "{outcome}");
}
