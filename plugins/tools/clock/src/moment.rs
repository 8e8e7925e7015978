//! Reads a date and time as people type them, in English or Chinese.
//!
//! A missing date is today, a missing year this year, and a missing time the start of the day.
//! Anything else that is unclear is an error, never a guess.

use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use crate::tokens::Token::{self, Mark, Number, Word};
use crate::{tokens, zone};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

const UNREADABLE: &str = "write it like 2026-03-08 14:30, or 14:30 for today";
const NO_SUCH_DATE: &str = "there is no such date";
const NO_SUCH_TIME: &str = "there is no such time of day";

type Read<T> = Result<T, &'static str>;
type Tokens<'a> = &'a [Token<'a>];

pub enum Moment {
    Now,
    Unix(Timestamp),
    /// What a clock showed, with its offset if the text gave one.
    Local(DateTime, Option<Offset>),
}

pub fn parse(typed: &str, today: Date) -> Result<Moment, String> {
    let text = tokens::normalise(typed);
    read(&tokens::split(&text), today)
        .map_err(|cause| format!("cannot read the time `{typed}`: {cause}"))
}

fn read(mut rest: Tokens<'_>, today: Date) -> Read<Moment> {
    match rest {
        [Word("now")] => return Ok(Moment::Now),
        // Seconds or milliseconds; the first ten digits are the seconds in both.
        [Number(digits)] if matches!(digits.len(), 10 | 13) => {
            let instant = Timestamp::from_second(number(&digits[..10])?);
            return instant.map(Moment::Unix).map_err(|_| NO_SUCH_DATE);
        }
        _ => {}
    }

    let mut parts = Parts::default();
    while let Some(first) = rest.first() {
        // Without a date, `9:00-10:00` is more likely a range than an offset.
        let offset_may_start = match first {
            Word("z" | "utc" | "gmt") => true,
            Mark('+' | '-') => parts.date.is_some() && parts.clock.is_some(),
            _ => false,
        };
        if offset_may_start {
            parts.offset = Some(zone::offset(&tokens::join(rest)).ok_or(UNREADABLE)?);
            break;
        }
        if let Some((date, after)) = date(rest, today)? {
            fill(&mut parts.date, date)?;
            rest = after;
        } else if let Some((clock, after)) = clock(rest) {
            fill(&mut parts.clock, clock)?;
            rest = after;
        } else if let Word(word) = *first {
            match position_in(WEEKDAYS, word) {
                Some(weekday) => fill(&mut parts.weekday, weekday)?,
                None => fill(&mut parts.period, word)?,
            }
            rest = &rest[1..];
        } else {
            return Err(UNREADABLE);
        }
    }
    parts.assemble(today)
}

#[derive(Default)]
struct Parts<'a> {
    date: Option<Date>,
    /// From 1 for Monday.
    weekday: Option<i8>,
    /// Hour, minute and second.
    clock: Option<[&'a str; 3]>,
    /// A word for the part of the day, such as `pm`.
    period: Option<&'a str>,
    offset: Option<Offset>,
}

impl Parts<'_> {
    fn assemble(&self, today: Date) -> Read<Moment> {
        match (self.weekday, self.date) {
            (Some(_), None) => return Err("a weekday could be in any week; give the date"),
            (Some(weekday), Some(date)) if date.weekday().to_monday_one_offset() != weekday => {
                return Err("that date falls on another weekday");
            }
            _ => {}
        }
        let [hour, minute, second] = match (self.clock, self.period) {
            (Some(clock), _) => clock,
            (None, Some("noon" | "midnight")) => ["12", "0", "0"],
            (None, None) if self.date.is_some() => ["0", "0", "0"],
            _ => return Err(UNREADABLE),
        };
        let (minute, second) = (number(minute)?, number(second)?);
        let hour = hour_of_day(number(hour)?, self.period)?;
        let time = Time::new(hour % 24, minute, second, 0).map_err(|_| NO_SUCH_TIME)?;
        let date = days_after(self.date.unwrap_or(today), i64::from(hour / 24))?;
        Ok(Moment::Local(date.to_datetime(time), self.offset))
    }
}

/// Runs past 23 for the hours after midnight that still count as the evening before.
fn hour_of_day(hour: i8, period: Option<&str>) -> Read<i8> {
    let Some(period) = period else {
        return if hour <= 24 { Ok(hour) } else { Err(NO_SUCH_TIME) };
    };
    match (period, hour) {
        ("am" | "dawn" | "midnight", 12) => Ok(0),
        ("am" | "dawn" | "morning", 0..=12)
        | ("noon", 11..=14)
        | ("pm" | "afternoon", 12..=23)
        | ("evening", 13..=24) => Ok(hour),
        ("pm" | "afternoon", 1..=11) | ("noon", 1..=2) | ("evening", 5..=12) => Ok(hour + 12),
        ("evening", 0..=4) => Ok(hour + 24),
        _ => Err(UNREADABLE),
    }
}

fn date(tokens: Tokens<'_>, today: Date) -> Read<Option<(Date, Tokens<'_>)>> {
    let (year, month, day, rest) = match tokens {
        [Word(word @ ("yesterday" | "today" | "tomorrow" | "overmorrow")), rest @ ..] => {
            let days = match *word {
                "yesterday" => -1,
                "today" => 0,
                "tomorrow" => 1,
                _ => 2,
            };
            return Ok(Some((days_after(today, days)?, rest)));
        }
        [Number(year), Mark('年'), Number(month), Mark('月'), Number(day), rest @ ..] => {
            (Some(*year), number(month)?, number(day)?, skip(rest, '日'))
        }
        [Number(month), Mark('月'), Number(day), rest @ ..] => {
            (None, number(month)?, number(day)?, skip(rest, '日'))
        }
        [Number(a), Mark('-' | '/' | '.'), Number(b), Mark('-' | '/' | '.'), Number(c), ..] => {
            if a.len() == 4 {
                (Some(*a), number(b)?, number(c)?, &tokens[5..])
            } else {
                let (month, day) = month_and_day(number(a)?, number(b)?)?;
                (Some(*c), month, day, &tokens[5..])
            }
        }
        [Number(a), Mark('/'), Number(b), rest @ ..] => {
            let (month, day) = month_and_day(number(a)?, number(b)?)?;
            (None, month, day, rest)
        }
        [Number(digits), rest @ ..] if digits.len() == 8 => {
            (Some(&digits[..4]), number(&digits[4..6])?, number(&digits[6..])?, rest)
        }
        [Word(name), Number(day), rest @ ..]
        | [Word(name), Mark('.'), Number(day), rest @ ..]
        | [Number(day), Word(name), rest @ ..] => {
            let Some(month) = position_in(MONTHS, name) else { return Ok(None) };
            match rest {
                [Number(year), rest @ ..] if year.len() == 4 => {
                    (Some(*year), month, number(day)?, rest)
                }
                _ => (None, month, number(day)?, rest),
            }
        }
        _ => return Ok(None),
    };
    let year = match year {
        Some(year) if year.len() == 4 => number(year)?,
        Some(_) => return Err("write the year with four digits, as in 2026-03-08"),
        None => today.year(),
    };
    Ok(Some((Date::new(year, month, day).map_err(|_| NO_SUCH_DATE)?, rest)))
}

fn month_and_day(first: i8, second: i8) -> Read<(i8, i8)> {
    if first > 12 {
        Ok((second, first))
    } else if second > 12 || first == second {
        Ok((first, second))
    } else {
        Err("either the day or the month could be first; write the date as YYYY-MM-DD")
    }
}

fn clock(tokens: Tokens<'_>) -> Option<([&str; 3], Tokens<'_>)> {
    Some(match tokens {
        [Number(hour), Mark(':'), Number(minute), Mark(':'), Number(second), rest @ ..] => {
            match rest {
                [Mark('.'), Number(_), rest @ ..] => ([*hour, *minute, *second], rest),
                _ => ([*hour, *minute, *second], rest),
            }
        }
        [Number(hour), Mark('点'), Number(minute), Mark('分'), Number(second), rest @ ..] => {
            ([*hour, *minute, *second], skip(rest, '秒'))
        }
        [Number(hour), Mark(':' | '点'), Number(minute), rest @ ..] => {
            ([*hour, *minute, "0"], skip(rest, '分'))
        }
        [Number(hour), Mark('.'), Number(minute), Word("am" | "pm"), ..] => {
            ([*hour, *minute, "0"], &tokens[3..])
        }
        [Number(hour), rest @ ..] if hour.len() <= 2 => ([*hour, "0", "0"], skip(rest, '点')),
        _ => return None,
    })
}

fn skip(tokens: Tokens<'_>, mark: char) -> Tokens<'_> {
    match tokens {
        [Mark(first), rest @ ..] if *first == mark => rest,
        _ => tokens,
    }
}

/// Counts from 1. Three letters of a name are enough.
fn position_in(names: &str, word: &str) -> Option<i8> {
    let index = names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word))?;
    i8::try_from(index + 1).ok()
}

fn fill<T>(slot: &mut Option<T>, value: T) -> Read<()> {
    if slot.replace(value).is_some() { Err(UNREADABLE) } else { Ok(()) }
}

fn number<T: FromStr>(digits: &str) -> Read<T> {
    digits.parse().map_err(|_| UNREADABLE)
}

fn days_after(date: Date, days: i64) -> Read<Date> {
    date.checked_add(Span::new().days(days)).map_err(|_| NO_SUCH_DATE)
}
