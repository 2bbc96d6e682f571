//! Finds a `command` that is a shell script which can succeed though a part of it failed.

/// Whether `words` end in a shell's `-c`, so that the next word is its script.
pub(super) fn awaits_script(words: &[String]) -> bool {
    let has_shell = words.iter().any(|word| is_shell(word));
    has_shell && words.last().is_some_and(|word| has_letter(word, 'c'))
}

fn is_shell(word: &str) -> bool {
    matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash" | "zsh" | "ksh"))
}

/// Whether `word` is one or more short options, with `letter` among them.
fn has_letter(word: &str, letter: char) -> bool {
    let letters = word.strip_prefix('-').filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()));
    letters.is_some_and(|letters| letters.contains(letter))
}
