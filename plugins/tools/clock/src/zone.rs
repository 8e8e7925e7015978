//! Finds the time zone that a name or an offset stands for.

use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use crate::tokens::plain_form;

/// Names in common use that the IANA database lacks.
const ALIASES: &[(&str, &[&str])] = &[
    ("Asia/Shanghai", &["asia/beijing", "beijing", "china", "北京", "上海", "中国", "东八区"]),
    ("Asia/Hong_Kong", &["香港"]),
    ("Asia/Taipei", &["台北"]),
    ("Asia/Tokyo", &["东京", "日本"]),
    ("Asia/Seoul", &["首尔"]),
    ("Asia/Singapore", &["新加坡"]),
    ("Australia/Sydney", &["悉尼"]),
    ("Europe/London", &["伦敦"]),
    ("Europe/Paris", &["巴黎"]),
    ("America/New_York", &["纽约", "美东"]),
    ("America/Los_Angeles", &["洛杉矶", "美西"]),
];

const REGIONS: &[&str] =
    &["Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific", "US"];

/// No place is further from UTC.
const MAX_OFFSET_MINUTES: i32 = 14 * 60;

pub fn parse(typed: &str) -> Result<TimeZone, String> {
    let text: String = typed.trim().chars().map(plain_form).collect();
    if let Some(offset) = offset(&text) {
        return Ok(TimeZone::fixed(offset));
    }
    named(&text).ok_or_else(|| {
        format!(
            "unknown time zone `{typed}`; give an IANA name such as America/New_York, \
             or an offset of up to 14 hours such as +8 or -05:30"
        )
    })
}

fn named(text: &str) -> Option<TimeZone> {
    let name = text.trim_end_matches("时间").trim_end_matches(" time").replace(' ', "_");
    let database = TimeZoneDatabase::bundled();
    if let Some((zone, _)) = ALIASES.iter().find(|(_, aliases)| aliases.contains(&name.as_str())) {
        return database.get(zone).ok();
    }
    if let Ok(zone) = database.get(&name) {
        return (!zone.is_unknown()).then_some(zone);
    }
    // A city alone will do.
    REGIONS.iter().find_map(|region| database.get(&format!("{region}/{name}")).ok())
}

/// Reads `8`, `-05:30`, `+0530`, `+5.5`, `utc+8` or `z`, in lower case.
pub fn offset(text: &str) -> Option<Offset> {
    let text = text.replace(' ', "");
    if matches!(text.as_str(), "z" | "utc" | "gmt") {
        return Some(Offset::UTC);
    }
    let signed = text.strip_prefix("utc").or_else(|| text.strip_prefix("gmt")).unwrap_or(&text);
    let sign = if signed.starts_with('-') { -1 } else { 1 };
    let size = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    if !size.chars().all(|c| c.is_ascii_digit() || matches!(c, ':' | '.')) {
        return None;
    }
    let (hours, minutes) = if let Some(parts) = size.split_once(':') {
        parts
    } else if let Some((hours, fraction)) = size.split_once('.') {
        // Quarters only: whoever writes `5.30` does not mean 5 hours and 18 minutes.
        match fraction.trim_end_matches('0') {
            "" => (hours, "0"),
            "25" => (hours, "15"),
            "5" => (hours, "30"),
            "75" => (hours, "45"),
            _ => return None,
        }
    } else if size.len() > 2 {
        size.split_at(size.len() - 2)
    } else {
        (size, "0")
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let total = i32::from(hours) * 60 + i32::from(minutes);
    if minutes >= 60 || total > MAX_OFFSET_MINUTES {
        return None;
    }
    Offset::from_seconds(sign * total * 60).ok()
}
