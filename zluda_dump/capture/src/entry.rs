//! Calls and launches in the compact form in which they wait to be written as text.
//!
//! The spool holds these as postcard encodes them, and a crash leaves it in the capture. So a variant may be added at
//! the end of an enum, and nothing else may change.

use std::fmt::{self, Write};

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use crate::calls::{self, Call, Detail};
use crate::{Event, Launch, Shape, journal};

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry<'a> {
    #[serde(borrow)]
    Call(RawCall<'a>),
    /// One without data.
    Launch {
        number: u64,
        thread: u32,
        kernel: &'a str,
        module: Option<u64>,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        cooperative: bool,
        cluster: Option<[u32; 3]>,
    },
}

/// A [`Call`] that has not been put into words.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RawCall<'a> {
    pub function: &'a str,
    pub thread: u32,
    /// Nanoseconds of the monotonic clock.
    pub start: u64,
    pub nanoseconds: u64,
    /// Made by [`CallArgument::add_to`].
    #[serde(with = "serde_bytes")]
    pub arguments: &'a [u8],
    pub result: &'a str,
    pub note: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct CallArgument<'a> {
    pub name: &'a str,
    pub value: Value<'a>,
}

#[derive(Serialize, Deserialize)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    Text(&'a str),
}

/// What some entries add to `events.jsonl`, `calls.txt` and `trace.json`.
#[derive(Default)]
pub(crate) struct Texts {
    pub journal: Vec<u8>,
    pub calls: calls::Texts,
}

impl CallArgument<'_> {
    #[inline(always)]
    pub fn add_to(&self, arguments: &mut Vec<u8>) {
        append(self, arguments);
    }
}

#[inline(always)]
pub(crate) fn append(value: &impl Serialize, list: &mut Vec<u8>) {
    // A list takes any bytes.
    _ = postcard::serialize_with_flavor(value, Appender(list));
}

/// postcard's own would call `memcpy` for each number, though most take one byte.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

impl<'a> Entry<'a> {
    pub fn of(event: &'a Event) -> Option<Self> {
        let Event::Launch(Launch { number, thread, ref kernel, module, shape, inputs: None, skipped: None }) = *event
        else {
            return None;
        };
        let Shape { grid, block, shared_bytes, cooperative, cluster } = shape;
        Some(Self::Launch { number, thread, kernel, module, grid, block, shared_bytes, cooperative, cluster })
    }
}

impl Texts {
    pub fn of(mut entries: &[u8], origin: calls::Origin) -> postcard::Result<Self> {
        let mut texts = Self::default();
        while !entries.is_empty() {
            let entry;
            (entry, entries) = postcard::take_from_bytes(entries)?;
            match entry {
                Entry::Call(call) => texts.calls.add(&call.worded()?, origin),
                Entry::Launch { number, thread, kernel, module, grid, block, shared_bytes, cooperative, cluster } => {
                    let shape = Shape { grid, block, shared_bytes, cooperative, cluster };
                    let launch = Launch { number, thread, kernel: kernel.into(), module, shape, ..Launch::default() };
                    texts.journal.extend(journal::line(&Event::Launch(launch)).as_bytes());
                }
            }
        }
        Ok(texts)
    }
}

impl RawCall<'_> {
    fn worded(self) -> postcard::Result<Call> {
        let (mut rest, mut arguments) = (self.arguments, String::with_capacity(2 * self.arguments.len()));
        while !rest.is_empty() {
            let (CallArgument { name, value }, later) = postcard::take_from_bytes(rest)?;
            _ = write!(arguments, "{name}={value}{}", if later.is_empty() { "" } else { ", " });
            rest = later;
        }
        Ok(Call {
            function: self.function.into(),
            thread: self.thread,
            start: self.start as f64 / 1e3,
            microseconds: self.nanoseconds as f64 / 1e3,
            detail: Detail { arguments, result: self.result.into(), note: self.note.into() },
        })
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}
