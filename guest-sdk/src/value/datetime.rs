//! A point in time, with or without an offset from UTC.

use std::fmt;

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::cursor::{Cursor, fraction_of};

/// A date and time, to the microsecond. It displays as Python's `isoformat()` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateTime {
    /// The time on the clock.
    pub local: NaiveDateTime,
    /// The clock's offset from UTC, if one was given.
    pub offset: Option<FixedOffset>,
}

impl DateTime {
    /// Reads ISO 8601: calendar or week dates, basic or extended, with an optional time and offset.
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        let date = date(&mut cursor)?;
        if cursor.is_empty() {
            return Some(Self { local: date.and_time(NaiveTime::MIN), offset: None });
        }
        if !(cursor.eat("T") || cursor.eat(" ") || cursor.eat("_")) {
            return None;
        }
        let time = time(&mut cursor)?;
        cursor.eat(" ");
        let offset = if cursor.is_empty() { None } else { Some(offset(&mut cursor)?) };
        cursor.is_empty().then_some(Self { local: date.and_time(time), offset })
    }

    /// The same instant in UTC. A time with no offset is taken to be in UTC, as Flyte takes it.
    pub fn to_utc(self) -> NaiveDateTime {
        self.offset.map_or(self.local, |offset| self.local - offset)
    }

    /// RFC 3339 in UTC with no trailing zeros, as a Flyte cluster writes it.
    pub fn to_go_string(self) -> String {
        let utc = self.to_utc();
        let fraction = format!(".{:09}", utc.nanosecond());
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        format!("{}T{}{fraction}Z", utc.date(), Seconds(utc.time()))
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}T{}", self.local.date(), Seconds(self.local.time()))?;
        match self.local.nanosecond() / 1000 {
            0 => {}
            micros => write!(f, ".{micros:06}")?,
        }
        self.offset.map_or(Ok(()), |offset| offset.fmt(f))
    }
}

/// A time of day without its fraction.
struct Seconds(NaiveTime);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}:{:02}", self.0.hour(), self.0.minute(), self.0.second())
    }
}

fn date(cursor: &mut Cursor) -> Option<NaiveDate> {
    let year = i32::try_from(cursor.fixed(4)?).ok()?;
    let extended = cursor.eat("-");
    let date = if cursor.eat("W") {
        let week = cursor.fixed(2)?;
        let has_day = if extended { cursor.eat("-") } else { cursor.at_digit() };
        let day = if has_day { cursor.fixed(1)? } else { 1 };
        let weekday = Weekday::try_from(u8::try_from(day.checked_sub(1)?).ok()?).ok()?;
        NaiveDate::from_isoywd_opt(year, week, weekday)?
    } else {
        let month = cursor.fixed(2)?;
        if cursor.eat("-") != extended {
            return None;
        }
        NaiveDate::from_ymd_opt(year, month, cursor.fixed(2)?)?
    };
    (1..=9999).contains(&date.year()).then_some(date)
}

fn time(cursor: &mut Cursor) -> Option<NaiveTime> {
    let mut fields = [cursor.fixed(2)?, 0, 0];
    let extended = cursor.0.starts_with(':');
    let mut count = 1;
    while count < 3 && if extended { cursor.eat(":") } else { cursor.at_digit() } {
        fields[count] = cursor.fixed(2)?;
        count += 1;
    }
    // ISO 8601 and Python disagree on what a fraction of an hour or a minute means.
    let fraction = if count == 3 { cursor.fraction()? } else { "" };
    let micros = u32::try_from(fraction_of(fraction, 1_000_000)).ok()?;
    NaiveTime::from_hms_micro_opt(fields[0], fields[1], fields[2], micros)
}

fn offset(cursor: &mut Cursor) -> Option<FixedOffset> {
    if cursor.eat("Z") {
        return FixedOffset::east_opt(0);
    }
    let sign = cursor.sign()?;
    let span = time(cursor).filter(|span| span.nanosecond() == 0)?;
    FixedOffset::east_opt(sign * i32::try_from(span.num_seconds_from_midnight()).ok()?)
}
