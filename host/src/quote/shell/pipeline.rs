//! What the commands of a script do with their words, once the shell has read them.

use std::mem::take;

use super::{Caller, Scanner, Unit, Word, programs};

/// The commands read since the last `;`, `&` or newline.
#[derive(Default)]
pub(super) struct Pipeline {
    /// Of the command being read, without its redirections.
    pub words: Vec<Word>,
    /// How many of them are the assignments before its name.
    pub assignments: usize,
    /// What flows into that command: here-strings, and the words of those before it.
    pub upstream: Vec<Word>,
    /// Whether it has a redirection of its stdin.
    pub is_redirected: bool,
    /// Whether a group or loop flows into it too. Any of the `earlier` words may be inside that.
    pub follows_group: bool,
    earlier: Vec<Word>,
    /// What has been piped into groups and loops, where any command may read it.
    into_groups: Vec<Word>,
    /// Whether the words are inside `[[ … ]]`.
    in_test: bool,
}

impl Pipeline {
    pub fn open_group(&mut self) {
        self.into_groups.append(&mut self.upstream);
    }
}

impl Scanner<'_> {
    pub(super) fn end_command(&mut self, pipeline: &mut Pipeline, is_piped: bool) {
        let mut words = take(&mut pipeline.words);
        let texts: Vec<String> = words.iter().map(|word| self.values.read(word)).collect();
        let assignments = take(&mut pipeline.assignments);
        let (command, texts) = (&words[assignments..], &texts[assignments..]);
        self.strictness.command(texts);
        self.guard_builtin(command, texts, &mut pipeline.in_test);

        let ends_group = texts.first().is_some_and(|first| matches!(&**first, "}" | "done" | "fi" | "esac"));
        let is_redirected_group = take(&mut pipeline.is_redirected) && (ends_group || texts.is_empty());
        let reads = programs::inspect(command, self.values, Caller::Script(self.depth));
        if let Some(language) = reads.or(self.stdin.filter(|_| is_redirected_group)) {
            let mut sources = take(&mut pipeline.upstream);
            if reads.is_some() && sources.is_empty() && self.documents.is_empty() {
                self.stdin = reads;
            }
            if reads.is_some() && pipeline.follows_group {
                sources.append(&mut pipeline.earlier);
            }
            sources.append(&mut pipeline.into_groups);
            for word in sources {
                programs::guard(language, &word, self.values, Caller::Script(self.depth));
            }
            for document in self.documents.iter_mut().rev().take_while(|it| it.language.is_none()) {
                document.language = Some(language);
            }
        }
        pipeline.follows_group = is_piped && (pipeline.follows_group || ends_group);
        pipeline.upstream.append(&mut words);
        if !is_piped {
            pipeline.earlier.append(&mut pipeline.upstream);
        }
    }

    /// Some builtins take a word as arithmetic or as a variable's name, where `a[$(…)]` runs.
    fn guard_builtin(&mut self, command: &[Word], texts: &[String], in_test: &mut bool) {
        const EVALUATED: &str = "a word that the shell evaluates";
        let has = |wanted: &[&str]| texts.iter().any(|text| wanted.contains(&text.as_str()));
        let name = texts.first().map_or("", String::as_str);
        *in_test |= has(&["[["]);
        let evaluates = match name {
            _ if *in_test => has(&["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"]),
            "let" | "unset" | "read" | "mapfile" | "readarray" | "integer" | "float" => true,
            "exit" | "return" | "shift" | "break" | "continue" => true,
            "declare" | "typeset" | "local" => texts
                .iter()
                .any(|text| text.starts_with('-') && text.contains(['i', 'a', 'A', 'n', 'E', 'F'])),
            "test" | "[" => has(&["-v"]),
            _ => false,
        };
        *in_test &= !has(&["]]"]);
        let prints_number = name == "printf" && texts.get(1).is_some_and(|format| prints_number(format));
        for (at, word) in command.iter().enumerate() {
            let names_variable = name == "printf" && at == 2 && texts[1] == "-v";
            if evaluates || names_variable {
                self.values.require_plain(word, EVALUATED);
            } else if matches!(name, "declare" | "typeset" | "local" | "export" | "readonly") {
                let variable = word.split(|unit| *unit == Unit::Char('=')).next().unwrap_or_default();
                self.values.require_all(variable, EVALUATED, |text| !text.contains('['));
            } else if prints_number && at > 1 {
                self.values.require_all(word, EVALUATED, |text| !has_active_subscript(text));
            } else if matches!(name, "source" | ".") {
                let expansions = word.iter().filter(|unit| matches!(unit, Unit::Expansion(_)));
                self.values.require_plain(&expansions.cloned().collect::<Word>(), "text that is run as code");
            }
        }
    }
}

/// zsh's `printf` takes the argument for such a directive as arithmetic.
fn prints_number(format: &str) -> bool {
    let mut directives =
        format.split('%').skip(1).filter_map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    directives.any(|letter| !"sbqc".contains(letter))
}

fn has_active_subscript(text: &str) -> bool {
    text.split_once('[').is_some_and(|(_, subscript)| subscript.contains(['$', '`']))
}

pub(super) fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_+[]".contains(c))
    })
}
