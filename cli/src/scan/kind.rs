//! What a file is, by its first bytes and failing that by its name.

use object::elf;
use ptx_container::Format;

use super::archive::{Archive, Compression};

/// How much of a file [`Kind::of`] needs.
pub const HEAD_BYTES: u64 = 4096;

const ELF_MACHINE_CUDA: u16 = 190;

/// Archives and file systems that are not opened: 7z, RAR, cab, LZ4, lzip, compress, xar, other kinds of cpio, and
/// Flatpak.
const OTHER_ARCHIVES: &[&[u8]] = &[
    b"7z\xbc\xaf\x27\x1c",
    b"Rar!\x1a\x07",
    b"MSCF\0\0\0\0",
    b"\x04\x22\x4d\x18",
    b"LZIP\x01",
    b"\x1f\x9d\x90",
    b"xar!\0",
    b"070707",
    b"07070X",
    b"flatpak\0",
];
const OTHER_ARCHIVE_ENDINGS: &[&str] = &["iso", "img", "sif", "qcow2", "vmdk", "dmg", "msi", "lzma", "lzo", "br"];

/// A file with such a name that is nothing we know is damaged.
const CODE_ENDINGS: &[&str] = &[
    "appimage", "bz2", "conda", "cubin", "deb", "fatbin", "gz", "jar", "o", "rpm", "tar", "tgz", "whl", "xz", "zip",
    "zst", "7z", "rar",
];

const MODULE_ENDINGS: &[&str] =
    &["py", "pyc", "ipynb", "sh", "bash", "pl", "pm", "rb", "js", "lua", "jl", "r", "tcl", "class", "bat", "ps1"];

/// A module with none of these in its text does not reach a GPU by itself.
const GPU_WORDS: &[&str] = &["cuda", "nvrtc", "cupy", "numba", "triton", "torch", "jax", "tensorflow", "taichi"];

#[derive(Clone, Copy)]
pub enum Kind {
    /// An x86-64 ELF file.
    Host,
    /// PTX, a fatbin or a cubin.
    Image,
    Compressed(Compression),
    Archive(Archive),
    /// A static library or a Debian package.
    Ar,
    Unjudged(Unjudged),
    /// It is not what its name says.
    Damaged,
    Data,
}

/// Why it cannot be told what a file does with CUDA.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unjudged {
    Archive,
    Packed,
    Bitcode,
    Windows,
    Foreign,
    CudaSource,
    /// It starts with `#!`.
    Script,
    /// Interpreted code that is not marked as a program.
    Module,
    GpuModule,
    NvidiaLibrary,
}

impl Unjudged {
    pub fn description(self) -> &'static str {
        match self {
            Self::Archive => "an archive of a kind that Carmine does not open",
            Self::Packed => "a program with more packed inside it",
            Self::Bitcode => "LLVM bitcode",
            Self::Windows => "a Windows program",
            Self::Foreign => "a program for another system or processor",
            Self::CudaSource => "CUDA source code",
            Self::Script => "a script",
            Self::Module => "a script or a module",
            Self::GpuModule => "a script or a module that names CUDA or a GPU framework",
            Self::NvidiaLibrary => "a part of NVIDIA's driver that Carmine does not replace",
        }
    }

    pub fn of_module(text: &[u8]) -> Self {
        let text = text.to_ascii_lowercase();
        let is_letter = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphabetic);
        // "jax" ends other words, whereas "pycuda" and "libtorch" count.
        let mentions = |word: &&str| {
            memchr::memmem::find_iter(&text, word).any(|at| word.len() > 3 || !is_letter(at.checked_sub(1)))
        };
        if GPU_WORDS.iter().any(mentions) { Self::GpuModule } else { Self::Module }
    }
}

impl Kind {
    pub fn of(file_name: &str, head: &[u8]) -> Self {
        Self::by_content(head).unwrap_or_else(|| Self::by_name(file_name, head))
    }

    pub fn by_content(head: &[u8]) -> Option<Self> {
        Some(match head {
            // A tar file starts with a member's name, which may look like anything.
            _ if head.get(257..263).is_some_and(|magic| matches!(magic, b"ustar\0" | b"ustar ")) => {
                Self::Archive(Archive::Tar)
            }
            [0x7f, b'E', b'L', b'F', ..] => Self::of_elf(head),
            _ if Format::of(head) != Format::Text => Self::Image,
            [0x1f, 0x8b, 8, ..] => Self::Compressed(Compression::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Compression::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Compressed(Compression::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => Self::Compressed(Compression::Bzip2),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Archive(Archive::Zip),
            [b'h', b's', b'q', b's', ..] => Self::Archive(Archive::Squashfs),
            [0xed, 0xab, 0xee, 0xdb, ..] => Self::Archive(Archive::Rpm),
            [b'0', b'7', b'0', b'7', b'0', b'1' | b'2', rest @ ..] if is_hexadecimal(rest.get(..104)) => {
                Self::Archive(Archive::Cpio)
            }
            _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => Self::Ar,
            _ if OTHER_ARCHIVES.iter().any(|magic| head.starts_with(magic)) => Self::Unjudged(Unjudged::Archive),
            [b'M', b'Z', ..] if memchr::memmem::find(head, b"PE\0\0").is_some() => Self::Unjudged(Unjudged::Windows),
            // Mach-O. Its files for several processors share their magic with Java's classes, whose version is higher.
            [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 0..=30, ..] => {
                Self::Unjudged(Unjudged::Foreign)
            }
            [b'B', b'C', 0xc0, 0xde, ..] => Self::Unjudged(Unjudged::Bitcode),
            [b'#', b'!', b'/' | b' ', ..] => Self::Unjudged(Unjudged::Script),
            _ => return None,
        })
    }

    fn of_elf(head: &[u8]) -> Self {
        let Some(&[low, high]) = head.get(18..20) else { return Self::Damaged };
        match u16::from_le_bytes([low, high]) {
            elf::EM_X86_64 if head[4] == elf::ELFCLASS64 => Self::Host,
            ELF_MACHINE_CUDA => Self::Image,
            elf::EM_AMDGPU | elf::EM_BPF => Self::Data,
            _ => Self::Unjudged(Unjudged::Foreign),
        }
    }

    fn by_name(file_name: &str, head: &[u8]) -> Self {
        let ending = file_name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default();
        let is_linker_script =
            || ["GROUP", "INPUT"].iter().any(|word| memchr::memmem::find(head, word.as_ref()).is_some());
        match ending.as_str() {
            "ptx" => Self::Image,
            "cu" => Self::Unjudged(Unjudged::CudaSource),
            "exe" | "dll" | "pyd" => Self::Unjudged(Unjudged::Windows),
            // The oldest kind, and an empty one, have no magic number.
            "tar" if !head.is_empty() => Self::Archive(Archive::Tar),
            ending if MODULE_ENDINGS.contains(&ending) => Self::Unjudged(Unjudged::Module),
            ending if OTHER_ARCHIVE_ENDINGS.contains(&ending) => Self::Unjudged(Unjudged::Archive),
            ending if CODE_ENDINGS.contains(&ending) => Self::Damaged,
            _ if is_library(file_name) && !is_linker_script() => Self::Damaged,
            _ => Self::Data,
        }
    }
}

fn is_hexadecimal(text: Option<&[u8]>) -> bool {
    text.is_some_and(|text| text.iter().all(u8::is_ascii_hexdigit))
}

fn is_library(file_name: &str) -> bool {
    let unversioned = file_name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    file_name.ends_with(".so")
        || file_name.starts_with("lib") && (unversioned.ends_with(".so") || file_name.ends_with(".a"))
}
