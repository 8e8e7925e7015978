use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use pooka_plugin_sdk::http::Response;
use pooka_plugin_sdk::key_value::{self, Scope};
use pooka_plugin_sdk::{Content, Tool, testing};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::feed::Feed;
use crate::query::Query;
use crate::{cache, get_arxiv_papers, id, search_arxiv};

const ENTRY: &str = r#"<entry>
  <id>http://arxiv.org/abs/2401.00001v2</id>
  <title>Sandboxes &amp;
    Agents</title>
  <summary>  We measure
    isolation. </summary>
  <published>2024-01-02T10:00:00Z</published>
  <updated>2024-02-03T10:00:00Z</updated>
  <author><name>First Author</name><arxiv:affiliation>A Lab</arxiv:affiliation></author>
  <author><name>Second Author</name></author>
  <category term="cs.AI"/><category term="cs.CR"/>
  <arxiv:primary_category term="cs.CR"/>
  <arxiv:comment>9 pages</arxiv:comment>
</entry>"#;

const CITATION: &str = "Sandboxes & Agents\nFirst Author, Second Author\n\
    Submitted 2024-01-02, revised 2024-02-03; cs.CR, cs.AI\nhttps://arxiv.org/abs/2401.00001v2";

fn feed(total: u32, entries: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"
      xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
  <opensearch:totalResults>{total}</opensearch:totalResults>{entries}
</feed>"#
    )
}

/// Answers every request alike, and records the URLs asked for.
fn serve(response: Response) -> Rc<RefCell<Vec<String>>> {
    let urls = Rc::new(RefCell::new(Vec::new()));
    let recorded = Rc::clone(&urls);
    testing::serve_http(move |request| {
        recorded.borrow_mut().push(request.url);
        Ok(response.clone())
    });
    urls
}

fn parameters(url: &str) -> HashMap<String, String> {
    form_urlencoded::parse(url.split_once('?').unwrap().1.as_bytes()).into_owned().collect()
}

fn search(arguments: Value) -> Result<String, String> {
    match search_arxiv::call(&arguments.to_string())?.as_slice() {
        [Content::Text(text)] => Ok(text.clone()),
        other => panic!("expected one text, got {other:?}"),
    }
}

fn keyword_query(keywords: &str) -> Result<String, String> {
    Query { keywords: Some(keywords), ..Query::default() }.write()
}

#[test]
fn a_search_lists_papers_and_credits_arxiv() {
    let urls = serve(Response::new(200, feed(12, ENTRY)));
    assert_eq!(
        search(json!({"query": "sandbox", "author": "", "offset": 4})).unwrap(),
        format!(
            "Results 5-5 of 12\n\n5. {CITATION}\nWe measure isolation.\n\n\
             For more, search again with offset 5.\n\nSource: arXiv.org, through its open API."
        )
    );
    assert_eq!(
        urls.borrow()[0],
        "https://export.arxiv.org/api/query?search_query=all%3A%22sandbox%22\
         &start=4&max_results=10&sortBy=relevance&sortOrder=descending"
    );
}

#[test]
fn every_filter_reaches_the_configured_server() {
    testing::set_setting("base_url", "https://mirror.example/query");
    let urls = serve(Response::new(200, feed(1, ENTRY)));
    search(json!({
        "author": "First Author", "category": "CS.cl, math, hep-th",
        "since": "2024-01-01", "until": "2024-01-31", "max_results": 500,
    }))
    .unwrap();

    let url = urls.borrow()[0].clone();
    assert!(url.starts_with("https://mirror.example/query?"), "{url}");
    let sent = parameters(&url);
    assert_eq!(
        sent["search_query"],
        "au:\"first author\" AND (cat:cs.CL OR cat:math.* OR cat:hep-th) \
         AND submittedDate:[202401010000 TO 202401312359]"
    );
    assert_eq!(sent["sortBy"], "submittedDate");
    assert_eq!(sent["max_results"], "30");
}

#[test]
fn operators_and_brackets_in_keywords_do_not_act() {
    assert_eq!(
        keyword_query(r#"“Search AND Rescue” (GPT-3.5) OR ti:x "open"#).unwrap(),
        r#"all:"search and rescue" AND all:"gpt-3.5" AND all:"ti" AND all:"x" AND all:"open""#
    );
}

#[test]
fn a_bad_search_is_explained_without_a_request() {
    let urls = serve(Response::new(200, feed(0, "")));
    for (arguments, reason) in [
        (json!({}), "at least one"),
        (json!({"query": "()"}), "no words"),
        (json!({"category": "cs.AI OR all:x"}), "not an arXiv category"),
        (json!({"category": "robotics"}), "not an arXiv category"),
        (json!({"query": "x", "since": "last week"}), "YYYY-MM-DD"),
        (json!({"query": "x", "since": "2024-02-01", "until": "2024-01-01"}), "no day"),
        (json!({"query": "word ".repeat(200)}), "too long"),
    ] {
        let error = search(arguments).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
    assert!(urls.borrow().is_empty());
}

#[test]
fn ids_are_found_in_citations_and_links() {
    let pasted = "arXiv: 2401.00001，https://arxiv.org/pdf/2401.00002v3.pdf?download=1 \
                  math.GT/0309136; https://doi.org/10.48550/arXiv.0704.0001, solv-int/9901001v1";
    assert_eq!(
        id::parse_list(pasted).unwrap(),
        ["2401.00001", "2401.00002v3", "math/0309136", "0704.0001", "solv-int/9901001v1"]
    );
    assert!(id::parse_list("2401.1").unwrap_err().starts_with("`2401.1` is not an arXiv id"));
}

#[test]
fn a_lookup_gives_details_and_names_missing_papers() {
    let urls = serve(Response::new(200, feed(1, ENTRY)));
    assert_eq!(
        get_arxiv_papers("2401.00001, 2401.99999").unwrap(),
        format!(
            "{CITATION}\nPDF: https://arxiv.org/pdf/2401.00001v2\nComment: 9 pages\n\
             Abstract: We measure isolation.\n\narXiv has no paper 2401.99999.\n\n\
             Source: arXiv.org, through its open API."
        )
    );
    assert_eq!(parameters(&urls.borrow()[0])["id_list"], "2401.00001,2401.99999");
}

#[test]
fn each_kind_of_failure_has_its_own_message() {
    let refusal = feed(
        1,
        "<entry><id>http://arxiv.org/api/errors#start</id><title>Error</title>\
         <summary>bad start</summary></entry>",
    );
    let mut limited = Response::new(429, "slow down");
    limited.headers.push(("Retry-After".into(), "20".into()));
    for (response, message) in [
        (Response::new(200, refusal.clone()), "arXiv refused the request: bad start"),
        (Response::new(400, refusal), "arXiv refused the request: bad start"),
        (limited, "(HTTP 429); try again in 20 seconds"),
        (Response::new(200, "<html><body>Sign in</body></html>"), "not answer with a feed"),
        (Response::new(502, ""), "(HTTP 502)"),
        (Response::new(200, feed(7, "")), "counted 7 results but sent an empty page"),
    ] {
        serve(response);
        let error = search(json!({"query": "x"})).unwrap_err();
        assert!(error.contains(message), "{error}");
    }

    testing::serve_http(|_| Err("the request was denied".into()));
    assert_eq!(
        search(json!({"query": "x"})).unwrap_err(),
        "could not reach arXiv: the request was denied"
    );
}

#[test]
fn an_empty_result_gives_advice_and_is_not_cached() {
    let urls = serve(Response::new(200, feed(0, "")));
    for _ in 0..2 {
        assert!(search(json!({"query": "沙箱"})).unwrap().ends_with("in English."));
    }
    assert_eq!(urls.borrow().len(), 2);
}

#[test]
fn a_repeated_search_uses_the_cache_unless_it_is_damaged() {
    let urls = serve(Response::new(200, feed(1, ENTRY)));
    let first = search(json!({"query": "x"})).unwrap();
    assert_eq!(search(json!({"query": "x"})).unwrap(), first);
    assert_eq!(urls.borrow().len(), 1);

    for key in key_value::keys(Scope::Shared, "").unwrap() {
        key_value::set(Scope::Shared, &key, b"damaged").unwrap();
    }
    assert_eq!(search(json!({"query": "x"})).unwrap(), first);
    assert_eq!(urls.borrow().len(), 2);
}

#[test]
fn the_cache_expires_stays_bounded_and_never_mixes_searches() {
    let numbered = |total: u64| Feed { total, papers: Vec::new() };
    for number in 0..500 {
        cache::store(&format!("url-{number}"), &numbered(number), 0);
    }
    assert!(key_value::keys(Scope::Shared, "").unwrap().len() as u64 <= cache::SLOTS);
    for number in 0..500 {
        assert!(cache::load(&format!("url-{number}"), 0).is_none_or(|feed| feed.total == number));
    }
    assert_eq!(cache::load("url-499", cache::LIFETIME_SECONDS - 1), Some(numbered(499)));
    assert_eq!(cache::load("url-499", cache::LIFETIME_SECONDS), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_keywords_stay_inside_quoted_terms(text in r#"(\PC| AND | OR |["():\\ ]|au:){0,20}"#) {
        let query = keyword_query(&format!("word {text}")).unwrap();
        for clause in query.split(" AND ") {
            let term = clause.strip_prefix("all:\"").and_then(|rest| rest.strip_suffix('"'));
            let is_plain = term.is_some_and(|term| !term.contains(['"', '\\', '(', ')', ':']));
            prop_assert!(is_plain, "{}", query);
        }
    }
}
