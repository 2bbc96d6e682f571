//! What a task runs in.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::ImageName;
use super::read::word;
use crate::document::{Mismatch, Node};

/// What `image = "auto"` stands for.
const AUTO: &str = "python:3.12.8-slim-bookworm";

/// What a task runs in. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Image {
    /// An image built from this Dockerfile, with its folder as the context.
    Dockerfile(PathBuf),
    /// A WASI command, run by the embedded engine.
    Wasm(PathBuf),
    /// An image by its name.
    #[serde(untagged)]
    Reference(String),
}

impl Image {
    pub(super) fn read(node: &Node, folder: &Path) -> Result<Self, Mismatch> {
        if !node.is_table() {
            return Self::reference(node);
        }
        let fields = node.fields(&["dockerfile", "wasm"])?;
        let path = |key| fields.optional(key, |node| Ok(folder.join(word(node)?).components().collect()));
        match (path("dockerfile")?, path("wasm")?) {
            (Some(path), None) => Ok(Self::Dockerfile(path)),
            (None, Some(path)) => Ok(Self::Wasm(path)),
            _ => Err(node.mismatch("needs exactly one of `dockerfile` and `wasm`")),
        }
    }

    fn reference(node: &Node) -> Result<Self, Mismatch> {
        let text = word(node)?;
        if text.to_lowercase().ends_with(".wasm") {
            let hint = format!("for a WASI command, write {{ wasm = {text:?} }}");
            Err(node.is_not("an image's name").hint(hint))
        } else if ImageName::parse(&text).is_none() {
            Err(node
                .is_not("an image's name")
                .hint("a name looks like `alpine:3` or `registry.example/team/tool:1.2`"))
        } else {
            Ok(Self::Reference(if text.eq_ignore_ascii_case("auto") { AUTO.to_owned() } else { text }))
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reference(name) => name.fmt(f),
            Self::Dockerfile(path) | Self::Wasm(path) => path.display().fmt(f),
        }
    }
}
