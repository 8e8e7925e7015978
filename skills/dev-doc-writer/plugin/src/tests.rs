use pooka_plugin_sdk::serde_json::json;
use pooka_plugin_sdk::{Content, Tool};

use crate::outline_source;

fn outline_text(source: &str, language: &str) -> Result<String, String> {
    outline_source(None, Some(source.into()), Some(language.into()))
}

#[test]
fn pasted_code_is_outlined_with_its_gaps() {
    let source = "\nclass Cart:\n    \"\"\"购物车。\"\"\"\n    def total(self): pass\n";
    let expected = "Python: 1 documented, 1 undocumented.\n\
                    class Cart (lines 2-4): documented\n  def total (line 4): undocumented";
    for arguments in [
        json!({"source": source, "language": "python", "path": ""}),
        json!({"source": source, "language": "cart.py"}),
        json!({"source": source, "path": "shop/cart.py"}),
    ] {
        assert_eq!(
            outline_source::call(&arguments.to_string()),
            Ok(vec![Content::Text(expected.into())])
        );
    }
}

#[test]
fn a_file_is_read_and_its_language_comes_from_its_name() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs");
    let outline = outline_source(Some(path.into()), None, None).unwrap();
    let entry = outline.lines().find(|line| line.starts_with("fn outline_source ")).unwrap();
    assert!(entry.ends_with("): documented"), "{outline}");
}

#[test]
fn a_long_outline_says_what_it_leaves_out() {
    let outline = outline_text(&"fn f() {}\n".repeat(450), "rust").unwrap();
    assert!(outline.starts_with("Rust: 0 documented, 450 undocumented."));
    assert!(outline.ends_with("Not listed: 50 more, from line 401."));
}

#[test]
fn code_without_declarations_is_said_to_have_none() {
    assert_eq!(outline_text("// func f() {}", "go"), Ok("No Go declarations were found.".into()));
}

#[test]
fn a_refusal_says_what_to_do() {
    for (result, advice) in [
        (outline_source(None, None, None), "give `path`"),
        (outline_source(Some("missing.rs".into()), None, None), "cannot read `missing.rs`"),
        (outline_text("int main() {}", "c"), "set `language`"),
        (outline_text(&"x".repeat(1 << 20), "go"), "over 512 KiB"),
    ] {
        let error = result.unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
}
