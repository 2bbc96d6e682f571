//! Numbers and bools that stand without quotes.

use stevo_plugin::value::{Origin, Type, Value, parse_scalar};
use stevo_syntax::integer::whole_number;

/// What an unquoted word means in TOML, YAML or JSON: nothing if it is no number or bool, and
/// `Some(None)` if it is a number too large to hold.
pub(crate) fn bare_value(text: &str) -> Option<Option<Value>> {
    let scalar = |ty, text: &str| parse_scalar(&ty, text, Origin::Input).ok();
    let text = &*text.replace('_', "");
    let digits = text.trim_start_matches(['-', '+']);
    if let Some(number) = whole_number(text) {
        Some(number)
    } else if matches!(text, "true" | "True" | "TRUE" | "false" | "False" | "FALSE") {
        Some(scalar(Type::Bool, text))
    } else if matches!(&*digits.to_lowercase(), ".inf" | ".nan") {
        Some(scalar(Type::Float, &text.replace('.', "")))
    } else {
        digits.parse::<f64>().is_ok().then(|| scalar(Type::Float, text))
    }
}
