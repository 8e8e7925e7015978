//! Fetches the weather at a place, in the service's default units: °C, km/h and mm.

use pooka_plugin_sdk::http;
use pooka_toolkit::Service;
use serde::Deserialize;

use crate::place::Place;

pub const SERVICE: Service = Service {
    name: "Open-Meteo's forecast",
    setting: "forecast_base_url",
    default_url: "https://api.open-meteo.com",
};

const CURRENT: &str = "weather_code,temperature_2m,apparent_temperature,relative_humidity_2m,\
                       wind_speed_10m,precipitation";
const DAILY: &str = "weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum,\
                     precipitation_probability_max";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Forecast {
    pub timezone: Option<String>,
    pub current: Current,
    pub daily: Daily,
}

#[derive(Default, Deserialize)]
pub struct Current {
    pub time: Option<String>,
    pub weather_code: Option<f64>,
    pub temperature_2m: Option<f64>,
    pub apparent_temperature: Option<f64>,
    pub relative_humidity_2m: Option<f64>,
    pub wind_speed_10m: Option<f64>,
    pub precipitation: Option<f64>,
}

/// Each list lines up with `time`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Daily {
    pub time: Vec<String>,
    pub weather_code: Vec<Option<f64>>,
    pub temperature_2m_min: Vec<Option<f64>>,
    pub temperature_2m_max: Vec<Option<f64>>,
    pub precipitation_sum: Vec<Option<f64>>,
    pub precipitation_probability_max: Vec<Option<f64>>,
}

pub fn fetch(place: &Place, days: u32) -> Result<Forecast, String> {
    let (latitude, longitude) = place.coordinates();
    let request = http::get(&SERVICE.url("/v1/forecast"))
        .query("latitude", &latitude.to_string())
        .query("longitude", &longitude.to_string())
        .query("current", CURRENT)
        .query("daily", DAILY)
        .query("timezone", "auto")
        .query("forecast_days", &days.to_string());
    let mut forecast: Forecast = SERVICE.read(&SERVICE.send(request)?)?;
    forecast.daily.time.truncate(days as usize);
    Ok(forecast)
}
