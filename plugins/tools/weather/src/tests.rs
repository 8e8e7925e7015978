use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use pooka_plugin_sdk::http::Response;
use pooka_plugin_sdk::testing;
use serde_json::{Value, json};

use crate::get_weather;

type Queries = Rc<RefCell<Vec<HashMap<String, String>>>>;

/// Serves `places` by the name searched for, and gives the queries that arrive.
fn serve(places: Value, forecast: Value) -> Queries {
    let queries = Queries::default();
    let seen = queries.clone();
    testing::serve_http(move |request| {
        let (_, query) = request.url.split_once('?').unwrap();
        let query: HashMap<String, String> =
            form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let reply = match query.get("name") {
            Some(name) => places.get(name).map_or(json!({}), |found| json!({"results": found})),
            None => forecast.clone(),
        };
        seen.borrow_mut().push(query);
        Ok(Response::new(200, reply.to_string()))
    });
    queries
}

fn town(name: &str, region: &str, country: &str) -> Value {
    json!({
        "name": name, "admin1": region, "country": country,
        "latitude": 30.25, "longitude": 120.5, "population": 25000,
    })
}

fn mild() -> Value {
    json!({"current": {"temperature_2m": 18}})
}

fn place_of(location: &str) -> String {
    get_weather(location, None).unwrap().lines().next().unwrap().into()
}

#[test]
fn a_report_gives_every_reading_that_the_service_has() {
    let forecast = json!({
        "timezone": "Asia/Shanghai",
        "current": {
            "time": "2026-03-01T14:15", "weather_code": 2, "temperature_2m": 8.5,
            "apparent_temperature": 6.0, "relative_humidity_2m": 40, "wind_speed_10m": 12.2,
            "precipitation": 0.0,
        },
        "daily": {
            "time": ["2026-03-01", "2026-03-02"], "weather_code": [61, null],
            "temperature_2m_min": [-1.5, 0], "temperature_2m_max": [9, 11],
            "precipitation_sum": [2.4], "precipitation_probability_max": [70, null],
        },
    });
    let queries = serve(json!({"北京": [town("北京", "北京", "中国")]}), forecast);
    let expected = [
        "北京, 中国 (time zone Asia/Shanghai)",
        "Now (2026-03-01 14:15): partly cloudy, 8.5 °C, feels like 6 °C, humidity 40%, \
         wind 12.2 km/h, precipitation 0 mm",
        "2026-03-01: light rain, low -1.5 °C, high 9 °C, precipitation 2.4 mm, \
         70% chance of precipitation",
        "2026-03-02: low 0 °C, high 11 °C",
        "Source: Open-Meteo.com (CC BY 4.0)",
    ];
    assert_eq!(get_weather("北京", Some(99)).unwrap(), expected.join("\n"));
    let queries = queries.borrow();
    assert_eq!(queries[0]["language"], "zh");
    assert_eq!([&queries[1]["latitude"], &queries[1]["forecast_days"]], ["30.25", "16"]);
}

#[test]
fn a_chinese_city_is_found_with_or_without_its_rank() {
    let hamlet = json!({"name": "厦门", "latitude": 1, "longitude": 2});
    let places = json!({
        "杭州": [town("杭州", "浙江省", "中国")],
        "厦门": [hamlet],
        "厦门市": [town("厦门市", "福建省", "中国")],
    });
    serve(places, mild());
    assert_eq!(place_of("杭州市"), "杭州, 浙江省, 中国");
    assert_eq!(place_of("杭州，浙江"), "杭州, 浙江省, 中国");
    assert_eq!(place_of("厦门"), "厦门市, 福建省, 中国");
}

#[test]
fn a_region_chooses_among_namesakes() {
    let (french, texan) = (town("Paris", "Paris", "France"), town("Paris", "Texas", "America"));
    serve(json!({"Paris": [french, texan], "Paris, TX": [texan]}), mild());
    assert_eq!(place_of("Paris,TX"), "Paris, Texas, America");
    assert_eq!(place_of("Paris, texas"), "Paris, Texas, America");
    assert_eq!(place_of("Paris"), "Paris, France");
    assert!(get_weather("Paris", None).unwrap().contains("that match: Paris, Texas, America\n"));
    assert!(get_weather("Paris, Peru", None).unwrap_err().contains("no place named `Paris, Peru`"));
}

#[test]
fn missing_input_or_data_is_explained() {
    let places = json!({"Oslo": [town("Oslo", "Oslo", "Norway")], "Mu": [{"name": "Mu"}]});
    serve(places, json!({}));
    assert!(get_weather(" , ", None).unwrap_err().contains("give the name of a place"));
    assert!(get_weather("Mu", None).unwrap_err().contains("no place named"));
    assert!(get_weather("Oslo", None).unwrap_err().contains("no weather in it"));

    testing::serve_http(|_| Err("timed out".into()));
    assert!(get_weather("Oslo", None).unwrap_err().contains("place search: timed out"));
}
