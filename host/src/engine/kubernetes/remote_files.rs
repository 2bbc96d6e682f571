//! The files of an attempt that stay away from this machine: inputs in a bucket, and large outputs
//! that are bound for one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::exec::Script;
use super::pod::PodHandle;
use super::sidecars::{STAGE_OUT, script};
use super::staging::NEEDS_CURL;
use crate::engine::{Attempt, Remainder, Slot};
use crate::error::{Error, OnPath, Result};
use crate::files::{self, DiskFile, Folder, Tree};
use crate::remote::{Object, Part, below};
use crate::runtime::block_on;
use crate::shell_quote;

const MIB: u64 = 1 << 20;

pub(super) struct PodRemainder<'a> {
    pod: PodHandle<'a>,
    inputs: Folder,
    /// The hollow files, by device and inode.
    hollow: RefCell<HashMap<(u64, u64), (PathBuf, Source)>>,
}

#[derive(Clone)]
enum Source {
    Bucket(Object),
    /// A path in the staging container.
    Pod(String),
}

fn identity(file: &DiskFile) -> (u64, u64) {
    (file.stamp.device, file.stamp.inode)
}

impl<'a> PodRemainder<'a> {
    /// `aside` is the folder in the pod that links among the slot's outputs lead to, if any do.
    pub fn new(pod: PodHandle<'a>, attempt: &Attempt, slot: &Slot, aside: Option<&str>) -> Result<Self> {
        let mut remainder = Self { pod, inputs: attempt.inputs.clone(), hollow: RefCell::default() };
        for (index, (input, listing)) in attempt.plan.listed(attempt.cancel)?.into_iter().enumerate() {
            let root = slot.root.join(format!("remote-{index}"));
            listing.write_hollow(&root)?;
            for (path, object) in &listing.files {
                remainder.add(below(&root, path), Source::Bucket(object.clone()))?;
            }
            input.put(Tree::scan(&root)?, &mut remainder.inputs);
        }
        aside.map_or(Ok(()), |aside| remainder.replace_links(&slot.outputs, aside))?;
        Ok(remainder)
    }

    fn add(&self, path: PathBuf, source: Source) -> Result<()> {
        let file = DiskFile::new(path.clone(), &path.metadata().on_path("read", &path)?);
        self.hollow.borrow_mut().insert(identity(&file), (path, source));
        Ok(())
    }

    /// The task could not know the name `aside`, so no link of its own leads there.
    fn replace_links(&self, outputs: &Path, aside: &str) -> Result<()> {
        let entries: Result<Vec<_>, _> = walkdir::WalkDir::new(outputs).into_iter().collect();
        for link in entries.on_path("read", outputs)?.into_iter().filter(walkdir::DirEntry::path_is_symlink) {
            let target = fs::read_link(link.path()).on_path("read", link.path())?;
            let mark = target.strip_prefix(aside).ok().and_then(Path::to_str);
            let Some((mark, size)) =
                mark.and_then(|mark| Some((mark, mark.split_once('-')?.1.parse().ok()?)))
            else {
                continue;
            };
            files::remove(link.path())?;
            files::write_hollow(link.path(), size)?;
            self.add(link.into_path(), Source::Pod(format!("/stevo/{aside}/{mark}")))?;
        }
        Ok(())
    }

    fn source(&self, file: &DiskFile) -> Option<Source> {
        self.hollow.borrow().get(&identity(file)).map(|(_, source)| source.clone())
    }

    fn fill_from_pod(&self, file: &DiskFile, path: &str) -> Result<()> {
        let text = "set -e\ncat \"$1\"\nread -r _ || true";
        let script = Script { purpose: "fetch an output", container: STAGE_OUT, text, arguments: &[path] };
        self.pod.exec(&script, |channel| {
            let copied = io::copy(&mut channel.take(file.stamp.size), &mut File::create(&file.path)?)?;
            if copied == file.stamp.size { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        })?;
        Ok(())
    }
}

impl Remainder for PodRemainder<'_> {
    fn inputs(&self) -> &Folder {
        &self.inputs
    }

    fn fill(&self, file: &DiskFile) -> Result<()> {
        match self.source(file) {
            None => return Ok(()),
            Some(Source::Bucket(object)) => block_on(self.pod.cancel.guard(object.fill(&file.path)))?,
            Some(Source::Pod(path)) => self.fill_from_pod(file, &path)?,
        }
        self.hollow.borrow_mut().remove(&identity(file));
        Ok(())
    }

    fn holds(&self, file: &DiskFile) -> bool {
        matches!(self.source(file), Some(Source::Pod(_)))
    }

    fn send(&self, parts: &[(&DiskFile, Part)]) -> Result<Vec<String>> {
        let mut orders = format!("{NEEDS_CURL}{}", script!("send"));
        for (file, Part { bytes, url }) in parts {
            let Some(Source::Pod(path)) = self.source(file) else {
                unreachable!("only what it holds is sent")
            };
            let (first, size) = (bytes.start / MIB, bytes.end - bytes.start);
            orders += &format!(
                "part {} {first} {} {size} {}\n",
                shell_quote(&path),
                size.div_ceil(MIB),
                shell_quote(url)
            );
        }
        // Signed URLs go through stdin, since the API server logs a script's arguments.
        let text = "set -e\ncat >/stevo/send-$$.sh\nsh -e /stevo/send-$$.sh";
        let script = Script { purpose: "send the results to S3", container: STAGE_OUT, text, arguments: &[] };
        let etags = self.pod.exec(&script, |channel| {
            channel.write_all(orders.as_bytes())?;
            channel.end_input()?;
            let headers = io::read_to_string(channel)?;
            let etags =
                headers.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(':'));
            let etags: Vec<_> = etags.map(|(_, etag)| etag.trim().to_owned()).collect();
            if etags.len() == parts.len() { Ok(etags) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        })?;
        etags.ok_or_else(|| Error::engine("the staging container ended before it had sent the results"))
    }
}

impl Drop for PodRemainder<'_> {
    fn drop(&mut self) {
        self.hollow.get_mut().values().for_each(|(path, _)| drop(files::remove(path)));
    }
}
