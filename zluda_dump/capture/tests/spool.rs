//! What goes through a spool reads as if it had been written at once, wherever its process dies.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use dump_capture::calls::{Call, Origin};
use dump_capture::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

const TEXTS: [&str; 3] = ["events.jsonl", "calls.txt", "trace.json"];

struct Recording {
    folder: TempDir,
    process: Process,
}

impl Recording {
    /// Of a process that dies after so many launches. No thread empties its spool.
    fn new(launches: u64, name_bytes: usize, spools: bool) -> Self {
        let folder = TempDir::new_in("/dev/shm").unwrap();
        let process = Capture::create(folder.path()).unwrap().add_process(7).unwrap();
        let mut log = process.create_log(Origin { pid: 7, nanoseconds: 1000 }, "program").unwrap();
        assert!(!spools || log.start_spool().is_some());
        for number in 1..=launches {
            let (kernel, mut arguments) = ("k".repeat(name_bytes), Vec::new());
            for value in [Value::Signed(-1), Value::Unsigned(number), Value::Address(16), Value::Text("\"é\"")] {
                CallArgument { name: "a", value }.add_to(&mut arguments);
            }
            let (function, result, start) = ("cuLaunchKernel", "CUDA_SUCCESS", 1_000_000 * number + 1000);
            let call =
                RawCall { function, thread: 8, start, nanoseconds: 1260, arguments: &arguments, result, note: "k" };
            let shape = Shape { grid: [1, 2, 3], block: [4, 5, 6], shared_bytes: 7, cooperative: true, cluster: None };
            log.event(&Event::Launch(Launch { number, kernel, module: Some(1), shape, ..Launch::default() })).unwrap();
            if number == 2 {
                log.event(&Event::Graph { thread: 8 }).unwrap();
            }
            log.call(call).unwrap();
        }
        Self { folder, process }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("process-7").join(name)
    }

    fn contents(&self) -> Result<(Vec<Event>, Vec<Call>)> {
        Ok((self.process.events()?.map_while(Result::ok).collect(), self.process.calls()?.collect::<Result<_>>()?))
    }
}

#[test]
fn a_spool_that_is_left_behind_is_read_and_sealed_as_the_text_would_be() {
    // These fit the ring, go round it, and are too long for it.
    for (launches, name_bytes) in [(5, 10), (250, 10_000), (3, 1 << 20)] {
        let [direct, spooled] = [false, true].map(|spools| Recording::new(launches, name_bytes, spools));
        for name in TEXTS {
            let mut file = fs::File::options().append(true).open(spooled.file(name)).unwrap();
            file.write_all(b"a flush that the crash tore\n").unwrap();
        }
        let contents = direct.contents().unwrap();
        assert!(contents.1.len() as u64 == launches && spooled.contents().unwrap() == contents);
        direct.process.seal().and(spooled.process.seal()).unwrap();
        assert!(TEXTS.iter().all(|name| fs::read(direct.file(name)).unwrap() == fs::read(spooled.file(name)).unwrap()));
        assert!(!spooled.file("spool.bin").exists());
        let line = "0.001000 [8] cuLaunchKernel(a=-1, a=1, a=0x10, a=\"é\") = CUDA_SUCCESS <1.3 us>  # k\n";
        assert!(fs::read_to_string(spooled.file("calls.txt")).unwrap().starts_with(line));
    }
}

/// The bytes are written out here, so that a change of the encoding fails this test.
#[test]
fn the_first_form_of_a_spool_still_opens() {
    let recording = Recording::new(0, 0, false);
    let entries = b"\x01\x09\x08\x01k\x01\x02\x01\x02\x03\x04\x05\x06\x80\x01\x01\x01\x02\x01\x01\
        \x00\x02cu\x08\xe8\x07\xd0\x0f\x11\x01a\x00\x01\x01b\x01\x02\x01c\x02\x10\x01d\x03\x01e\x02ok\x01n";
    let trace_end = fs::metadata(recording.file("trace.json")).unwrap().len() - 2;
    let mut header = [0; 32];
    (header[0], header[3], header[11]) = (u64::from_le_bytes(*b"CARMINE\x02"), 1, trace_end);
    header[16] = entries.len() as u64;
    let mut bytes = [header.map(u64::to_le_bytes).as_flattened(), entries].concat();
    bytes.resize(256 + 64, 0);
    fs::write(recording.file("spool.bin"), bytes).unwrap();

    let (events, calls) = recording.contents().unwrap();
    let (grid, block, cluster) = ([1, 2, 3], [4, 5, 6], Some([2, 1, 1]));
    let shape = Shape { grid, block, shared_bytes: 128, cooperative: true, cluster };
    let launch = Launch { number: 9, thread: 8, kernel: "k".into(), module: Some(2), shape, ..Launch::default() };
    assert_eq!(events, [Event::Launch(launch)]);
    let [Call { function, thread: 8, start: 1.0, microseconds: 2.0, detail }] = &calls[..] else { panic!("{calls:?}") };
    assert_eq!(
        [function, &detail.arguments, &detail.result, &detail.note],
        ["cu", "a=-1, b=2, c=0x10, d=e", "ok", "n"]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::with_cases(64) })]

    #[test]
    fn a_damaged_spool_is_read_or_refused_by_name(edits in prop::collection::vec(any::<(Index, u8)>(), 1..6)) {
        let recording = Recording::new(4, 10, true);
        let mut bytes = fs::read(recording.file("spool.bin")).unwrap();
        edits.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes[..640]) = *byte);
        fs::write(recording.file("spool.bin"), bytes).unwrap();
        prop_assert!(recording.contents().err().is_none_or(|error| error.to_string().contains("process-7/")));
    }
}
