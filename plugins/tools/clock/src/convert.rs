//! Moves a time from one zone to another, and says when a clock change makes that doubtful.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::moment::{self, Moment};
use crate::report::{self, Format, offset_name};

pub fn between(
    time: &str,
    from: &TimeZone,
    to: &TimeZone,
    now: Timestamp,
) -> Result<String, String> {
    let equation = |instant: Timestamp| {
        let side = |zone: &TimeZone| report::describe(instant, zone, Format::Full);
        format!("{} = {}", side(from), side(to))
    };
    let (local, stated_offset) = match moment::parse(time, from.to_datetime(now).date())? {
        Moment::Now => return Ok(equation(now)),
        Moment::Unix(instant) => return Ok(equation(instant)),
        Moment::Local(local, offset) => (local, offset),
    };
    let at_offset = |offset: Offset| {
        offset.to_timestamp(local).map(equation).map_err(|_| format!("`{time}` is out of range"))
    };
    if let Some(offset) = stated_offset {
        let (answer, offset) = (at_offset(offset)?, offset_name(offset));
        return Ok(format!("{answer}\nThe time was read at its own offset, {offset}."));
    }

    let reading = local.strftime("%Y-%m-%d %H:%M:%S").to_string();
    let place = from.iana_name().unwrap_or("that zone");
    match from.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => at_offset(offset),
        AmbiguousOffset::Gap { before, after } => Err(format!(
            "{reading} does not exist in {place}: the clocks skip it when they go forward from {} \
             to {}; ask for a time before or after the change",
            offset_name(before),
            offset_name(after),
        )),
        AmbiguousOffset::Fold { before, after } => Ok(format!(
            "{reading} happens twice in {place}, because the clocks go back.\n\
             First: {}\nSecond: {}",
            at_offset(before)?,
            at_offset(after)?,
        )),
    }
}
