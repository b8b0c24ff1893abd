//! A capture reads back as it was written, or gives an error: never other contents, and never a panic.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use dump_capture::calls::Origin;
use dump_capture::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

const JOURNAL: &str = "process-7/events.jsonl";
const MEMORY: &str = "process-7/memory.bin";
const PTX: &str = ".version 8.0\n.target sm_86\n.entry k() { ret; }\n";

fn chunk() -> Vec<u8> {
    (0..200u8).map(|index| index.wrapping_mul(index)).collect()
}

/// A process that loads a module and launches a kernel, whose name needs escaping, on a region that `edit` may change.
fn write(edit: impl FnOnce(&mut Region)) -> (TempDir, Log) {
    let folder = TempDir::new().unwrap();
    let capture = Capture::create(folder.path()).unwrap();
    let process = capture.add_process(7).unwrap();
    let chunks = vec![process.create_memory().unwrap().store(&chunk()).unwrap()];
    let mut region = Region { address: 0x1000, size: 200, variable: None, chunks };
    edit(&mut region);
    let inputs = Some(Inputs { arguments: vec![Argument(vec![0, 0x10, 0xff])], regions: vec![region] });
    let mut journal = process.create_log(Origin { pid: 7, nanoseconds: 0 }, "program").unwrap();
    let module = Module { number: 1, units: vec![capture.store_unit(PTX).unwrap()], ..Module::default() };
    journal.event(&Event::Module(module)).unwrap();
    journal.event(&Event::Launch(Launch { kernel: "../\"\n\x1b".into(), inputs, ..Launch::default() })).unwrap();
    let (function, result) = ("cuInit", "CUDA_SUCCESS");
    journal
        .call(RawCall { function, thread: 7, start: 1500, nanoseconds: 2000, arguments: &[], result, note: "" })
        .unwrap();
    (folder, journal)
}

fn finished(edit: impl FnOnce(&mut Region)) -> TempDir {
    let (folder, mut journal) = write(edit);
    journal.event(&Event::End { exited: true }).unwrap();
    folder
}

/// The events, and the text and memory that they lead to.
fn read(folder: &Path) -> Result<(Vec<Event>, Vec<Vec<u8>>)> {
    let capture = Capture::open(folder)?;
    let process = capture.process("process-7")?;
    let (events, mut contents) = (process.events()?.collect::<Result<Vec<_>>>()?, Vec::new());
    for event in &events {
        match event {
            Event::Module(module) => contents.push(capture.unit(module.units[0])?.into_bytes()),
            Event::Launch(Launch { inputs: Some(Inputs { regions, .. }), .. }) => {
                for ((_, size), &id) in regions[0].pieces().zip(&regions[0].chunks) {
                    contents.push(process.memory()?.read(id, size)?);
                }
            }
            _ => {}
        }
    }
    process.calls()?.collect::<Result<Vec<_>>>()?;
    Ok((events, contents))
}

fn error_of(folder: &TempDir) -> String {
    read(folder.path()).unwrap_err().to_string()
}

fn any_file() -> impl Strategy<Value = String> {
    let unit = format!("modules/{}", UnitId::of(PTX).file_name());
    proptest::sample::select(Vec::from(
        ["capture.json", JOURNAL, MEMORY, "process-7/trace.json", &unit].map(String::from),
    ))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn changed_bytes_never_read_as_other_contents(
        file in any_file(),
        edits in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let folder = finished(|_| ());
        let (intact, path) = (read(folder.path()).unwrap(), folder.path().join(file));
        let mut bytes = fs::read(&path).unwrap();
        edits.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        fs::write(path, bytes).unwrap();
        prop_assert!(read(folder.path()).ok().is_none_or(|contents| contents == intact));
    }

    #[test]
    fn a_truncated_file_is_noticed(file in any_file(), length: Index) {
        let folder = finished(|_| ());
        let bytes = fs::read(folder.path().join(&file)).unwrap();
        // The manifest's last byte is only a newline.
        fs::write(folder.path().join(&file), &bytes[..length.index(bytes.len() - 1)]).unwrap();
        prop_assert!(error_of(&folder).contains(&file));
    }

    #[test]
    fn a_region_that_lies_is_refused(
        address: u64,
        size in prop_oneof![0..200u64, 201..1u64 << 20, any::<u64>()],
        id: u64,
    ) {
        let folder = finished(|region| (region.address, region.size) = (address >> (id % 64), size));
        prop_assert!(read(folder.path()).is_err());
        let folder = finished(|region| region.chunks[0] = ChunkId((id >> (address % 64)).max(9)));
        prop_assert!(read(folder.path()).is_err());
    }
}

#[test]
fn what_was_written_reads_back() {
    let (events, contents) = read(finished(|_| ()).path()).unwrap();
    assert!(matches!(&events[1], Event::Launch(launch) if launch.kernel == "../\"\n\x1b"));
    assert_eq!(contents, [PTX.into(), chunk()]);
}

#[test]
fn memory_is_stored_once_and_zeros_not_at_all() {
    let folder = TempDir::new().unwrap();
    let mut memory = Capture::create(folder.path()).unwrap().add_process(7).unwrap().create_memory().unwrap();
    let (first, size) = (memory.store(&vec![1; CHUNK_SIZE]).unwrap(), memory.size());
    assert_eq!([1, 0].map(|byte| memory.store(&vec![byte; CHUNK_SIZE]).unwrap()), [first, ChunkId::ZEROS]);
    assert!(memory.size() == size && size < 100);
}

#[test]
fn a_journal_is_sealed_only_once_its_process_has_gone() {
    let (folder, journal) = write(|_| ());
    let process = Capture::open(folder.path()).unwrap().process("process-7").unwrap();
    process.seal().unwrap();
    assert!(error_of(&folder).contains("cut short"));
    drop(journal);
    let path = folder.path().join(JOURNAL);
    fs::write(&path, [&fs::read(&path).unwrap()[..], b"[\"a line that the crash tore"].concat()).unwrap();
    process.seal().unwrap();
    assert_eq!(read(folder.path()).unwrap().0[2..], [Event::End { exited: false }]);
}

#[test]
fn events_and_fields_of_a_later_release_are_passed_over_and_a_later_version_is_refused() {
    let folder = finished(|_| ());
    let line = |json: &str| format!("[\"{}\",{json}]\n", &blake3::hash(json.as_bytes()).to_hex()[..16]);
    let lines = [r#"{"event":"novelty","size":1}"#, r#"{"event":"end","exited":true,"novelty":1}"#].map(line);
    fs::write(folder.path().join(JOURNAL), lines.concat()).unwrap();
    assert_eq!(read(folder.path()).unwrap().0, [Event::Unknown, Event::End { exited: true }]);
    fs::write(folder.path().join("capture.json"), r#"{"format":"carmine-capture","version":2}"#).unwrap();
    assert_eq!(error_of(&folder), "the capture's format is version 2, and this release reads up to 1");
}

#[test]
fn links_lead_nowhere() {
    for name in [MEMORY, JOURNAL, "process-7", "modules", "capture.json"] {
        let (folder, outside) = (finished(|_| ()), TempDir::new().unwrap());
        fs::rename(folder.path().join(name), outside.path().join("moved")).unwrap();
        symlink(outside.path().join("moved"), folder.path().join(name)).unwrap();
        assert!(error_of(&folder).contains(&format!("{name} is damaged")), "{name}");
    }
    let (folder, outside) = (finished(|_| ()), TempDir::new().unwrap());
    symlink(outside.path().join("victim"), folder.path().join(format!("modules/{}.txt", UnitId::of(PTX)))).unwrap();
    Capture::open(folder.path()).unwrap().store_diagnostics(UnitId::of(PTX), "text").unwrap();
    assert!(!outside.path().join("victim").exists());
}

#[test]
fn a_line_without_end_is_refused_at_its_limit() {
    let folder = finished(|_| ());
    fs::File::create(folder.path().join(JOURNAL)).unwrap().set_len(1 << 32).unwrap();
    assert!(error_of(&folder).ends_with("line 1: it is too long"));
}
