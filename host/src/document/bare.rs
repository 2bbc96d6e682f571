//! Numbers and bools that stand without quotes.

use stevo_plugin::value::{Origin, Type, Value, parse_scalar};

/// What an unquoted word means in TOML, YAML or JSON: nothing if it is no number or bool, and
/// `Some(None)` if it is a number too large to hold.
pub(crate) fn bare_value(text: &str) -> Option<Option<Value>> {
    let scalar = |ty, text: &str| parse_scalar(&ty, text, Origin::Input).ok();
    let text = &*text.replace('_', "");
    let digits = text.trim_start_matches(['-', '+']);
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .iter()
        .find_map(|&(prefix, radix)| i64::from_str_radix(text.strip_prefix(prefix)?, radix).ok());
    if let Some(number) = radix {
        Some(Some(Value::Int(number)))
    } else if matches!(text, "true" | "True" | "TRUE" | "false" | "False" | "FALSE") {
        Some(scalar(Type::Bool, text))
    } else if matches!(&*digits.to_lowercase(), ".inf" | ".nan") {
        Some(scalar(Type::Float, &text.replace('.', "")))
    } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        Some(scalar(Type::Int, text).or_else(|| text.parse().ok().map(Value::UInt)))
    } else {
        digits.parse::<f64>().is_ok().then(|| scalar(Type::Float, text))
    }
}
