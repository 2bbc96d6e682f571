//! Flyte's placeholders, such as `{{.inputs.name}}`, with stevo's outputs and filters.

const KEYWORDS: [&str; 9] = [
    "Input",
    "InputPrefix",
    "OutputPrefix",
    "RawOutputDataPrefix",
    "TaskTemplatePath",
    "CheckpointOutputPrefix",
    "PrevCheckpointPrefix",
    "PerRetryUniqueKey",
    "Namespace",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placeholder<'a> {
    /// Its first byte in the argument.
    pub start: usize,
    /// All of it, with its braces.
    pub spelling: &'a str,
    pub meaning: Meaning<'a>,
    /// What follows the first `|`.
    pub filters: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    Input(&'a str),
    /// Only stevo knows these.
    Output(&'a str),
    /// Only a cluster knows these, such as `{{.OutputPrefix}}`.
    Keyword,
}

/// The placeholders in `argument`, in order. All else is text, other `{{…}}` included.
pub fn placeholders(argument: &str) -> impl Iterator<Item = Placeholder<'_>> {
    // Every brace is tried, since `{{{.inputs.x}}}` is a placeholder between two braces.
    argument.match_indices('{').filter_map(|(start, _)| Placeholder::at(argument, start))
}

impl<'a> Placeholder<'a> {
    /// The byte after it in the argument.
    pub fn end(&self) -> usize {
        self.start + self.spelling.len()
    }

    /// As on a cluster, the keyword may start with `.` or `$`, be in any case and be padded.
    fn at(argument: &'a str, start: usize) -> Option<Self> {
        let inside = argument[start..].strip_prefix("{{")?.trim_ascii_start().strip_prefix(['.', '$'])?;
        let (body, rest) = inside.split_at(inside.find(['{', '}'])?);
        let spelling = &argument[start..argument.len() - rest.strip_prefix("}}")?.len()];
        let (subject, filters) = match body.split_once('|') {
            Some((subject, filters)) => (subject.trim_ascii_end(), Some(filters.trim_ascii())),
            None => (body.trim_ascii_end(), None),
        };
        let is_name = |name: &str| !name.is_empty() && !name.contains(|c: char| c.is_ascii_whitespace());
        let meaning = match subject.split_once('.').filter(|(_, name)| is_name(name)) {
            Some((side, name)) if side.eq_ignore_ascii_case("inputs") => Meaning::Input(name),
            Some((side, name)) if side.eq_ignore_ascii_case("outputs") => Meaning::Output(name),
            _ if filters.is_none() && KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(subject)) => {
                Meaning::Keyword
            }
            _ => return None,
        };
        Some(Self { start, spelling, meaning, filters })
    }
}
