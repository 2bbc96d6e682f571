//! The envelopes of a Connect stream: a byte of flags, four of length, and the payload.

use bytes::{Buf, Bytes, BytesMut};

use crate::error::{Error, Result};
use crate::flyte::message::malformed;
use crate::wording;

pub(super) const REPLY_BYTES: usize = 64 << 20;
const HEADER_BYTES: usize = 5;
const END: u8 = 2;

#[derive(Debug, PartialEq)]
pub(super) enum Frame {
    Reply(Bytes),
    /// JSON, with the error if there was one.
    End(Bytes),
}

#[derive(Default)]
pub(super) struct Frames(BytesMut);

pub(super) fn framed(payload: &[u8]) -> Vec<u8> {
    [&[0][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Nothing until a whole frame has come.
    pub fn next(&mut self) -> Result<Option<Frame>> {
        let Some(mut header) = self.0.get(..HEADER_BYTES) else { return Ok(None) };
        let (flags, length) = (header.get_u8(), header.get_u32() as usize);
        if !matches!(flags, 0 | END) {
            return Err(malformed(format_args!("a frame has the flags {flags:#04x}")));
        } else if length > REPLY_BYTES {
            return Err(too_long());
        } else if self.0.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        self.0.advance(HEADER_BYTES);
        let payload = self.0.split_to(length).freeze();
        Ok(Some(if flags == END { Frame::End(payload) } else { Frame::Reply(payload) }))
    }
}

pub(super) fn too_long() -> Error {
    malformed(format_args!("it is longer than the limit of {}", wording::size(REPLY_BYTES as u64)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_out_whole_however_the_bytes_are_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let payloads: Vec<_> = (0..8).map(|_| vec![random.u8(..); random.usize(..40)]).collect();
            let bytes: Vec<_> = payloads.iter().flat_map(|payload| framed(payload)).collect();
            let (mut frames, mut found) = (Frames::default(), Vec::new());
            for chunk in bytes.chunks(random.usize(1..30)) {
                frames.push(chunk);
                found.extend(std::iter::from_fn(|| frames.next().unwrap()));
            }
            assert_eq!(found, Vec::from_iter(payloads.into_iter().map(|it| Frame::Reply(it.into()))));
        }
    }

    #[test]
    fn a_huge_or_compressed_frame_is_refused_from_its_header() {
        for header in [[0, 0xff, 0xff, 0xff, 0xff], [1, 0, 0, 0, 9]] {
            let mut frames = Frames::default();
            frames.push(&header);
            assert!(frames.next().is_err());
        }
    }
}
