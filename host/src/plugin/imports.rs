//! The host's side of the `host` interface: all that a plugin can reach.

use std::fs::File;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};
use wasmtime::component::{Component, HasSelf, Linker, Resource};

use super::bindings::{Source, host};
use super::reply;
use crate::files::Tree;
use crate::runtime::lock;
use crate::sandbox::{self, ENGINE, Guest, Pipe};
use crate::wording::Tail;

const MAX_BYTES_PER_READ: u32 = 4 << 20;
const MAX_OPEN_SOURCES: usize = 10_000;
/// The most time that a megabyte of input earns.
const MAX_TIME_PER_MEGABYTE: Duration = Duration::from_secs(1);

pub(super) type State = Guest<Imports>;

pub(super) struct Imports {
    pub log: Log,
    time_per_megabyte: Duration,
    /// How many more bytes earn time. Reading a file twice earns nothing.
    unread_bytes: u64,
    open_sources: usize,
    /// Only the file last read is kept open, so that a plugin cannot use up descriptors.
    reading: Option<(Arc<crate::files::DiskFile>, File)>,
}

/// The end of what a plugin has said, and its panic if it reported one.
#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<(Tail, Option<String>)>>);

impl Log {
    pub fn pipe(&self) -> Pipe {
        let log = self.clone();
        Pipe::new(move |bytes| {
            lock(&log.0).0.push(bytes);
            Ok(())
        })
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut lock(&self.0).0).text()
    }

    pub fn panic(&self) -> Option<String> {
        lock(&self.0).1.take()
    }
}

impl Imports {
    pub fn new(time_limit: Duration) -> Self {
        let time_per_megabyte = time_limit.min(MAX_TIME_PER_MEGABYTE);
        Self { log: Log::default(), time_per_megabyte, unread_bytes: 0, open_sources: 0, reading: None }
    }

    /// An idle instance must hold no file open, nor carry time over to the next call.
    pub fn end_call(&mut self) {
        (self.reading, self.unread_bytes) = (None, 0);
    }
}

/// WASI is linked only for the guests that ask for it, since linking it takes longer than a call.
pub(super) fn linker(component: &Component) -> &'static Linker<State> {
    fn build(with_wasi: bool) -> Linker<State> {
        let mut linker = Linker::new(&ENGINE);
        host::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)
            .and_then(|()| if with_wasi { sandbox::link_wasi(&mut linker) } else { Ok(()) })
            .expect("no name is linked twice");
        linker
    }
    static PLAIN: LazyLock<Linker<State>> = LazyLock::new(|| build(false));
    static WITH_WASI: LazyLock<Linker<State>> = LazyLock::new(|| build(true));
    let wants_wasi = component.component_type().imports(&ENGINE).any(|(name, _)| name.starts_with("wasi:"));
    if wants_wasi { &WITH_WASI } else { &PLAIN }
}

impl State {
    /// Hands the plugin something to read.
    pub(super) fn lend(&mut self, tree: &Tree) -> wasmtime::Result<Resource<Source>> {
        self.extra.unread_bytes += tree.size();
        self.push_source(tree.clone())
    }

    /// Large inputs take long to read, so time is earned by progress through them.
    pub(super) fn earn_time(&mut self, bytes: u64) {
        let earned = self.extra.time_per_megabyte.mul_f64(bytes as f64 / 1e6);
        self.meter.deadline = self.meter.deadline.and_then(|deadline| deadline.checked_add(earned));
    }

    fn push_source(&mut self, tree: Tree) -> wasmtime::Result<Resource<Source>> {
        self.extra.open_sources += 1;
        wasmtime::ensure!(
            self.extra.open_sources <= MAX_OPEN_SOURCES,
            "it holds more than the limit of {MAX_OPEN_SOURCES} files open"
        );
        Ok(self.table.push(Source(tree))?)
    }

    fn read_tree(&mut self, tree: Tree, offset: u64, length: u32) -> std::io::Result<Vec<u8>> {
        let length =
            u64::from(length.min(MAX_BYTES_PER_READ)).min(tree.size().saturating_sub(offset)) as usize;
        match tree {
            Tree::Folder(_) => Err(std::io::ErrorKind::IsADirectory.into()),
            _ if length == 0 => Ok(Vec::new()),
            Tree::Bytes(bytes) => Ok(bytes[offset as usize..][..length].to_vec()),
            Tree::File(wanted) => {
                let file = match self.extra.reading.take() {
                    Some((open, file)) if Arc::ptr_eq(&open, &wanted) => file,
                    _ => File::open(&wanted.path)?,
                };
                let mut bytes = Vec::with_capacity(length);
                if retry_on_intr(|| pread(&file, spare_capacity(&mut bytes), offset))? == 0 {
                    return Err(std::io::ErrorKind::UnexpectedEof.into());
                }
                self.extra.reading = Some((wanted, file));
                Ok(bytes)
            }
        }
    }
}

impl host::Host for State {
    fn log(&mut self, message: String) -> wasmtime::Result<()> {
        let (tail, _) = &mut *lock(&self.extra.log.0);
        tail.push(message.as_bytes());
        tail.push(b"\n");
        Ok(())
    }

    fn panicked(&mut self, message: String) -> wasmtime::Result<()> {
        lock(&self.extra.log.0).1 = Some(reply::message(&message));
        Ok(())
    }
}

impl host::HostSource for State {
    fn is_folder(&mut self, source: Resource<Source>) -> wasmtime::Result<bool> {
        Ok(self.table.get(&source)?.0.is_folder())
    }

    fn size(&mut self, source: Resource<Source>) -> wasmtime::Result<u64> {
        let Source(tree) = self.table.get(&source)?;
        Ok(if tree.is_folder() { 0 } else { tree.size() })
    }

    fn read(
        &mut self,
        source: Resource<Source>,
        offset: u64,
        length: u32,
    ) -> wasmtime::Result<Result<Vec<u8>, String>> {
        let tree = self.table.get(&source)?.0.clone();
        let bytes = self.read_tree(tree, offset, length);
        let fresh = bytes.as_ref().map_or(0, Vec::len).min(self.extra.unread_bytes as usize) as u64;
        self.extra.unread_bytes -= fresh;
        self.earn_time(fresh);
        Ok(bytes.map_err(|error| error.to_string()))
    }

    fn entries(&mut self, source: Resource<Source>) -> wasmtime::Result<Result<Vec<String>, String>> {
        let Some(entries) = self.table.get(&source)?.0.entries() else {
            return Ok(Err("it is a file, not a folder".to_owned()));
        };
        let name = |name: &std::ffi::OsString| {
            name.clone().into_string().map_err(|name| format!("the name {name:?} is not UTF-8"))
        };
        Ok(entries.keys().map(name).collect())
    }

    fn open(
        &mut self,
        source: Resource<Source>,
        name: String,
    ) -> wasmtime::Result<Result<Resource<Source>, String>> {
        match self.table.get(&source)?.0.get(&name).cloned() {
            Some(tree) => self.push_source(tree).map(Ok),
            None => Ok(Err(format!("there is no entry {}", crate::wording::quoted(&name)))),
        }
    }

    fn drop(&mut self, source: Resource<Source>) -> wasmtime::Result<()> {
        self.extra.open_sources -= 1;
        self.table.delete(source)?;
        Ok(())
    }
}
