//! The files that travel with a File, such as its index.

use serde::Serialize;

use crate::document::{Mismatch, Node};

/// One item of `beside`: a suffix such as `.bai`. Each `^` before it first takes off an extension,
/// and a `?` after it makes the side file optional.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SideFile(String);

impl SideFile {
    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        let side_file = Self(node.text()?);
        if matches!(side_file.suffix(), "" | "." | "..") || side_file.suffix().contains(['/', '\0', '*', '?'])
        {
            let hint = r#"write ".bai" for x.bam.bai, "^.bai" for x.bai, or ".bai?" if it may be absent"#;
            return Err(node.is_not("a suffix").hint(hint));
        }
        Ok(side_file)
    }

    /// Whether the File may come without it.
    pub fn is_optional(&self) -> bool {
        self.0.ends_with('?')
    }

    /// Its path, for the File at `path`.
    pub fn path_for(&self, path: &str) -> String {
        let (folder, mut stem) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        for _ in self.0.chars().take_while(|&c| c == '^') {
            stem =
                stem.rsplit_once('.').map(|(rest, _)| rest).filter(|rest| !rest.is_empty()).unwrap_or(stem);
        }
        format!("{folder}{stem}{}", self.suffix())
    }

    fn suffix(&self) -> &str {
        self.0.strip_suffix('?').unwrap_or(&self.0).trim_start_matches('^')
    }
}

#[cfg(test)]
mod tests {
    use super::SideFile;

    #[test]
    fn a_caret_takes_an_extension_off_the_name_and_never_off_a_folder() {
        for (suffix, path, expected) in [
            (".bai", "a/x.bam", "a/x.bam.bai"),
            ("^.bai?", "a/x.sorted.bam", "a/x.sorted.bai"),
            ("^^.dict", "x.fa.gz", "x.dict"),
            ("^.bai", "a.b/x", "a.b/x.bai"),
            ("^.bai", ".x", ".x.bai"),
        ] {
            assert_eq!(SideFile(suffix.to_owned()).path_for(path), expected);
        }
    }
}
