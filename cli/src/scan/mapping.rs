//! A file, or a part of one, in memory.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};

#[derive(Clone)]
pub struct Mapping {
    whole: Arc<Mmap>,
    range: Range<usize>,
}

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is only read. Like any tool that maps its input, this one may crash if that shrinks.
        let whole = unsafe { Mmap::map(file) }?;
        Ok(Self { range: 0..whole.len(), whole: Arc::new(whole) })
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.whole[self.range.clone()]
    }

    pub fn part(&self, offset: u64, size: u64) -> io::Result<Self> {
        let end = offset.checked_add(size).filter(|&end| end <= self.range.len() as u64);
        let end = end.ok_or_else(|| io::Error::other("a part of it lies past its end"))?;
        let range = self.range.start + offset as usize..self.range.start + end as usize;
        Ok(Self { whole: self.whole.clone(), range })
    }

    /// Gives back the pages that were read so far, which would add up to the size of the file.
    pub fn release(&self) {
        let Range { start, end } = self.range;
        // SAFETY: the pages of a shared mapping come back from the file, unchanged, when they are next read.
        _ = unsafe { self.whole.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
    }
}

/// Consumes the mapping from its start, and keeps few of its pages.
impl Read for Mapping {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const WINDOW: usize = 16 << 20;
        let (start, size) = (self.range.start, self.as_slice().read(buffer)?);
        self.range.start += size;
        if start / WINDOW != self.range.start / WINDOW {
            Self { whole: self.whole.clone(), range: 0..self.range.start }.release();
        }
        Ok(size)
    }
}
