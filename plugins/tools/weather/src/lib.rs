//! The `get_weather` tool, on Open-Meteo.

mod conditions;
mod forecast;
mod place;
mod report;
#[cfg(test)]
mod tests;

use pooka_plugin_sdk::{manifest, plugin, tool};

const DEFAULT_DAYS: u32 = 3;

/// Open-Meteo forecasts no further.
const MAX_DAYS: u32 = 16;

/// Gives a place's current weather and daily forecast.
#[tool(read_only)]
fn get_weather(
    /// Such as 北京 or Paris, France
    location: &str,
    /// Days of forecast from today, up to 16
    days: Option<u32>,
) -> Result<String, String> {
    let (place, namesakes) = place::find(location)?;
    let forecast = forecast::fetch(&place, days.unwrap_or(DEFAULT_DAYS).clamp(1, MAX_DAYS))?;
    report::write(&place, &namesakes, &forecast)
        .ok_or_else(|| forecast::SERVICE.unusable("a reply with no weather in it"))
}

plugin! {
    manifest: manifest!("weather")
        .setting(
            place::SERVICE.setting,
            "The base URL of Open-Meteo's geocoding API",
            Some(place::SERVICE.default_url),
        )
        .setting(
            forecast::SERVICE.setting,
            "The base URL of Open-Meteo's forecast API",
            Some(forecast::SERVICE.default_url),
        )
        .http("setting:geocoding_base_url")
        .http("setting:forecast_base_url"),
    tools: [get_weather],
}
