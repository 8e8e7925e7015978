//! Writes a forecast for the model to read, leaving out whatever the service left out.

use crate::conditions;
use crate::forecast::{Current, Daily, Forecast};
use crate::place::Place;

/// Enough to show that a name is ambiguous.
const MAX_NAMESAKES: usize = 3;

/// `None` when the forecast holds no reading at all.
pub fn write(place: &Place, namesakes: &[Place], forecast: &Forecast) -> Option<String> {
    let days = (0..forecast.daily.time.len()).filter_map(|index| day(&forecast.daily, index));
    let readings: Vec<_> = now(&forecast.current).into_iter().chain(days).collect();
    if readings.is_empty() {
        return None;
    }

    let zone = forecast.timezone.as_ref().map(|zone| format!(" (time zone {zone})"));
    let mut lines = vec![format!("{}{}", place.label(), zone.unwrap_or_default())];
    lines.extend(readings);
    let mut labels = vec![place.label()];
    for label in namesakes.iter().map(Place::label) {
        if labels.len() <= MAX_NAMESAKES && !labels.contains(&label) {
            labels.push(label);
        }
    }
    if labels.len() > 1 {
        lines.push(format!("Other places that match: {}", labels[1..].join("; ")));
    }
    // The data's licence asks for this credit.
    lines.push("Source: Open-Meteo.com (CC BY 4.0)".into());
    Some(lines.join("\n"))
}

fn now(current: &Current) -> Option<String> {
    let time = current.time.as_ref().map(|time| format!(" ({})", time.replace('T', " ")));
    line(
        &format!("Now{}", time.unwrap_or_default()),
        vec![
            current.weather_code.map(conditions::describe),
            current.temperature_2m.map(|degrees| format!("{degrees} °C")),
            current.apparent_temperature.map(|degrees| format!("feels like {degrees} °C")),
            current.relative_humidity_2m.map(|percent| format!("humidity {percent}%")),
            current.wind_speed_10m.map(|speed| format!("wind {speed} km/h")),
            current.precipitation.map(|depth| format!("precipitation {depth} mm")),
        ],
    )
}

fn day(daily: &Daily, index: usize) -> Option<String> {
    let at = |values: &[Option<f64>]| values.get(index).copied().flatten();
    line(
        &daily.time[index],
        vec![
            at(&daily.weather_code).map(conditions::describe),
            at(&daily.temperature_2m_min).map(|degrees| format!("low {degrees} °C")),
            at(&daily.temperature_2m_max).map(|degrees| format!("high {degrees} °C")),
            at(&daily.precipitation_sum).map(|depth| format!("precipitation {depth} mm")),
            at(&daily.precipitation_probability_max)
                .map(|percent| format!("{percent}% chance of precipitation")),
        ],
    )
}

fn line(when: &str, readings: Vec<Option<String>>) -> Option<String> {
    let readings: Vec<_> = readings.into_iter().flatten().collect();
    (!readings.is_empty()).then(|| format!("{when}: {}", readings.join(", ")))
}
