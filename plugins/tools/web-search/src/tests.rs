use std::cell::RefCell;
use std::rc::Rc;

use pooka_plugin_sdk::http::Response;
use pooka_plugin_sdk::{Tool, testing};
use serde_json::{Value, json};

use crate::tavily::TimeRange;
use crate::{search_web_for_walkthrough, web_search};

/// Gives the body of the latest request.
fn serve(status: u16, reply: Value) -> Rc<RefCell<Value>> {
    let sent = Rc::new(RefCell::new(Value::Null));
    let latest = sent.clone();
    testing::serve_http(move |request| {
        assert_eq!(request.url, "https://api.tavily.com/search");
        *latest.borrow_mut() = serde_json::from_slice(&request.body)?;
        Ok(Response::new(status, reply.to_string()))
    });
    sent
}

fn findings(query: &str) -> Value {
    json!(web_search(query, None, None).unwrap().0)
}

#[test]
fn a_walkthrough_search_names_the_game_and_each_site() {
    let url = "https://www.Guides.test:8443/margit?a=b@c";
    let hit = json!({"title": "Margit", "url": url, "content": "Roll\n  late.", "score": 0.9});
    let sent = serve(200, json!({"answer": "Be patient.", "results": [hit]}));
    let found = search_web_for_walkthrough(" Margit ", Some("Elden Ring".into()), Some(9)).unwrap();
    let page =
        json!({"title": "Margit", "url": url, "siteName": "guides.test", "snippet": "Roll late."});
    assert_eq!(
        json!(found.0),
        json!({
            "query": "Elden Ring Margit", "answer": "Be patient.", "results": [page],
            "suggestedCitationUrls": [url],
        })
    );
    assert_eq!(
        *sent.borrow(),
        json!({"query": "Elden Ring Margit", "max_results": 5, "include_answer": true})
    );
    let schema = <search_web_for_walkthrough as Tool>::input_schema();
    assert!(schema["properties"]["maxResults"].is_object());
}

#[test]
fn results_are_bounded_distinct_and_citable() {
    let long = json!({"url": "https://a.test/", "content": "长".repeat(5000)});
    let hits = json!([{"title": "No link"}, {"url": "ftp://b.test/"}, long, long]);
    let sent = serve(200, json!({"answer": null, "results": hits}));
    let found = findings("news");
    assert_eq!(found["suggestedCitationUrls"], json!(["https://a.test/"]));
    assert_eq!(found["results"][0]["snippet"].as_str().unwrap().chars().count(), 801);

    web_search("news", Some(500), Some(TimeRange::Week)).unwrap();
    assert_eq!(sent.borrow()["max_results"], 10);
    assert_eq!(sent.borrow()["time_range"], "week");
}

#[test]
fn no_results_come_with_advice() {
    serve(200, json!({"results": []}));
    assert!(findings("zzz")["note"].as_str().unwrap().contains("different words"));
}

#[test]
fn an_unusable_query_is_never_sent() {
    let sent = serve(200, json!({"results": []}));
    assert!(web_search(&"长".repeat(401), None, None).unwrap_err().contains("400 characters"));
    assert!(search_web_for_walkthrough(" ", Some("Elden Ring".into()), None).is_err());
    assert!(sent.borrow().is_null());
}

#[test]
fn each_refusal_says_what_to_do() {
    let cases = [
        (401, "`secrets.tavily_api_key = \"tvly-...\"` under `[plugins.web-search]`"),
        (432, "(HTTP 432: No.); an admin should check its plan"),
        (429, "try again in a minute"),
        (500, "try again later"),
        (200, "a malformed reply"),
    ];
    for (status, expected) in cases {
        serve(status, json!({"detail": {"error": "No."}}));
        let error = web_search("news", None, None).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
