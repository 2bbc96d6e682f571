//! Bytes to numbered lines of text.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::Error;

/// Keeps memory bounded when a file has no line ends, or a quote is never closed.
pub(crate) const MAX_ROW_BYTES: usize = 16 << 20;

/// How far to read ahead when no name gives the header away.
const MAX_LINES_AHEAD: usize = 200;
const MAX_BYTES_AHEAD: usize = 1 << 20;

/// A line of text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Its number, from 1.
    pub number: u64,
    /// Its text, with its ending: LF, CRLF or CR.
    pub text: String,
}

/// The lines of a text in UTF-8, or in UTF-16 with a byte order mark.
pub struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<FirstByte<R>, Vec<u8>>>,
    /// Lines that were looked at and put back.
    ahead: VecDeque<Line>,
    count: u64,
    plain: bool,
}

/// A reader with its first byte put back.
type FirstByte<R> = Chain<Cursor<Vec<u8>>, R>;

impl From<Vec<Line>> for Lines<io::Empty> {
    fn from(lines: Vec<Line>) -> Self {
        Self { count: lines.len() as u64, ahead: lines.into(), ..Self::new(io::empty()) }
    }
}

impl<R: Read> Lines<R> {
    /// Starts at line 1.
    pub fn new(mut reader: R) -> Self {
        // The decoder does not tell whether it met a byte order mark. An error here comes again
        // with the first line.
        let mut first = Vec::new();
        let is_read = reader.by_ref().take(1).read_to_end(&mut first).is_ok();
        let plain = is_read && !matches!(first[..], [0xef | 0xfe | 0xff]);
        let bytes = Cursor::new(first).chain(reader);
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self { reader: BufReader::new(decoded), ahead: VecDeque::new(), count: 0, plain }
    }

    /// Whether all that was read so far is as Unix tools expect it: UTF-8 with no byte order
    /// mark, and each line ended by LF.
    pub fn is_plain(&self) -> bool {
        self.plain
    }

    /// Whether no line has been taken.
    pub(crate) fn is_at_start(&self) -> bool {
        self.ahead.len() as u64 == self.count
    }

    pub(crate) fn next_if(&mut self, wanted: impl Fn(&Line) -> bool) -> Result<Option<Line>, Error> {
        let Some(line) = self.next().transpose()? else { return Ok(None) };
        if wanted(&line) {
            return Ok(Some(line));
        }
        self.ahead.push_front(line);
        Ok(None)
    }

    /// The line that is `index` lines ahead, which stays to be taken. There is none too far ahead.
    pub(crate) fn peek(&mut self, index: usize) -> Result<Option<&Line>, Error> {
        while self.ahead.len() <= index
            && self.ahead.len() < MAX_LINES_AHEAD
            && self.ahead.iter().map(|line| line.text.len()).sum::<usize>() <= MAX_BYTES_AHEAD
            && let Some(line) = self.read()?
        {
            self.ahead.push_back(line);
        }
        Ok(self.ahead.get(index).filter(|_| index < MAX_LINES_AHEAD))
    }

    /// The number of the first line that is too far ahead to [peek](Self::peek) at, if there is one.
    pub(crate) fn first_beyond_peek(&mut self) -> Result<Option<u64>, Error> {
        let next = self.read()?;
        let number = self.ahead.get(MAX_LINES_AHEAD).or(next.as_ref()).map(|line| line.number);
        self.ahead.extend(next);
        Ok(number)
    }

    /// Reads a line from beyond those that are `ahead`.
    fn read(&mut self) -> Result<Option<Line>, Error> {
        let number = self.count + 1;
        let bytes = self.read_bytes().map_err(|error| Error::new(number, error.to_string()))?;
        if bytes.is_empty() {
            return Ok(None);
        }
        self.count = number;
        self.plain &= bytes.ends_with(b"\n") && !bytes.ends_with(b"\r\n");
        if memchr::memchr(0, &bytes).is_some() {
            return Err(Error::new(number, "this is binary data, not text; save the table as UTF-8 text"));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::new(number, "the text is not UTF-8; save it as UTF-8"))?;
        Ok(Some(Line { number, text }))
    }

    fn read_bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        loop {
            let available = match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            let length = match line.last() {
                Some(b'\r') => usize::from(available.starts_with(b"\n")),
                _ => memchr::memchr2(b'\n', b'\r', available).map_or(available.len(), |end| end + 1),
            };
            line.extend_from_slice(&available[..length]);
            self.reader.consume(length);
            if line.len() > MAX_ROW_BYTES {
                return Err(io::Error::other(format!("the line is longer than {} MiB", MAX_ROW_BYTES >> 20)));
            }
            if length == 0 || line.ends_with(b"\n") {
                return Ok(line);
            }
        }
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = Result<Line, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.ahead.pop_front().map(Ok).or_else(|| self.read().transpose())
    }
}
