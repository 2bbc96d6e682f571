//! Linux's `mountinfo`, which says what file system a process reaches at each path.

use std::path::{Path, PathBuf};

pub(super) struct MountTable(Vec<Entry>);

/// Paths are kept as the kernel escapes them.
struct Entry {
    id: String,
    parent_id: String,
    device: String,
    /// The folder of the file system that is mounted.
    root: PathBuf,
    mount_point: PathBuf,
}

/// A file system and a path within it. On one kernel, equal locations are the same file.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Location<'a> {
    device: &'a str,
    path: PathBuf,
}

impl MountTable {
    /// `process` is a process id or `self`.
    pub fn of_process(process: &str) -> Option<Self> {
        std::fs::read(format!("/proc/{process}/mountinfo")).ok().map(|text| Self::parse(&text))
    }

    pub fn parse(mountinfo: &[u8]) -> Self {
        let entry = |line: &str| {
            let mut fields = line.split(' ').map(str::to_owned);
            Some(Entry {
                id: fields.next()?,
                parent_id: fields.next()?,
                device: fields.next()?,
                root: fields.next()?.into(),
                mount_point: fields.next()?.into(),
            })
        };
        Self(String::from_utf8_lossy(mountinfo).lines().filter_map(entry).collect())
    }

    /// Where `path` leads. It must be absolute and pass through no link.
    pub fn locate(&self, path: &Path) -> Option<Location<'_>> {
        let path = escaped(path)?;
        let has_parent = |entry: &Entry| self.0.iter().any(|other| other.is_parent_of(entry));
        let mut mount =
            self.0.iter().find(|entry| entry.mount_point == Path::new("/") && !has_parent(entry))?;
        // The first mount on the way hides those that its parent has further down. The table is not
        // read in one step, so the bound guards against a circle.
        for _ in &self.0 {
            let on_the_way = self
                .0
                .iter()
                .filter(|entry| mount.is_parent_of(entry) && path.starts_with(&entry.mount_point));
            let Some(next) = on_the_way.min_by_key(|entry| entry.mount_point.as_os_str().len()) else {
                let path = mount.root.join(path.strip_prefix(&mount.mount_point).ok()?);
                return Some(Location { device: &mount.device, path });
            };
            mount = next;
        }
        None
    }

    pub fn has_mount_of(&self, folder: &Location) -> bool {
        self.0.iter().any(|entry| entry.device == folder.device && entry.root == folder.path)
    }

    pub fn has_mount_inside(&self, folder: &Path) -> bool {
        let Some(folder) = escaped(folder) else { return false };
        self.0.iter().any(|entry| entry.mount_point != folder && entry.mount_point.starts_with(&folder))
    }
}

impl Entry {
    fn is_parent_of(&self, other: &Self) -> bool {
        other.parent_id == self.id && other.id != self.id
    }
}

fn escaped(path: &Path) -> Option<PathBuf> {
    let path = path.to_str()?.replace('\\', r"\134");
    Some(path.replace(' ', r"\040").replace('\t', r"\011").replace('\n', r"\012").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_through_the_mounts_that_are_not_hidden() {
        let table = MountTable::parse(
            b"3 2 0:3 / /data/hidden rw\n2 1 8:1 / / rw\n4 2 0:4 / /data rw\n5 4 0:5 /sub /data rw\n\
              6 2 8:1 /x /my\\040disk rw\n",
        );
        for (path, device, inner) in [
            ("/database", "8:1", "/database"),
            ("/data/hidden/f", "0:5", "/sub/hidden/f"),
            ("/my disk/f", "8:1", "/x/f"),
        ] {
            assert_eq!(table.locate(path.as_ref()), Some(Location { device, path: inner.into() }));
        }
    }
}
