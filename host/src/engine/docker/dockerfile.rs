//! The little that stevo reads of a Dockerfile itself.

use regex::Regex;

pub(super) fn base_images(dockerfile: &str) -> impl Iterator<Item = &str> {
    dockerfile.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|instruction| instruction.eq_ignore_ascii_case("from"))?;
        words.find(|word| !word.starts_with("--"))
    })
}

/// The number of the first line that opens one. Since Docker 23 such a build succeeds, without the text.
pub(super) fn here_document(dockerfile: &str) -> Option<usize> {
    let opener = Regex::new(r#"\s\d*<<-?\s*["']?([\w.-]+)"#).expect("the pattern is valid");
    let lines: Vec<_> = dockerfile.lines().map(str::trim_end).collect();
    let opens = |at: &usize| {
        let is_closed = |name: &str| lines[at + 1..].iter().any(|line| line.trim_start() == name);
        !lines[*at].trim_start().starts_with('#')
            && opener.captures_iter(lines[*at]).any(|found| is_closed(&found[1]))
    };
    (0..lines.len()).find(opens).map(|at| at + 1)
}
