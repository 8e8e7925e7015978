//! Finds the routes that a server has, without the table's help.

use std::collections::BTreeSet;
use std::path::Path;

use reqwest::Method;

use crate::support::app::Answer;
use crate::support::*;

/// A route as `METHOD /path/{}`, whatever its parameters are called.
pub fn shape(method: &str, path: &str) -> String {
    let parts: Vec<_> =
        path.split('/').map(|part| if part.starts_with('{') { "{}" } else { part }).collect();
    format!("{method} {}", parts.join("/"))
}

/// A router cannot list its paths, so they come from the OpenAPI document and the source.
pub async fn paths(admin: &Api) -> BTreeSet<String> {
    let document = admin.get("/openapi.json").await.ok();
    let mut paths: BTreeSet<_> = document["paths"].as_object().unwrap().keys().cloned().collect();
    for member in guests::repository().join("host").read_dir().unwrap() {
        add_written_paths(&member.unwrap().path().join("src"), &mut paths);
    }
    paths
}

/// The listener itself names each path's methods, when it refuses one that no route takes.
pub async fn routes(listener: &Api, paths: &BTreeSet<String>) -> BTreeSet<String> {
    let mut routes = BTreeSet::new();
    for path in paths {
        let request = listener.request(Method::TRACE, &path.replace(['{', '*', '}'], ""));
        let answer = Answer::of(request).await;
        if answer.status != 404 {
            assert_eq!(answer.status, 405, "{path}");
            let methods = answer.headers["allow"].to_str().unwrap().split(',').map(str::trim);
            routes.extend(methods.filter(|it| *it != "HEAD").map(|method| shape(method, path)));
        }
    }
    routes
}

fn add_written_paths(place: &Path, paths: &mut BTreeSet<String>) {
    for entry in place.read_dir().into_iter().flatten() {
        add_written_paths(&entry.unwrap().path(), paths);
    }
    let Ok(source) = std::fs::read_to_string(place) else { return };
    for call in source.split(".route(").skip(1) {
        let argument = call.split(',').next().unwrap().trim();
        let constant = source.split_once(&format!("const {argument}: &str = "));
        let literal = constant.map_or(argument, |(_, value)| value);
        if literal.starts_with("\"/") {
            paths.insert(literal.split('"').nth(1).unwrap().to_owned());
        }
    }
}
