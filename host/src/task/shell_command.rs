//! Recognises a shell, and the script that it is given, in an argument list.

use super::Task;

/// Whether `words` end in a shell's `-c`, so that the next word is its script.
pub(super) fn awaits_script(words: &[String]) -> bool {
    words.iter().any(|word| is_shell(word)) && words.last().is_some_and(|word| has_short_option(word, 'c'))
}

fn is_shell(word: &str) -> bool {
    matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash" | "zsh" | "ksh"))
}

/// Whether `word` is one or more short options, with `letter` among them.
pub(crate) fn has_short_option(word: &str, letter: char) -> bool {
    let letters = word.strip_prefix('-').filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()));
    letters.is_some_and(|letters| letters.contains(letter))
}

impl Task {
    /// The shell's options and its script, if the task's `command` is one.
    pub(crate) fn shell_command(&self) -> Option<(Vec<String>, String)> {
        let words = self.entrypoint.iter().flatten().chain(self.template());
        let mut options = Vec::<String>::new();
        for word in words.skip_while(|word| !is_shell(word)).skip(1) {
            let names_option = options.last().is_some_and(|last| has_short_option(last, 'o'));
            if !names_option && !word.starts_with('-') {
                let has_script = options.iter().any(|option| has_short_option(option, 'c'));
                return has_script.then(|| (options, word.clone()));
            }
            options.push(word.clone());
        }
        None
    }
}
