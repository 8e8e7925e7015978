//! The `get_current_time` and `convert_time` tools. Every answer names its zone and offset.

mod convert;
mod moment;
mod report;
#[cfg(test)]
mod tests;
mod tokens;
mod zone;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pooka_plugin_sdk::{manifest, plugin, setting, tool};

use report::Format;

const ZONE_SETTING: &str = "default_timezone";
const DEFAULT_ZONE: &str = "+8";

/// Gives the current date and time.
#[tool(read_only)]
fn get_current_time(
    /// Such as Asia/Tokyo or +8
    timezone: Option<String>,
    output_format: Option<Format>,
) -> Result<String, String> {
    let zone = zone_or_default(timezone.as_deref().unwrap_or_default())?;
    Ok(report::describe(Timestamp::now(), &zone, output_format.unwrap_or(Format::Full)))
}

/// Converts a time between time zones.
#[tool(read_only)]
fn convert_time(
    /// Such as 2026-03-08 14:30 or 14:30
    time: &str,
    /// Such as Asia/Tokyo or +8
    from_timezone: &str,
    to_timezone: &str,
) -> Result<String, String> {
    let (from, to) = (zone_or_default(from_timezone)?, zone_or_default(to_timezone)?);
    convert::between(time, &from, &to, Timestamp::now())
}

fn zone_or_default(name: &str) -> Result<TimeZone, String> {
    if !matches!(name.trim().to_lowercase().as_str(), "" | "local" | "default") {
        return zone::parse(name);
    }
    zone::parse(setting(ZONE_SETTING).as_deref().unwrap_or(DEFAULT_ZONE))
        .map_err(|error| format!("the setting `{ZONE_SETTING}` is wrong: {error}"))
}

plugin! {
    manifest: manifest!("clock").setting(
        ZONE_SETTING,
        "The zone used when a call names none: an IANA name or an offset",
        Some(DEFAULT_ZONE),
    ),
    tools: [get_current_time, convert_time],
}
