//! Messages on a worker's standard input and output: a 32-bit little-endian length, then that many bytes of postcard.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The argument of a worker for which no program waits.
pub const BACKGROUND: &str = "--background";

/// The argument of a worker that may use an idle core to answer sooner. Its answers are the same.
pub const URGENT: &str = "--urgent";

/// The same, whether or not a core is idle.
pub const GREEDY: &str = "--greedy";

/// Writes one message and flushes it.
pub fn send(writer: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    writer.write_all(&frame)?;
    writer.flush()
}

/// Reads one message, or `None` if the other end closed before it began.
pub fn receive<T: DeserializeOwned>(reader: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 4];
    match reader.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    // Growing as bytes arrive keeps a garbled length from reserving gigabytes.
    let mut body = Vec::new();
    reader.take(u32::from_le_bytes(length).into()).read_to_end(&mut body)?;
    postcard::from_bytes(&body).map(Some).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    #[test]
    fn a_stream_may_end_between_messages_but_not_inside_one() {
        let target: Target = "gfx90a".parse().unwrap();
        let mut bytes = Vec::new();
        send(&mut bytes, &target).unwrap();
        let mut reader = bytes.as_slice();
        assert_eq!(receive(&mut reader).unwrap(), Some(target));
        assert_eq!(receive::<Target>(&mut reader).unwrap(), None);
        assert!(receive::<Target>(&mut &bytes[..bytes.len() - 1]).is_err());
    }
}
