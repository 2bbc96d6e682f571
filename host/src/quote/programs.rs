//! Which arguments of which programs are code.

use super::code::{self, Dialect};
use super::values::{Unit, Values, Word};
use super::{sed, shell};

/// What runs a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// The words are the task's own arguments, so a script among them can be quoted for.
    Engine,
    /// A shell, inside this many others.
    Script(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Language {
    /// A shell that quotes as POSIX says.
    Shell,
    /// Some shell, reached through another program.
    IndirectShell,
    Code(&'static Dialect),
    Sed,
    Unknown,
}

/// How a program's arguments give it code.
struct Program {
    language: Language,
    /// Options whose argument is code.
    code: &'static [&'static str],
    /// Options whose argument names the code.
    script: &'static [&'static str],
    /// Other options that take an argument.
    valued: &'static [&'static str],
    operands: Operands,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    /// The first names a script, and the rest are that script's.
    Script,
    /// The first is code, unless an option gave some.
    FirstIsCode,
    /// All but the first are code.
    RestAreCode,
    /// They are joined into code.
    Joined,
    Data,
}

fn program(name: &str) -> Option<Program> {
    use Language::{Code, IndirectShell, Sed, Unknown};
    use Operands::{Data, FirstIsCode, Joined, RestAreCode, Script};
    let program =
        |language, code, script, valued, operands| Some(Program { language, code, script, valued, operands });
    match name {
        "python" | "pypy" | "ipython" => {
            program(Code(&code::PYTHON), &["-c"], &["-m"], &["-W", "-X"], Script)
        }
        "perl" => program(Code(&code::PERL), &["-e", "-E"], &[], &["-I", "-M", "-m"], Script),
        "ruby" => program(Code(&code::PERL), &["-e"], &[], &["-I", "-r", "-C"], Script),
        "php" => program(Code(&code::PERL), &["-r"], &["-f"], &["-d"], Script),
        "node" | "nodejs" | "bun" => {
            program(Code(&code::JAVASCRIPT), &["-e", "-p", "--eval", "--print"], &[], &["-r"], Script)
        }
        "R" | "Rscript" => program(Code(&code::R), &["-e"], &["-f"], &[], Script),
        "awk" | "gawk" | "mawk" | "nawk" | "bioawk" => {
            program(Code(&code::AWK), &["-e", "--source"], &["-f"], &["-F", "-v", "-c"], FirstIsCode)
        }
        "jq" => program(Code(&code::R), &[], &["-f"], &["--indent"], FirstIsCode),
        "sed" => program(Sed, &["-e", "--expression"], &["-f"], &["-l"], FirstIsCode),
        "sqlite" | "duckdb" => {
            program(Code(&code::SQL), &["-c", "-cmd"], &["-init"], &["-separator", "-nullvalue"], RestAreCode)
        }
        "psql" => program(Code(&code::SQL), &["-c", "--command"], &["-f"], &[], Data),
        "mysql" | "mariadb" => program(Code(&code::SQL), &["-e", "--execute"], &[], &[], Data),
        "su" | "runuser" | "flock" | "script" => {
            program(IndirectShell, &["-c", "--command"], &[], &["-s"], Data)
        }
        "env" => program(Unknown, &["-S", "--split-string"], &[], &["-u", "-C"], Script),
        "eval" | "trap" | "alias" | "ssh" | "watch" | "parallel" => {
            program(IndirectShell, &[], &[], &[], Joined)
        }
        "fish" | "csh" | "tcsh" | "pwsh" | "powershell" | "julia" | "lua" | "luajit" | "groovy"
        | "octave" | "gnuplot" | "expect" | "raku" => {
            program(Unknown, &["-c", "-e", "-E", "-Command", "--command", "--eval"], &[], &[], Script)
        }
        // A command that is itself an expansion, such as `$SHELL`.
        "$" => program(Unknown, &["-c", "-e"], &[], &[], Script),
        _ => None,
    }
}

fn is_shell(name: &str) -> bool {
    matches!(
        name,
        "sh" | "bash" | "dash" | "ash" | "zsh" | "ksh" | "mksh" | "rbash" | "hush" | "yash" | "posh"
    )
}

/// Programs that run the rest of their arguments as a command.
const WRAPPERS: [&str; 12] = [
    "builtin", "command", "env", "exec", "nice", "nohup", "sshpass", "sudo", "time", "timeout", "tini",
    "xargs",
];

/// Programs that never do, so that to them `R` or `bash` is only a word.
const RUN_NOTHING: [&str; 14] =
    ["cat", "cd", "cp", "echo", "grep", "hash", "ln", "ls", "mkdir", "mv", "printf", "tee", "type", "which"];

/// `/usr/bin/python3.11` is `python`.
fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// Quotes or guards the values in all the code among `words`, and gives the language that the
/// command reads from its stdin, if it reads code there.
///
/// Every word may be a program, since any may stand behind `env`, `timeout` or an entrypoint.
pub(super) fn inspect(words: &[Word], values: &mut Values, caller: Caller) -> Option<Language> {
    let texts: Vec<String> = words.iter().map(|word| values.read(word)).collect();
    match &texts[..] {
        [name, ..] if RUN_NOTHING.contains(&base_name(name)) => return None,
        [name, option, ..] if name == "command" && option == "-v" => return None,
        [_, option] if option == "--version" => return None,
        _ => {}
    }
    let mut from_stdin = None;
    let mut at = 0;
    let is_wrapped = texts.first().is_some_and(|first| WRAPPERS.contains(&base_name(first)));
    while at < words.len() && !values.is_over_budget() {
        let name = base_name(&texts[at]);
        let is_surely_program = at == 0 || is_wrapped;
        let holds_value = words[at].iter().any(|unit| matches!(unit, Unit::Value(_)));
        at += 1;
        // A value that happens to be `sed` must not change what becomes of the next.
        let has_option = words.get(at).is_some_and(|word| word.first() == Some(&Unit::Char('-')));
        if holds_value && !is_surely_program && !has_option {
            continue;
        }
        let mut command = Command { words: &words[at..], texts: &texts[at..], values, caller, at: 0 };
        let reads = match name {
            _ if is_shell(name) => command.shell(),
            // These are also common subcommands, and any expansion reads as `$`.
            "$" | "eval" | "trap" | "alias" | "ssh" | "watch" | "parallel" if !is_surely_program => None,
            _ => program(name).and_then(|program| command.interpreter(&program)),
        };
        from_stdin = from_stdin.or(reads.filter(|_| !matches!(name, "env" | "$")));
        at += command.at;
    }
    from_stdin
}

/// Quotes or guards the values in one piece of code, and gives the language that it reads from its stdin.
pub(super) fn guard(
    language: Language,
    code: &[Unit],
    values: &mut Values,
    caller: Caller,
) -> Option<Language> {
    let depth = match caller {
        Caller::Engine if matches!(code, [Unit::Value(_)]) => return None,
        Caller::Engine => 0,
        Caller::Script(depth) => depth + 1,
    };
    for unit in code.iter().filter(|unit| matches!(unit, Unit::Expansion(_))) {
        values.require_plain(std::slice::from_ref(unit), "a command whose output is run as code");
    }
    let mut from_stdin = None;
    match language {
        Language::Shell => from_stdin = shell::scan(code, values, depth),
        Language::IndirectShell => from_stdin = shell::scan(code, values, depth.max(1)),
        Language::Code(dialect) => code::scan(code, values, dialect),
        Language::Sed => sed::scan(code, values),
        Language::Unknown => values.require_plain(code, "inline code"),
    }
    values.join_lists(code);
    from_stdin
}

/// The words after a program's name.
struct Command<'a> {
    words: &'a [Word],
    texts: &'a [String],
    values: &'a mut Values,
    caller: Caller,
    /// How many of them the program has taken for itself.
    at: usize,
}

impl Command<'_> {
    fn guard_next(&mut self, language: Language) {
        if let Some(word) = self.words.get(self.at) {
            guard(language, word, self.values, self.caller);
            self.at += 1;
        }
    }

    /// The next word names a script, which in `sh <(…)` is what a command prints.
    fn guard_script_name(&mut self) {
        if let Some(word @ [Unit::Expansion(_)]) = self.words.get(self.at).map(Vec::as_slice) {
            self.values.require_plain(word, "a command whose output is run as code");
        }
    }

    fn shell(&mut self) -> Option<Language> {
        let (mut has_script, mut reads_stdin) = (false, false);
        while let Some(option) = self.texts.get(self.at).filter(|text| text.starts_with(['-', '+'])) {
            // A script may begin with a value that begins with a dash.
            if has_script && !option.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '+')) {
                break;
            }
            self.at += 1;
            match option.as_str() {
                "-" | "--" => break,
                "--rcfile" | "--init-file" => self.at += 1,
                long if long.starts_with("--") => {}
                letters => {
                    has_script |= letters.contains('c');
                    reads_stdin |= letters.contains('s');
                    self.at += letters.matches(['o', 'O']).count();
                }
            }
        }
        if has_script {
            let script = self.words.get(self.at)?;
            self.at += 1;
            return guard(Language::Shell, script, self.values, self.caller);
        }
        self.guard_script_name();
        (reads_stdin || self.is_stdin(self.at)).then_some(Language::Shell)
    }

    fn is_stdin(&self, operand: usize) -> bool {
        self.texts.get(operand).is_none_or(|text| matches!(text.as_str(), "-" | "/dev/stdin"))
    }

    fn interpreter(&mut self, program: &Program) -> Option<Language> {
        if program.operands == Operands::Joined {
            let caller = if self.caller == Caller::Engine { Caller::Script(0) } else { self.caller };
            guard(program.language, &self.words.join(&Unit::Char(' ')), self.values, caller);
            self.at = self.words.len();
            return Some(program.language);
        }
        let (mut has_code, mut operands, mut after_long_option) = (false, 0, false);
        while let Some(text) = self.texts.get(self.at) {
            let begins_with_value = matches!(self.words[self.at].first(), Some(Unit::Value(_)));
            let is_option = text.len() > 1 && text.starts_with('-');
            if is_option && !(begins_with_value && program.operands == Operands::FirstIsCode && !has_code) {
                has_code |= self.option(program, text);
            } else {
                match program.operands {
                    // An unknown long option may take an argument, with more options after it.
                    Operands::Script if !after_long_option => {
                        if !has_code && !matches!(program.language, Language::Unknown) {
                            self.guard_script_name();
                        }
                        return (!has_code && operands == 0 && self.is_stdin(self.at))
                            .then_some(program.language);
                    }
                    Operands::Data if is_shell(base_name(text)) => break,
                    Operands::FirstIsCode if !has_code => {
                        self.guard_next(program.language);
                        has_code = true;
                    }
                    Operands::RestAreCode if operands > 0 => {
                        self.guard_next(program.language);
                        has_code = true;
                    }
                    _ => self.at += 1,
                }
                operands += usize::from(text != "-");
            }
            after_long_option = text.starts_with("--") && !text.contains('=');
        }
        if program.operands == Operands::Data && !has_code {
            // `flock FILE COMMAND` and the like: the operands may be a command of their own.
            self.values.spend(self.texts.iter().take(self.at).map(|text| text.len() + 1).sum());
            self.at = 0;
            return matches!(program.language, Language::Code(_)).then_some(program.language);
        }
        let has_script = program.operands == Operands::Script && operands > 0;
        (!has_code && !has_script).then_some(program.language)
    }

    /// Passes one option and its argument, and says whether it gave the program its code.
    fn option(&mut self, program: &Program, text: &str) -> bool {
        let known = || program.code.iter().chain(program.script).chain(program.valued);
        let (name, is_attached) = match text.split_once('=') {
            Some((name, _)) if name.starts_with("--") => (name.to_owned(), true),
            _ if text.starts_with("--") || known().any(|option| *option == text) => (text.to_owned(), false),
            // In `-lne` or `-cprint(1)`, the first letter that takes an argument takes the rest.
            _ => {
                let letters = text.char_indices().skip(1).take_while(|(_, c)| c.is_ascii_alphanumeric());
                let mut options = letters.map(|(at, letter)| (format!("-{letter}"), at + 1 < text.len()));
                let taker = options.find(|(name, _)| known().any(|option| option == name));
                // To node, `-pe` is one option.
                taker.map_or((String::new(), true), |(name, more)| (name, more && text != "-pe"))
            }
        };
        let name = name.as_str();
        if program.code.contains(&name) {
            self.at += usize::from(!is_attached);
            self.guard_next(program.language);
            return true;
        }
        let arguments = match name {
            "--arg" | "--argjson" | "--slurpfile" | "--rawfile" => 2,
            _ => usize::from(!is_attached && known().any(|option| *option == name)),
        };
        self.at += 1 + arguments;
        if name == "-m" && program.script.contains(&name) {
            // What follows a Python module is the module's own.
            self.texts = &self.texts[..self.at.min(self.texts.len())];
        }
        program.script.contains(&name)
    }
}
