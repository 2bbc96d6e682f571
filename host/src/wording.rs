//! Small pieces of messages.

pub(crate) use stevo_syntax::hints::{closest, did_you_mean};

const MAX_LISTED: usize = 20;
const MAX_QUOTED_CHARS: usize = 80;

/// A hint for an unknown name: the nearest known one, or else all of them.
pub(crate) fn suggest<S: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    match did_you_mean(unknown, &known) {
        Some(hint) => hint,
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => format!("choose from {}", listed(&known)),
    }
}

/// `` `a`, `b` and 7 more ``.
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MAX_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Someone else's text, cut short and in quotes, with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    let shown = shortened(text);
    let escaped = format!("{shown:?}");
    if shown.len() < text.len() { escaped + "…" } else { escaped }
}

fn shortened(text: &str) -> &str {
    text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text, |(end, _)| &text[..end])
}

/// A size in Kubernetes units, such as `16Mi`.
pub(crate) fn size(bytes: u64) -> String {
    [("Gi", 30), ("Mi", 20), ("Ki", 10)]
        .iter()
        .find(|(_, shift)| bytes > 0 && bytes.trailing_zeros() >= *shift)
        .map_or_else(|| format!("{bytes} bytes"), |(unit, shift)| format!("{}{unit}", bytes >> shift))
}

/// A length of time as `1h30m0s`.
pub(crate) fn duration(time: std::time::Duration) -> String {
    stevo_plugin::value::TimeDelta { micros: time.as_micros().try_into().unwrap_or(i64::MAX) }.to_go_string()
}

/// `text` with each control character that a terminal would obey written as JSON writes it, such
/// as `\u001b`. Line ends and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The end of a stream of bytes, in constant memory.
#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    const BYTES: usize = 2048;
    const LINES: usize = 15;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(&bytes[bytes.len().saturating_sub(Self::BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(Self::BYTES));
    }

    /// Its last lines, fit to show.
    pub fn text(&self) -> String {
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&self.0)).to_string();
        let lines: Vec<_> = text.split(['\n', '\r']).filter(|line| !line.is_empty()).collect();
        printable(&lines[lines.len().saturating_sub(Self::LINES)..].join("\n"))
    }
}
