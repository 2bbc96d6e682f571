//! A span of time, in the spellings of Python, Go and ISO 8601.

use std::fmt;

use super::cursor::{Cursor, fraction_of};

// Parsing sums nanoseconds, so that `500ns500ns` is a microsecond.
const MICROSECOND: i128 = 1_000;
const MILLISECOND: i128 = 1_000 * MICROSECOND;
const SECOND: i128 = 1_000 * MILLISECOND;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// A signed span of time. It displays in ISO 8601, as seconds: `PT93784.5S`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeDelta {
    /// The length in microseconds.
    pub micros: i64,
}

impl TimeDelta {
    /// Reads Python's form (`1 day, 2:03:04.5`), Go's (`1h30m`) or ISO 8601 (`PT90M`).
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        let sign = i128::from(cursor.sign().unwrap_or(1));
        let nanos = if cursor.0.contains(':') {
            python(cursor, sign)?
        } else if cursor.eat("P") {
            sign * iso(cursor)?
        } else {
            sign * go(cursor)?
        };
        Some(Self { micros: i64::try_from(nanos / MICROSECOND).ok()? })
    }

    /// As Python's `str(timedelta)`: `-1 day, 23:59:59.500000`.
    pub fn to_python_string(self) -> String {
        let (days, rest) = (self.nanos().div_euclid(DAY), self.nanos().rem_euclid(DAY));
        let days = match days {
            0 => String::new(),
            1 | -1 => format!("{days} day, "),
            _ => format!("{days} days, "),
        };
        let fraction = match rest % SECOND / MICROSECOND {
            0 => String::new(),
            micros => format!(".{micros:06}"),
        };
        let (hours, minutes, seconds) = (rest / HOUR, rest % HOUR / MINUTE, rest % MINUTE / SECOND);
        format!("{days}{hours}:{minutes:02}:{seconds:02}{fraction}")
    }

    /// As Go's `Duration.String`, which a Flyte cluster writes: `26h3m4.5s`.
    pub fn to_go_string(self) -> String {
        let nanos = self.nanos().abs();
        let seconds = decimal(nanos % MINUTE, SECOND);
        let magnitude = match nanos {
            0 => "0s".to_owned(),
            ..MILLISECOND => format!("{}µs", nanos / MICROSECOND),
            MILLISECOND..SECOND => format!("{}ms", decimal(nanos, MILLISECOND)),
            SECOND..MINUTE => format!("{seconds}s"),
            MINUTE..HOUR => format!("{}m{seconds}s", nanos / MINUTE),
            _ => format!("{}h{}m{seconds}s", nanos / HOUR, nanos % HOUR / MINUTE),
        };
        format!("{}{magnitude}", self.sign())
    }

    fn nanos(self) -> i128 {
        i128::from(self.micros) * MICROSECOND
    }

    fn sign(self) -> &'static str {
        if self.micros < 0 { "-" } else { "" }
    }
}

impl fmt::Display for TimeDelta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}PT{}S", self.sign(), decimal(self.nanos().abs(), SECOND))
    }
}

/// `nanos / unit` with no trailing zeros, for a `unit` that is a power of ten.
fn decimal(nanos: i128, unit: i128) -> String {
    let text = format!("{}.{:02$}", nanos / unit, nanos % unit, unit.ilog10() as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Small enough that no product or sum of these can overflow an `i128`.
fn whole(digits: &str) -> Option<i128> {
    digits.parse::<i64>().ok().map(i128::from)
}

/// With days the sign belongs to them alone, as in `-1 day, 23:59:59`.
fn python(mut cursor: Cursor, sign: i128) -> Option<i128> {
    let mut after_days = cursor;
    let days = after_days.digits();
    if !after_days.eat(" day") {
        return Some(sign * clock(cursor)?);
    }
    after_days.eat("s");
    after_days.eat(",");
    cursor = Cursor(after_days.0.strip_prefix(' ')?);
    Some(sign * whole(days)? * DAY + clock(cursor)?)
}

fn clock(mut cursor: Cursor) -> Option<i128> {
    let mut seconds = whole(cursor.digits())?;
    for _ in 0..2 {
        if cursor.eat(":") {
            seconds = seconds * 60 + whole(cursor.digits()).filter(|&field| field < 60)?;
        }
    }
    let fraction = fraction_of(cursor.fraction()?, SECOND);
    cursor.is_empty().then_some(seconds * SECOND + fraction)
}

/// Months and years have no fixed length, so they are refused.
fn iso(mut cursor: Cursor) -> Option<i128> {
    let date = iso_fields(&mut cursor, &[("W", 7 * DAY), ("D", DAY)]);
    let total = if cursor.eat("T") {
        date.unwrap_or(0) + iso_fields(&mut cursor, &[("H", HOUR), ("M", MINUTE), ("S", SECOND)])?
    } else {
        date?
    };
    cursor.is_empty().then_some(total)
}

/// The sum of those of `units` that come next, in order, if any do.
fn iso_fields(cursor: &mut Cursor, units: &[(&str, i128)]) -> Option<i128> {
    let fields = units.iter().filter_map(|&(letter, unit)| {
        let mut ahead = *cursor;
        let nanos = whole(ahead.digits())? * unit + fraction_of(ahead.fraction()?, unit);
        ahead.eat(letter).then(|| {
            *cursor = ahead;
            nanos
        })
    });
    fields.reduce(|sum, nanos| sum + nanos)
}

fn go(mut cursor: Cursor) -> Option<i128> {
    const UNITS: [(&str, i128); 8] = [
        ("ns", 1),
        ("us", MICROSECOND),
        ("\u{b5}s", MICROSECOND),
        ("\u{3bc}s", MICROSECOND),
        ("ms", MILLISECOND),
        ("s", SECOND),
        ("m", MINUTE),
        ("h", HOUR),
    ];
    if cursor.0 == "0" {
        return Some(0);
    }
    let mut total: i128 = 0;
    loop {
        let count = if cursor.0.starts_with('.') { 0 } else { whole(cursor.digits())? };
        let fraction = if cursor.0.starts_with('.') { cursor.fraction()? } else { "" };
        // Letter case counts here: `1M` could be a month.
        let (rest, unit) =
            UNITS.iter().find_map(|&(name, unit)| Some((cursor.0.strip_prefix(name)?, unit)))?;
        total = total.checked_add(count * unit + fraction_of(fraction, unit))?;
        cursor = Cursor(rest);
        if cursor.is_empty() {
            return Some(total);
        }
    }
}
