//! Finds the place that a name stands for.

use pooka_plugin_sdk::http;
use pooka_toolkit::{Service, clip};
use serde::Deserialize;

pub const SERVICE: Service = Service {
    name: "Open-Meteo's place search",
    setting: "geocoding_base_url",
    default_url: "https://geocoding-api.open-meteo.com",
};

/// The most that the service gives, so that a small town in the region asked for is among them.
const CANDIDATES: &str = "100";

/// No place with its region and country has a longer name.
const MAX_LOCATION_CHARS: usize = 200;

#[derive(Deserialize)]
struct Reply {
    /// Absent when nothing matches.
    results: Option<Vec<Place>>,
}

#[derive(Deserialize)]
pub struct Place {
    name: Option<String>,
    latitude: Option<f64>,
    longitude: Option<f64>,
    admin1: Option<String>,
    admin2: Option<String>,
    country: Option<String>,
    country_code: Option<String>,
    population: Option<u64>,
}

/// The best match and the others. After a comma come regions that the place must lie in.
pub fn find(location: &str) -> Result<(Place, Vec<Place>), String> {
    let parts: Vec<_> =
        location.split([',', '，']).map(str::trim).filter(|part| !part.is_empty()).collect();
    let is_sane = location.chars().count() <= MAX_LOCATION_CHARS;
    let Some((name, regions)) = parts.split_first().filter(|_| is_sane) else {
        return Err("give the name of a place as `location`, such as 北京 or Paris, France".into());
    };

    let mut places = search_within(name, regions)?;
    if !starts_with_town(&places)
        && let Some(respelt) = respell(name)
    {
        let others = search_within(&respelt, regions)?;
        if places.is_empty() || starts_with_town(&others) {
            places = others;
        }
    }
    let mut places = places.into_iter();
    let best = places.next().ok_or_else(|| {
        format!(
            "no place named `{}` was found; try the city's name alone, its English or pinyin \
             spelling, or the nearest large city",
            parts.join(", ")
        )
    })?;
    Ok((best, places.collect()))
}

/// A hamlet has no population on record, and often shares its name with a city.
fn starts_with_town(places: &[Place]) -> bool {
    places.first().is_some_and(|place| place.population.is_some())
}

/// Chinese places are on record with or without their rank, as 杭州 or 杭州市, and the service
/// matches a name of two characters only exactly.
fn respell(name: &str) -> Option<String> {
    let stem = name.strip_suffix(['市', '县', '区', '省']).filter(|stem| stem.chars().count() > 1);
    is_chinese(name).then(|| stem.map_or_else(|| format!("{name}市"), String::from))
}

fn is_chinese(name: &str) -> bool {
    name.chars().any(|letter| ('\u{3400}'..='\u{9fff}').contains(&letter))
}

fn search_within(name: &str, regions: &[&str]) -> Result<Vec<Place>, String> {
    if !regions.is_empty() {
        let narrowed = search(&format!("{name}, {}", regions.join(", ")))?;
        if !narrowed.is_empty() {
            return Ok(narrowed);
        }
    }
    // The service may not know a region by the name given, such as 浙江 for 浙江省.
    let mut places = search(name)?;
    places.retain(|place| regions.iter().all(|region| place.lies_in(region)));
    Ok(places)
}

fn search(name: &str) -> Result<Vec<Place>, String> {
    // Names are matched in the language asked for.
    let request = http::get(&SERVICE.url("/v1/search"))
        .query("name", name)
        .query("count", CANDIDATES)
        .query("language", if is_chinese(name) { "zh" } else { "en" });
    let reply: Reply = SERVICE.read(&SERVICE.send(request)?)?;
    let mut places = reply.results.unwrap_or_default();
    places.retain(|place| place.latitude.is_some() && place.longitude.is_some());
    Ok(places)
}

impl Place {
    /// Latitude and longitude, which every place that [`find`] gives has.
    pub fn coordinates(&self) -> (f64, f64) {
        self.latitude.zip(self.longitude).unwrap_or_default()
    }

    /// Such as `Paris, Texas, United States`.
    pub fn label(&self) -> String {
        let parts = [&self.name, &self.admin1, &self.country];
        let mut parts: Vec<_> = parts.into_iter().filter_map(|part| part.as_deref()).collect();
        parts.dedup();
        clip(&parts.join(", "), MAX_LOCATION_CHARS)
    }

    fn lies_in(&self, region: &str) -> bool {
        let region = region.to_lowercase();
        let region = match region.as_str() {
            "usa" => "us",
            "uk" => "gb",
            other => other,
        };
        let names = [&self.admin1, &self.admin2, &self.country, &self.country_code];
        names.into_iter().flatten().map(|name| name.to_lowercase()).any(|name| {
            name == region
                || is_chinese(&name) && (name.starts_with(region) || region.starts_with(&name))
        })
    }
}
