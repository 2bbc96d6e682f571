//! Block-style YAML, laid out and quoted as Go's YAML library does on a Flyte cluster.
//!
//! No Rust emitter makes the same choices. These are also safe for readers of YAML 1.1, to whom
//! `no` is a bool and `1:30` a number.

use stevo_plugin::Purpose;
use stevo_plugin::value::Value;
use stevo_syntax::float;
use stevo_syntax::yaml::Kind;

/// A longer key needs the explicit `? key` form.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

pub fn document(values: &Value, purpose: Purpose) -> String {
    let mut writer = Writer { yaml: String::new(), purpose };
    writer.node(values, 0);
    writer.yaml + "\n"
}

struct Writer {
    yaml: String,
    purpose: Purpose,
}

impl Writer {
    /// Writes `value` from where the text now ends, with any further lines at `indent`.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Null => self.yaml += "null",
            Value::Bool(flag) => self.yaml += &flag.to_string(),
            Value::Int(number) => self.yaml += &number.to_string(),
            Value::UInt(number) => self.yaml += &number.to_string(),
            Value::Float(number) => self.yaml += &float_text(*number, self.purpose),
            Value::Str(text) if suits_a_block(text) => self.block(text, indent),
            Value::Str(text) | Value::File(text) | Value::Dir(text) => self.string(text),
            Value::DateTime(time) => self.string(&time.to_string()),
            Value::TimeDelta(span) => self.string(&span.to_string()),
            Value::List(items) if items.is_empty() => self.yaml += "[]",
            Value::Map(map) if map.is_empty() => self.yaml += "{}",
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.separate(index, indent);
                    self.yaml += "- ";
                    self.node(item, indent + 2);
                }
            }
            Value::Map(map) => {
                for (index, (key, item)) in map.iter().enumerate() {
                    self.separate(index, indent);
                    self.member(key, item, indent);
                }
            }
        }
    }

    fn member(&mut self, key: &str, value: &Value, indent: usize) {
        let is_explicit = key.len() > MAX_SIMPLE_KEY_BYTES;
        if is_explicit {
            self.yaml += "? ";
        }
        self.string(key);
        if is_explicit {
            self.new_line(indent);
        }
        self.yaml.push(':');
        let (inner, is_below) = match value {
            Value::List(items) if !items.is_empty() && !is_explicit => (indent, true),
            Value::Map(map) if !map.is_empty() && !is_explicit => (indent + 2, true),
            _ => (indent + 2, false),
        };
        if is_below {
            self.new_line(inner);
        } else {
            self.yaml.push(' ');
        }
        self.node(value, inner);
    }

    fn separate(&mut self, index: usize, indent: usize) {
        if index > 0 {
            self.new_line(indent);
        }
    }

    fn new_line(&mut self, indent: usize) {
        self.yaml.push('\n');
        self.yaml.extend(std::iter::repeat_n(' ', indent));
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.yaml += if text.ends_with('\n') { "|" } else { "|-" };
        for line in text.lines() {
            self.new_line(if line.is_empty() { 0 } else { indent });
            self.yaml += line;
        }
    }

    fn string(&mut self, text: &str) {
        if !text.chars().all(is_printable) || could_be_another_type(text) {
            self.yaml.push('"');
            text.chars().for_each(|c| self.escaped(c));
            self.yaml.push('"');
        } else if could_be_syntax(text) {
            self.yaml += &format!("'{}'", text.replace('\'', "''"));
        } else {
            self.yaml += text;
        }
    }

    fn escaped(&mut self, c: char) {
        match (c, u32::from(c)) {
            ('"' | '\\' | '\n' | '\r' | '\t', _) => self.yaml.extend(c.escape_default()),
            _ if is_printable(c) => self.yaml.push(c),
            (_, code @ ..=0xff) => self.yaml += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => self.yaml += &format!("\\u{code:04X}"),
            (_, code) => self.yaml += &format!("\\U{code:08X}"),
        }
    }
}

fn float_text(number: f64, purpose: Purpose) -> String {
    match purpose {
        _ if number.is_nan() => ".nan".to_owned(),
        _ if number.is_infinite() => number.to_string().replace("inf", ".inf"),
        // A cluster goes by way of JSON, where a whole float turns into an integer.
        Purpose::Metadata if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => number.to_string(),
        Purpose::Metadata => float::go(number),
        // To YAML 1.1 a float has a point.
        Purpose::Results => match float::python(number) {
            text if text.contains('.') => text,
            text => text.replace('e', ".0e"),
        },
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// Whether a literal block holds `text` with no white space that is easy to lose.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && text.chars().all(|c| c == '\n' || is_printable(c))
        && !(text.starts_with([' ', '\n'])
            || text.ends_with(' ')
            || text.ends_with("\n\n")
            || text.contains(" \n"))
}

fn could_be_another_type(text: &str) -> bool {
    const WORDS: [&str; 15] =
        ["", "~", "null", "true", "false", "yes", "no", "y", "n", "on", "off", ".nan", ".inf", "<<", "="];
    let unsigned = text.strip_prefix(['+', '-']).filter(|rest| !rest.is_empty()).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    }
    let bare = unsigned.to_ascii_lowercase().replace(['_', ':'], "").replace("0b", "0");
    let is_date = matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..]);
    is_date || matches!(Kind::of_plain(&bare), Kind::Int | Kind::Float) || WORDS.contains(&bare.as_str())
}

fn could_be_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}
