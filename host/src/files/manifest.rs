//! What a file or folder holds, by the hash of each of its files.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

use super::{Digest, Digests, DiskFile, Tree};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Manifest {
    File(Content),
    Folder(Entries),
}

pub(crate) type Entries = BTreeMap<FileName, Manifest>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Content {
    pub hash: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

/// JSON cannot hold a name that is not UTF-8, so such a name is written as `/` and its bytes in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct FileName(pub OsString);

impl DiskFile {
    /// What it holds, if it is one of the store's objects.
    pub fn content(&self) -> Option<Content> {
        Some(Content {
            hash: self.stored_as.clone()?,
            size: self.stamp.size,
            executable: self.is_executable(),
        })
    }
}

impl Manifest {
    pub fn of(tree: &Tree, hash: &mut dyn FnMut(&DiskFile) -> Result<Digest>) -> Result<Self> {
        let file = |hash, executable| Self::File(Content { hash, size: tree.size(), executable });
        Ok(match tree {
            Tree::Bytes(bytes) => file(Digests::of_bytes(bytes), false),
            Tree::File(on_disk) => file(hash(on_disk)?, on_disk.is_executable()),
            Tree::Folder(folder) => {
                let mut entries = Entries::new();
                for (name, entry) in &folder.entries {
                    entries.insert(FileName(name.clone()), Self::of(entry, hash)?);
                }
                Self::Folder(entries)
            }
        })
    }

    /// One hash of all its names, contents and executable bits.
    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        self.feed(&mut hasher);
        hasher.finalize().to_string()
    }

    fn feed(&self, hasher: &mut blake3::Hasher) {
        match self {
            Self::File(file) => {
                hasher.update(if file.executable { b"x" } else { b"f" }).update(file.hash.as_bytes());
            }
            Self::Folder(entries) => {
                hasher.update(b"(");
                for (name, entry) in entries {
                    entry.feed(hasher.update(b"/").update(name.as_bytes()).update(b"\0"));
                }
                hasher.update(b")");
            }
        }
    }

    pub fn for_each_file(&self, visit: &mut dyn FnMut(&Content)) {
        match self {
            Self::File(file) => visit(file),
            Self::Folder(entries) => entries.values().for_each(|entry| entry.for_each_file(visit)),
        }
    }
}

impl std::ops::Deref for FileName {
    type Target = OsStr;

    fn deref(&self) -> &OsStr {
        &self.0
    }
}

impl From<FileName> for String {
    fn from(name: FileName) -> Self {
        name.0.into_string().unwrap_or_else(|name| format!("/{}", hex::encode(name.as_bytes())))
    }
}

impl TryFrom<String> for FileName {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(match text.strip_prefix('/') {
            Some(bytes) => OsString::from_vec(hex::decode(bytes)?),
            None => text.into(),
        }))
    }
}
