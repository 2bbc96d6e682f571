//! Keeps the escape codes in data away from a terminal. A pipe or a file gets the exact bytes.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use stevo::printable;

/// A stream that, if it leads to a terminal, passes on only printable text.
pub struct Guarded<W> {
    stream: W,
    /// Set for a terminal. It holds the start of a character whose end is in the next write.
    decoder: Option<encoding_rs::Decoder>,
    clean: fn(&str) -> String,
}

/// Stdout, for results. JSON keeps its meaning, since controls become JSON's own escapes.
pub fn stdout() -> Guarded<io::StdoutLock<'static>> {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    Guarded::new(io::stdout().lock(), *IS_TERMINAL, printable)
}

/// `stream`, for what a task or a build has written.
pub fn for_logs<W: IsTerminal>(stream: W) -> Guarded<W> {
    let is_terminal = stream.is_terminal();
    Guarded::new(stream, is_terminal, plain_log)
}

/// Tools colour their logs, so codes are dropped rather than shown. A carriage return stays,
/// since a progress bar needs it. Each line is read alone, so an open code hides no later one.
fn plain_log(text: &str) -> String {
    let strip = |line| printable(&anstream::adapter::strip_str(line).to_string());
    let redrawn = text.split('\r').map(|part| part.split_inclusive('\n').map(strip).collect::<String>());
    redrawn.collect::<Vec<_>>().join("\r")
}

impl<W> Guarded<W> {
    fn new(stream: W, is_terminal: bool, clean: fn(&str) -> String) -> Self {
        let decoder = is_terminal.then(|| encoding_rs::UTF_8.new_decoder_without_bom_handling());
        Self { stream, decoder, clean }
    }
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(decoder) = &mut self.decoder else { return self.stream.write(bytes) };
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let (_, read, _) = decoder.decode_to_string(bytes, &mut text, false);
        self.stream.write_all((self.clean)(&text).as_bytes())?;
        Ok(read)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_be_split_between_writes() {
        let mut terminal = Guarded::new(Vec::new(), true, printable);
        for byte in "é日\u{9b}".bytes().chain([0x9b]) {
            terminal.write_all(&[byte]).unwrap();
        }
        assert_eq!(String::from_utf8(terminal.stream).unwrap(), "é日\\u009b\u{fffd}");
    }

    #[test]
    fn a_log_keeps_its_text_and_its_redrawn_lines() {
        assert_eq!(plain_log("\x1b[31mred\x1b[0m\n1%\r2%\r\n\x1b]0;open\nnext"), "red\n1%\r2%\r\nnext");
    }
}
