//! Reads compressed files and the members of archives, as streams.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use anyhow::{Context, Result, ensure};
use backhand::compression::{CompressionAction, Compressor, DefaultCompressor};
use backhand::{BackhandError, FilesystemCompressor, FilesystemReader, InnerNode, SuperBlock};

/// No real library or package comes near this size.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

#[derive(Clone, Copy)]
pub enum Archive {
    Tar,
    Cpio,
    Rpm,
    Zip,
    Squashfs,
}

/// The bytes of a file, or of a member.
pub enum Source<'a> {
    /// From this offset to its end.
    File(File, u64),
    Stream(&'a mut dyn Read),
}

impl<'a> Source<'a> {
    pub fn into_stream(self) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::File(mut file, offset) => {
                file.seek(io::SeekFrom::Start(offset))?;
                Box::new(BufReader::new(file))
            }
            Self::Stream(stream) => Box::new(stream),
        })
    }

    /// The file and the offset. A stream is copied to a temporary file.
    pub fn into_file(self) -> Result<(File, u64)> {
        let stream = match self {
            Self::File(file, offset) => return Ok((file, offset)),
            Self::Stream(stream) => stream,
        };
        let cannot_unpack = || format!("cannot unpack it into {}", std::env::temp_dir().display());
        let mut file = tempfile::tempfile().with_context(cannot_unpack)?;
        let size = io::copy(&mut stream.take(MAX_UNPACKED_BYTES), &mut file).with_context(cannot_unpack)?;
        ensure!(size < MAX_UNPACKED_BYTES, "it unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30);
        Ok((file, 0))
    }
}

impl Compression {
    pub fn decoder<'a>(self, stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stream)),
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(stream)),
            Self::Zstd => Box::new(zstd::Decoder::new(stream)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(stream)),
        })
    }
}

/// Is shown the name and the contents of each member, or why it cannot be opened.
pub type Visitor<'a> = &'a mut dyn FnMut(&str, Result<&mut dyn Read>);

impl Archive {
    /// Visits the plain files. The one member of an RPM package is its payload, which has no name.
    pub fn members(self, source: Source, visit: Visitor) -> Result<()> {
        match self {
            Self::Tar => tar(source.into_stream()?, visit),
            Self::Cpio => cpio(source.into_stream()?, visit),
            Self::Rpm => rpm(source.into_stream()?, visit),
            // It is found from its end, wherever it starts.
            Self::Zip => zip(source.into_file()?.0, visit),
            Self::Squashfs => source.into_file().and_then(|(file, offset)| squashfs(file, offset, visit)),
        }
    }
}

fn tar(stream: impl Read, visit: Visitor) -> Result<()> {
    let mut archive = tar::Archive::new(stream);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(&name, Ok(&mut entry));
        }
    }
    // A compressed stream's checksum is at its end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

fn cpio(mut stream: impl Read, visit: Visitor) -> Result<()> {
    const FILE_TYPE: u32 = 0o170_000;
    loop {
        let mut member = cpio::NewcReader::new(stream)?;
        let entry = member.entry().clone();
        if entry.is_trailer() {
            return Ok(());
        }
        // Of several hard links, only the last has the contents.
        let is_link = entry.nlink() > 1 && entry.file_size() == 0;
        if entry.mode() & FILE_TYPE == u32::from(cpio::newc::ModeFileType::Regular) && !is_link {
            visit(entry.name(), Ok(&mut member));
        }
        stream = member.finish()?;
    }
}

/// The payload follows a lead, a signature that is padded to 8 bytes, and a header.
fn rpm(mut stream: impl Read, visit: Visitor) -> Result<()> {
    stream.read_exact(&mut [0; 96])?;
    for alignment in [8, 1] {
        let mut words = [[0; 4]; 4];
        stream.read_exact(words.as_flattened_mut())?;
        let [magic, _, entries, data] = words.map(|word| u64::from(u32::from_be_bytes(word)));
        ensure!(magic == 0x8ead_e801, "it lacks the headers of an RPM package");
        let size = (16 * entries + data).next_multiple_of(alignment);
        ensure!(io::copy(&mut stream.by_ref().take(size), &mut io::sink())? == size, "it ends within its headers");
    }
    visit("", Ok(&mut stream));
    Ok(())
}

fn zip(file: File, visit: Visitor) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let name = archive.name_for_index(index).unwrap_or_default().to_owned();
        match archive.by_index(index) {
            Ok(mut member) if member.is_file() => visit(&name, Ok(&mut member)),
            Ok(_) => {}
            Err(error) => visit(&name, Err(error.into())),
        }
    }
    Ok(())
}

fn squashfs(mut file: File, offset: u64, visit: Visitor) -> Result<()> {
    file.seek(io::SeekFrom::Start(offset))?;
    let kind = backhand::kind::Kind::new_v4(&WithZstd);
    let filesystem = FilesystemReader::from_reader_with_offset_and_kind(BufReader::new(file), offset, kind)?;
    for node in filesystem.files() {
        if let InnerNode::File(file) = &node.inner {
            let name = node.fullpath.to_string_lossy();
            match filesystem.file(file).reader_checked() {
                Ok(mut member) => visit(&name, Ok(&mut member)),
                Err(error) => visit(&name, Err(error.into())),
            }
        }
    }
    Ok(())
}

/// backhand's own `zstd` feature would turn on zstd's legacy decoders in the whole workspace, and so in the driver.
struct WithZstd;

impl CompressionAction for WithZstd {
    type Error = BackhandError;
    type Compressor = Compressor;
    type FilesystemCompressor = FilesystemCompressor;
    type SuperBlock = SuperBlock;

    fn decompress(&self, bytes: &[u8], out: &mut Vec<u8>, compressor: Compressor) -> Result<(), BackhandError> {
        match compressor {
            Compressor::Zstd => Ok(zstd::bulk::Decompressor::new()?.decompress_to_buffer(bytes, out).map(drop)?),
            _ => DefaultCompressor.decompress(bytes, out, compressor),
        }
    }

    fn compress(&self, bytes: &[u8], how: FilesystemCompressor, block_size: u32) -> Result<Vec<u8>, BackhandError> {
        DefaultCompressor.compress(bytes, how, block_size)
    }
}
