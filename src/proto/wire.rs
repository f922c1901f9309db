//! Framing, and the primitive types of the jute encoding.

use super::{Acl, SessionId, Stat, Zxid};
use bytes::{Buf, BufMut, Bytes, BytesMut, TryGetError};

/// The largest reply that is read.
pub const MAX_REPLY: usize = 64 << 20;

/// The least room that a read from the connection should find in its buffer.
pub const READ_SIZE: usize = 32 << 10;
pub(super) const STAT_SIZE: usize = 68;

/// Bytes that are not the protocol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// The length in front of a frame is negative or over [`MAX_REPLY`].
    #[error("a reply claims {0} bytes, and the limit is 64 MiB")]
    FrameLength(i32),
    /// A frame ends inside a record.
    #[error("a reply is cut short")]
    Truncated,
    /// A field has a value that it cannot have.
    #[error("a reply has a bad {0}")]
    Field(&'static str),
}

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

pub(super) type Decoded<T> = Result<T, Malformed>;

/// Takes the first frame off `input` once all of it is there.
pub fn split_frame(input: &mut BytesMut) -> Decoded<Option<Bytes>> {
    let Some(claimed) = input.first_chunk().copied().map(i32::from_be_bytes) else {
        return Ok(None);
    };
    let length = usize::try_from(claimed).ok().filter(|&length| length <= MAX_REPLY);
    let length = length.ok_or(Malformed::FrameLength(claimed))?;
    if let Some(missing @ 1..) = (4 + length).checked_sub(input.len()) {
        // With room to spare, or the read of its last bytes would move a large frame to a new buffer.
        input.reserve(missing + READ_SIZE);
        return Ok(None);
    }
    input.advance(4);
    Ok(Some(input.split_to(length).freeze()))
}

/// Where a request is written: a buffer, or a [`Tally`] that only measures it.
pub(super) trait Sink: Sized {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn long(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn bool(&mut self, value: bool) -> &mut Self {
        self.raw(&[value.into()])
    }

    fn buffer(&mut self, value: Option<&[u8]>) -> &mut Self {
        match value {
            Some(bytes) => self.int(bytes.len() as i32).raw(bytes),
            None => self.int(-1),
        }
    }

    fn text(&mut self, value: &str) -> &mut Self {
        self.buffer(Some(value.as_bytes()))
    }

    fn acl(&mut self, list: &[Acl]) -> &mut Self {
        list.iter()
            .fold(self.int(list.len() as i32), |sink, entry| sink.int(entry.perms).text(&entry.scheme).text(&entry.id))
    }
}

impl Sink for BytesMut {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.put_slice(bytes);
        self
    }
}

pub(super) struct Tally(pub usize);

impl Sink for Tally {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0 += bytes.len();
        self
    }
}

/// Appends a frame whose body `write` produces.
pub(super) fn frame(out: &mut BytesMut, write: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    write(out.int(0));
    let length = (out.len() - start - 4) as i32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// Reads fields off the front of a frame.
pub(super) struct Reader(pub Bytes);

impl Reader {
    pub fn int(&mut self) -> Decoded<i32> {
        Ok(self.0.try_get_i32()?)
    }

    pub fn long(&mut self) -> Decoded<i64> {
        Ok(self.0.try_get_i64()?)
    }

    pub fn bool(&mut self) -> Decoded<bool> {
        Ok(self.0.try_get_u8()? != 0)
    }

    pub fn buffer(&mut self) -> Decoded<Option<Bytes>> {
        match usize::try_from(self.int()?) {
            Ok(length) if length > self.0.len() => Err(Malformed::Truncated),
            Ok(length) => Ok(Some(self.0.split_to(length))),
            Err(_) => Ok(None),
        }
    }

    pub fn text<T>(&mut self, keep: impl FnOnce(&str) -> T) -> Decoded<T> {
        let bytes = self.buffer()?.unwrap_or_default();
        str::from_utf8(&bytes).map(keep).map_err(|_| Malformed::Field("string"))
    }

    /// A vector. It grows with the items read, never by the count that the frame claims.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        (0..self.int()?).map(|_| item(self)).collect()
    }

    #[inline(always)]
    pub fn stat(&mut self) -> Decoded<Stat> {
        let mut fields: &[u8] = self.0.first_chunk::<STAT_SIZE>().ok_or(Malformed::Truncated)?;
        let stat = Stat {
            czxid: Zxid(fields.get_i64()),
            mzxid: Zxid(fields.get_i64()),
            ctime: fields.get_i64(),
            mtime: fields.get_i64(),
            version: fields.get_i32(),
            cversion: fields.get_i32(),
            aversion: fields.get_i32(),
            ephemeral_owner: SessionId(fields.get_i64()),
            data_length: fields.get_i32(),
            num_children: fields.get_i32(),
            pzxid: Zxid(fields.get_i64()),
        };
        self.0.advance(STAT_SIZE);
        Ok(stat)
    }
}
