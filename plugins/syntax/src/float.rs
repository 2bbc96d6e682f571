//! Floats in the fewest digits that read back the same, laid out as other languages do.

use std::ops::Range;

/// A finite float as Python's `repr` gives it: `3.0`, `1e-07`.
pub fn python(number: f64) -> String {
    let text = shortest(number, -4..16, 2);
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

/// A finite float as Go's JSON encoder gives it: `3`, `1e-7`.
pub fn go_json(number: f64) -> String {
    shortest(number, -6..21, 1)
}

/// A float as Go's `%g` gives it: `3`, `1.5e+06`, `+Inf`.
pub fn go(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ => shortest(number, -4..6, 2),
    }
}

/// Writes no exponent when it is among `plain`, and otherwise pads it to `exponent_digits`.
fn shortest(number: f64, plain: Range<i32>, exponent_digits: usize) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse())) {
        Some((digits, Ok(exponent))) if !plain.contains(&exponent) => {
            format!("{digits}e{exponent:+0width$}", width = exponent_digits + 1)
        }
        _ => number.to_string(),
    }
}

/// How a result spells a float that is not finite.
pub fn non_finite(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
