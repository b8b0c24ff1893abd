//! A cache, as copies of the lines that have been read through it.

use amdgpu_isa::Scope;

use super::Moment;
use crate::memory::Regions;

/// The smallest that any of the GPUs has, so that no line is here that hardware could not hold.
pub const LINE_BYTES: u64 = 64;
/// 32 KiB, as the nearest caches have.
const SLOTS: usize = 512;

/// Some of the bytes of one line.
#[derive(Clone, Copy)]
pub struct Piece {
    pub line: u64,
    /// A bit for each.
    pub bytes: u64,
}

impl Piece {
    pub fn start(self) -> u64 {
        self.line + u64::from(self.bytes.trailing_zeros())
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.line == other.line && self.bytes & other.bytes != 0
    }
}

#[derive(Clone, Copy)]
pub struct Line {
    /// Odd once it is evicted.
    address: u64,
    data: [u8; LINE_BYTES as usize],
    /// The bytes whose change every wave of the group has a right to see.
    owed_to_all: u64,
    /// And those that only `witnesses` have, until the barrier that ends `round`.
    owed_to_some: u64,
    witnesses: u32,
    round: u32,
}

#[inline]
fn latest(line: u64, regions: &mut Regions) -> Option<[u8; LINE_BYTES as usize]> {
    let region = regions.find(line, false).ok().filter(|region| region.len - (line - region.start) >= LINE_BYTES)?;
    // SAFETY: the whole line is inside the region.
    Some(unsafe { region.host.add((line - region.start) as usize).cast::<[u8; _]>().read() })
}

impl Line {
    #[inline]
    fn fetch(address: u64, regions: &mut Regions) -> Option<Self> {
        Some(Self { address, data: latest(address, regions)?, owed_to_all: 0, owed_to_some: 0, witnesses: 0, round: 0 })
    }

    #[inline]
    pub fn owed_to(&self, reader: Moment) -> u64 {
        let knows = reader.round != self.round || self.witnesses >> reader.wave & 1 != 0;
        self.owed_to_all | if knows { self.owed_to_some } else { 0 }
    }

    /// The address of the first of these bytes that has changed in memory.
    #[inline]
    pub fn outdated(&self, bytes: u64, regions: &mut Regions) -> Option<u64> {
        let bytes = if bytes == 0 { 0 } else { bytes & self.changes(regions) };
        (bytes != 0).then(|| Piece { line: self.address, bytes }.start())
    }

    fn changes(&self, regions: &mut Regions) -> u64 {
        let Some(latest) = latest(self.address, regions).filter(|latest| *latest != self.data) else { return 0 };
        latest.iter().zip(self.data).rev().fold(0, |bits, (&new, old)| bits << 1 | u64::from(new != old))
    }

    fn owe(&mut self, bytes: u64, witness: Moment) {
        if witness.round != self.round {
            self.owed_to_all |= self.owed_to_some;
            (self.owed_to_some, self.witnesses, self.round) = (0, 0, witness.round);
        }
        self.owed_to_some |= bytes;
        self.witnesses |= 1 << witness.wave;
    }
}

/// It is direct-mapped. The slots only point into `lines`, so that emptying it takes no time.
pub struct Cache {
    name: &'static str,
    slots: Box<[u16; SLOTS]>,
    lines: Vec<Line>,
}

/// Arrays that lie a power of two apart do not evict each other.
#[inline]
fn slot_of(address: u64) -> usize {
    let number = (address / LINE_BYTES) as usize;
    (number ^ (number / SLOTS)) % SLOTS
}

impl Cache {
    pub fn new(name: &'static str) -> Self {
        Self { name, slots: Box::new([0; _]), lines: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
    }

    #[inline]
    pub fn evict(&mut self, piece: Piece) {
        if let Some(index) = self.find(piece.line) {
            self.lines[index].address |= 1;
        }
    }

    /// Notes a write that went past it.
    #[inline]
    pub fn owe(&mut self, piece: Piece, writer: Moment) {
        if let Some(index) = self.find(piece.line) {
            self.lines[index].owe(piece.bytes, writer);
        }
    }

    /// Takes all that has been written so far to be ordered before the wave.
    pub fn owe_all_changes(&mut self, witness: Moment, regions: &mut Regions) {
        for line in self.lines.iter_mut().filter(|line| line.address & 1 == 0) {
            line.owe(line.changes(regions), witness);
        }
    }

    #[inline]
    fn find(&self, address: u64) -> Option<usize> {
        let index = usize::from(self.slots[slot_of(address)]);
        self.lines.get(index).is_some_and(|line| line.address == address).then_some(index)
    }

    #[inline]
    fn insert(&mut self, new: Line) {
        let slot = slot_of(new.address);
        match self.lines.get_mut(usize::from(self.slots[slot])) {
            Some(old) if slot_of(old.address) == slot => *old = new,
            _ => {
                self.slots[slot] = self.lines.len() as u16;
                self.lines.push(new);
            }
        }
    }
}

/// Takes a load through the caches. If one of them serves it, returns that copy and the cache's name.
#[inline]
pub fn read<'a>(
    near: &'a mut Cache,
    mut cluster: Option<&'a mut Cache>,
    piece: Piece,
    scope: Scope,
    regions: &mut Regions,
) -> Option<(&'a Line, &'static str)> {
    if scope > Scope::Unit {
        near.evict(piece);
    }
    if let Some(passed) = cluster.take_if(|_| scope > Scope::Cluster) {
        passed.evict(piece);
    }
    if let Some(index) = near.find(piece.line) {
        return Some((&near.lines[index], near.name));
    }
    let near = (scope == Scope::Unit).then_some(near);
    if let Some(index) = cluster.as_ref().and_then(|cluster| cluster.find(piece.line)) {
        let cluster = cluster?;
        near.into_iter().for_each(|near| near.insert(cluster.lines[index]));
        return Some((&cluster.lines[index], cluster.name));
    }
    let line = Line::fetch(piece.line, regions)?;
    near.into_iter().chain(cluster).for_each(|cache| cache.insert(line));
    None
}
