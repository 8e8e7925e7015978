use pooka_plugin_sdk::http::Response;
use pooka_plugin_sdk::testing;

use crate::text::decode;
use crate::{Service, TextError, WorkspacePath, clip, size};

const SERVICE: Service =
    Service { name: "Acme", setting: "base_url", default_url: "https://acme.test" };

#[test]
fn a_path_is_resolved_inside_the_workspace() {
    let cases =
        [("", "."), ("/", "."), (" ./a//b/ ", "a/b"), ("/a/../笔记", "笔记"), ("a/..", ".")];
    for (text, shown) in cases {
        assert_eq!(WorkspacePath::root().resolve(text).unwrap().to_string(), shown);
    }
    let path = WorkspacePath::root().resolve("a/b/c").unwrap();
    assert_eq!(path.absolute().to_str(), Some("/a/b/c"));
    assert_eq!(path.below(&WorkspacePath::root().child("a")), "b/c");
}

#[test]
fn a_path_that_leaves_the_workspace_or_is_invalid_is_refused() {
    let refusal = |text: &str| WorkspacePath::root().resolve(text).unwrap_err();
    for text in ["..", "/../a", "a/../../a"] {
        assert!(refusal(text).contains("outside the workspace"));
    }
    assert!(refusal("a\0b").contains("not a valid path"));
    assert!(refusal(&"a/".repeat(3000)).contains("not a valid path"));
}

#[test]
fn text_is_cleaned_and_other_bytes_are_named() {
    assert_eq!(decode("\u{feff}一\r\n二\r\n".as_bytes()).unwrap(), "一\n二\n");
    assert_eq!(decode(b"\xff\xfea\0"), Err(TextError::Utf16));
    assert_eq!(decode(b"a\0"), Err(TextError::Binary));
    assert_eq!(decode(b"one\n\xc4\xe3\xba\xc3"), Err(TextError::NotUtf8 { line: 2 }));
}

#[test]
fn text_is_clipped_by_character_and_sizes_take_a_unit() {
    assert_eq!([clip("一二三", 2), clip("一二", 2)], ["一二…", "一二"]);
    assert_eq!([1, 1536, 8 << 20].map(size), ["1 byte", "1.5 KiB", "8.0 MiB"]);
}

#[test]
fn the_base_url_comes_from_the_setting() {
    assert_eq!(SERVICE.url("/a"), "https://acme.test/a");
    testing::set_setting("base_url", "https://mirror.test/acme/");
    assert_eq!(SERVICE.url("/a"), "https://mirror.test/acme/a");
}

#[test]
fn each_failure_of_a_service_names_its_cause_and_the_next_step() {
    let mut limited = Response::new(429, "");
    limited.headers.push(("Retry-After".into(), "7".into()));
    let cases = [
        (limited, "Acme is limiting requests (HTTP 429); try again in 7 seconds"),
        (Response::new(429, ""), "try again in a minute"),
        (Response::new(400, r#"{"error":true,"reason":"Bad day"}"#), "(HTTP 400: Bad day); change"),
        (Response::new(502, "<html>"), "Acme failed (HTTP 502); try again later"),
        (Response::new(200, ""), "an empty reply"),
        (Response::new(200, "<html>"), "a malformed reply"),
    ];
    for (response, expected) in cases {
        let error = SERVICE.read::<Vec<u8>>(&response).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
