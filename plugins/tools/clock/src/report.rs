//! Writes an instant as it is seen in a zone.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;

// Doc comments here would be sent to the model with every request.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Full,
    Date,
    Time,
    Timestamp,
}

pub fn describe(instant: Timestamp, zone: &TimeZone, format: Format) -> String {
    let local = zone.to_datetime(instant);
    let reading = match format {
        Format::Full => local.strftime("%Y-%m-%d %H:%M:%S %A").to_string(),
        Format::Date => local.strftime("%Y-%m-%d %A").to_string(),
        Format::Time => local.strftime("%H:%M:%S").to_string(),
        Format::Timestamp => format!("{} Unix seconds", instant.as_second()),
    };
    let offset = offset_name(zone.to_offset(instant));
    match zone.iana_name().filter(|name| *name != "UTC") {
        Some(name) => format!("{reading} ({name}, {offset})"),
        None => format!("{reading} ({offset})"),
    }
}

pub fn offset_name(offset: Offset) -> String {
    let sign = if offset.seconds() < 0 { '-' } else { '+' };
    let minutes = offset.seconds().abs() / 60;
    format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}
