//! What each reader of foreign bytes must do, whatever the bytes: give a result or an error, and never panic.
//!
//! Each function is a target of `cargo fuzz` and the property of a seeded test. It returns whether the reader accepted
//! the bytes, by which the tests know that their damage leaves something to read.

use std::fs;

use dump_capture::{Capture, Event, Launch, Process};
use ptx_abi::{Emit, Kernel, Options, Response, Target, wire};
use ptx_container::HostBinary;
use ptx_jit::{Cache, Key, Program};
use tempfile::TempDir;

/// Under `cargo fuzz` the fuzzer; otherwise a program that tries the files that it is given.
#[macro_export]
macro_rules! program {
    ($target:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $crate::$target(bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|file| std::fs::read(file).map(|bytes| _ = $crate::$target(&bytes)))
        }
    };
}

/// The parser, the index, the linker and the compiler's front end.
pub fn ptx(text: &[u8]) -> bool {
    // Text inside a container is not checked at load, so it reaches the later stages with its faults.
    let bundled = ptx_container::bundle::write(&[&String::from_utf8_lossy(text)]);
    let translated = Program::new(&bundled).is_ok_and(|program| translate(&program));
    Program::new(text).is_ok() && translated
}

fn translate(program: &Program) -> bool {
    for variable in program.variables().filter_map(|symbol| program.variable(&symbol).ok()) {
        let bytes = variable.relocated(|_| Ok::<_, ()>(u64::MAX)).expect("every address is known");
        assert!(bytes.len() as u64 <= variable.size, "the driver would write past the variable");
    }
    let targets = ["gfx1100", "gfx942"].map(|name| name.parse::<Target>().expect("it is a target"));
    let translates = |(name, target)| {
        let request = program.request(name, target, Options::default(), Emit::Ir).expect("the kernel is listed");
        program.kernel(name).is_ok() && ptx_ir::translate(&request).is_ok_and(|ir| !ir.to_string().is_empty())
    };
    program.kernels().zip(targets.into_iter().cycle()).filter(|&job| translates(job)).count() > 0
}

/// The readers of fatbins, cubins and host binaries.
pub fn image(file: &[u8]) -> bool {
    let has_ptx = |image: &&[u8]| {
        _ = ptx_container::machine_code_kernels(image);
        ptx_container::extract_ptx(image, ptx_jit::CAPABILITY).inspect(|units| assert!(!units.is_empty())).is_ok()
    };
    HostBinary::modules_in(file).is_ok_and(|modules| modules.concat().into_iter().filter(has_ptx).count() > 0)
}

/// The reader of cache entries, and that of a worker's answers, which hold the same.
pub fn cache(bytes: &[u8]) -> bool {
    thread_local!(static ENTRY: Entry = Entry::new());
    let answer = wire::receive::<Response>(&mut &bytes[..]);
    let is_hit = ENTRY.with(|entry| {
        fs::write(entry.cache.path(entry.key), bytes).expect("the folder is writable");
        entry.cache.get(entry.key).inspect(|found| assert_eq!(found.as_ref(), Ok(&entry.kernel))).is_some()
    });
    is_hit || answer.is_ok()
}

/// The reader of captures. The bytes are a process's events, its trace and its memory, with a NUL after the first two.
pub fn capture(bytes: &[u8]) -> bool {
    thread_local!(static FOLDER: TempDir = TempDir::new().expect("there is a folder for temporary files"));
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    let [events, trace, memory] = [(); 3].map(|()| parts.next().unwrap_or_default());
    // Whoever makes a capture by hand can compute its checksums, and a fuzzer cannot.
    let line = |json| [br#"[""#, blake3::hash(json).to_hex()[..16].as_bytes(), br#"","#, json, b"]\n"].concat();
    let events: Vec<_> = events.split(|&byte| byte == b'\n').flat_map(line).collect();
    FOLDER.with(|folder| {
        let (capture, own) = (Capture::create(folder.path()), folder.path().join("process-1"));
        fs::create_dir_all(&own).expect("the folder is writable");
        for (name, contents) in [("events.jsonl", &events[..]), ("trace.json", trace), ("memory.bin", memory)] {
            fs::write(own.join(name), contents).expect("the folder is writable");
        }
        let process = capture.and_then(|capture| capture.process("process-1")).expect("the layout is whole");
        let has_calls = process.calls().is_ok_and(|mut calls| calls.all(|call| call.is_ok()));
        read_launches(&process).is_ok() && has_calls
    })
}

fn read_launches(process: &Process) -> dump_capture::Result<()> {
    for event in process.events()? {
        if let Event::Launch(Launch { inputs: Some(inputs), .. }) = event? {
            let memory = process.memory()?;
            for ((_, size), &id) in inputs.regions.iter().flat_map(|region| region.pieces().zip(&region.chunks)) {
                assert_eq!(memory.read(id, size)?.len(), size);
            }
        }
    }
    Ok(())
}

/// A cache with one kernel in it.
pub struct Entry {
    pub cache: Cache,
    pub key: Key,
    pub kernel: Kernel,
    _folder: TempDir,
}

impl Entry {
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        let program = Program::new(b".version 8.0 .target sm_80 .entry k() {}").expect("it is PTX");
        let request = program.request("k", "gfx1100".parse().expect("it is a target"), Options::default(), Emit::Code);
        let key = Key::new(b"worker", &request.expect("the kernel is there")).expect("a request can be written");
        let folder = TempDir::new().expect("there is a folder for temporary files");
        let cache = Cache { folder: folder.path().to_owned(), max_bytes: 1 << 30 };
        let kernel = Kernel { name: "k".into(), code: (0..200).collect(), ..Kernel::default() };
        cache.put(key, &Ok(kernel.clone())).expect("the temporary folder is writable");
        Self { cache, key, kernel, _folder: folder }
    }
}
