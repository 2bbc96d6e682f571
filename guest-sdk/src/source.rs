//! Files and folders, read as streams.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

#[cfg(target_family = "wasm")]
use crate::guest::host::Source as Handle;
#[cfg(not(target_family = "wasm"))]
use native::Handle;

/// Enough that calls to the host cost little, and small enough to stay in the processor's cache.
const CHUNK_BYTES: u32 = 256 * 1024;

/// A read-only file or folder. A file is buffered, and is read in constant memory.
#[derive(Debug)]
pub struct Source {
    handle: Handle,
    chunk: Vec<u8>,
    /// How much of `chunk` has been read.
    consumed: usize,
    position: u64,
}

impl Source {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, chunk: Vec::new(), consumed: 0, position: 0 }
    }

    /// Whether this is a folder, which has [`entries`](Self::entries) and cannot be read.
    pub fn is_folder(&self) -> bool {
        self.handle.is_folder()
    }

    /// A file's length in bytes.
    pub fn size(&self) -> u64 {
        self.handle.size()
    }

    /// The names in a folder, sorted.
    ///
    /// # Errors
    /// If this is a file.
    pub fn entries(&self) -> io::Result<Vec<String>> {
        self.handle.entries().map_err(io::Error::other)
    }

    /// One of a folder's entries.
    ///
    /// # Errors
    /// If `name` is not among them.
    pub fn open(&self, name: &str) -> io::Result<Self> {
        self.handle.open(name).map(Self::new).map_err(io::Error::other)
    }
}

impl BufRead for Source {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.chunk.len() {
            self.chunk = self.handle.read(self.position, CHUNK_BYTES).map_err(io::Error::other)?;
            self.consumed = 0;
        }
        Ok(&self.chunk[self.consumed..])
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        let amount = amount.min(self.chunk.len() - self.consumed);
        self.consumed += amount;
        self.position += amount as u64;
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

impl Seek for Source {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let outside = || io::Error::new(io::ErrorKind::InvalidInput, "cannot seek outside the file");
        self.position = position.ok_or_else(outside)?;
        self.consumed = self.chunk.len();
        Ok(self.position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.position)
    }
}

/// Stands in for the host's resource, with the same methods, so that plugins can be tested natively.
#[cfg(not(target_family = "wasm"))]
mod native {
    use std::fs::{self, File};
    use std::io::{self, Cursor, Read, Seek, SeekFrom};
    use std::path::{Path, PathBuf};

    use super::Source;

    impl Source {
        /// A file that holds `bytes`. Only natively, for tests.
        pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
            Self::new(Handle::Bytes(bytes.into()))
        }

        /// A file or folder on disk. Only natively, for tests.
        ///
        /// # Errors
        /// If it cannot be opened.
        pub fn from_path(path: impl AsRef<Path>) -> io::Result<Self> {
            Handle::at(path.as_ref()).map(Self::new)
        }
    }

    #[derive(Debug)]
    pub(crate) enum Handle {
        Bytes(Vec<u8>),
        File(File),
        Folder(PathBuf),
    }

    impl Handle {
        fn at(path: &Path) -> io::Result<Self> {
            if path.is_dir() { Ok(Self::Folder(path.into())) } else { File::open(path).map(Self::File) }
        }

        fn folder(&self) -> io::Result<&Path> {
            match self {
                Self::Folder(path) => Ok(path),
                _ => Err(io::Error::other("this is a file, not a folder")),
            }
        }

        pub fn is_folder(&self) -> bool {
            matches!(self, Self::Folder(_))
        }

        pub fn size(&self) -> u64 {
            match self {
                Self::Bytes(bytes) => bytes.len() as u64,
                Self::File(file) => file.metadata().map_or(0, |metadata| metadata.len()),
                Self::Folder(_) => 0,
            }
        }

        pub fn read(&self, offset: u64, length: u32) -> io::Result<Vec<u8>> {
            match self {
                Self::Bytes(bytes) => read_range(Cursor::new(bytes), offset, length),
                Self::File(file) => read_range(file, offset, length),
                Self::Folder(_) => Err(io::Error::other("this is a folder, not a file")),
            }
        }

        pub fn entries(&self) -> io::Result<Vec<String>> {
            let entries = fs::read_dir(self.folder()?)?;
            let mut names = entries
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<Vec<_>>>()?;
            names.sort();
            Ok(names)
        }

        pub fn open(&self, name: &str) -> io::Result<Self> {
            if Path::new(name).file_name().is_none_or(|last| last != name) {
                return Err(io::Error::other(format!("{name:?} is not the name of an entry")));
            }
            Self::at(&self.folder()?.join(name))
        }
    }

    fn read_range(mut reader: impl Read + Seek, offset: u64, length: u32) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(length as usize);
        reader.seek(SeekFrom::Start(offset))?;
        reader.take(length.into()).read_to_end(&mut chunk)?;
        Ok(chunk)
    }
}
