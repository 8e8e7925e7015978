use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Docs, Language, Outline};

/// Each declaration is its lines, a dot for each level, and `+`, `-` or `~` for documentation
/// that is present, missing or not needed. Windows line endings must change nothing.
#[track_caller]
fn assert_outline(language: Language, source: &str, declarations: &[&str], imports: &[&str]) {
    let outline = Outline::of(source, language);
    let mut found = Vec::new();
    for item in &outline.declarations {
        let docs = match item.docs {
            Docs::Present => '+',
            Docs::Missing => '-',
            Docs::NotNeeded => '~',
        };
        let (lines, dots) = (format!("{}-{}", item.line, item.end_line), ".".repeat(item.depth));
        found.push(format!("{lines} {dots}{} {} {docs}", item.kind, item.name));
    }
    assert_eq!(found, declarations);
    let paths: Vec<_> = outline.imports.iter().map(|import| import.path.as_str()).collect();
    assert_eq!(paths, imports);
    assert_eq!(Outline::of(&source.replace('\n', "\r\n"), language), outline);
}

#[test]
fn rust_is_outlined() {
    let source = r##"//! The file.
use std::{fmt, io};
/// 一个点。
#[derive(Debug)]
pub(crate) struct Point<'a> {
    /// Names.
    pub names: Map<&'a str, u8>,
    x: u8,
}
/* fn a() { /* nested */ fn b() {} */
const RAW: &str = r#"" fn c() {"#;
impl<'a, T: Into<u8>> From<T> for Point<'a> {
    fn from(_: T) -> Self { let _ = ('{', '\'', "}"); fn local() {} }
}
mod inner {
    //! Inside.
    #[doc = "Runs."]
    pub const unsafe extern "C" fn run() {}
    //// A rule, not documentation.
    enum Bit { Low = 1 << 0, High }
}
mod elsewhere;
macro_rules! make { () => { fn d() {} } }"##;
    let declarations = [
        "5-9 struct Point +",
        "7-7 .field names +",
        "8-8 .field x -",
        "11-11 const RAW -",
        "12-14 impl From<T> for Point<'a> ~",
        "13-13 .fn from ~",
        "15-21 mod inner +",
        "18-18 .fn run +",
        "20-20 .enum Bit -",
        "20-20 ..variant Low -",
        "20-20 ..variant High -",
        "22-22 mod elsewhere ~",
        "23-23 macro make -",
    ];
    assert_outline(Language::Rust, source, &declarations, &["std::{fmt, io}"]);
}

#[test]
fn python_is_outlined() {
    let source = r#"import os.path, json as j
from ..pkg import (a,
    b)
TEXT = '''
def fake(): pass
'''
@register
class Shape(Base):
    r"""A shape."""
    async def area(
        self, unit: str = ")",
    ) -> float:
        # def hidden():
        def local(): pass
        return 1 + \
2
    def name(self): "Its name."
def 面积():
    f"not {documentation}"
"#;
    let declarations = [
        "4-6 const TEXT -",
        "8-17 class Shape +",
        "10-16 .def area -",
        "17-17 .def name +",
        "18-19 def 面积 -",
    ];
    assert_outline(Language::Python, source, &declarations, &["os.path", "json", "..pkg"]);
}

#[test]
fn typescript_is_outlined() {
    let source = r#"/** @file About the file. */
const fs = require("fs")
import { a } from './a'
const pattern = /[/{]'/g, text = `${ { a: `}` }.a } function fake() {`
/** A store. */
@Injectable()
export class Store<K, V> extends Base {
  #items: Map<K, V> = new Map()
  /** Gets one. */
  get(key: K): V { function local() {} }
  static async *all() {}
  onChange = () => {}
}
export interface Options { size?: number, open(): void }
// function hidden() {}
export const View = ({ n }) => (<p>Don't {n / 2}</p>);
export default function () {}
namespace Units { export const enum Size { Small } }"#;
    let declarations = [
        "4-4 const pattern -",
        "4-4 const text -",
        "7-13 class Store +",
        "8-8 .field #items -",
        "10-10 .method get +",
        "11-11 .method all -",
        "12-12 .method onChange -",
        "14-14 interface Options -",
        "14-14 .field size -",
        "14-14 .method open -",
        "16-16 function View -",
        "17-17 function default -",
        "18-18 namespace Units -",
        "18-18 .enum Size -",
        "18-18 ..variant Small -",
    ];
    assert_outline(Language::TypeScript, source, &declarations, &["fs", "./a"]);
}

#[test]
fn older_javascript_is_outlined() {
    let source = r#"(function () {
  /** Adds. */
  Sum.prototype.add = function (n) {};
  module.exports = {
    limit: 3,
    /** Starts. */
    start() {},
    stop: function () {},
  };
})();"#;
    let declarations = [
        "3-3 function Sum.prototype.add +",
        "4-9 object module.exports -",
        "7-7 .method start +",
        "8-8 .method stop -",
    ];
    assert_outline(Language::JavaScript, source, &declarations, &[]);
}

#[test]
fn java_is_outlined() {
    let source = r#"package shop;
import static java.util.Map.*;
/** A cart. */
@Table(name = "class Fake {")
public final class Cart<T> {
    private Map<String, T> items = new HashMap<String, T>(), spare;
    static { load('{'); }
    String help = """
        void fake() {""";
    /** Makes one. */
    Cart() {}
    @Override
    public String toString() { return "}"; }
    /* Not Javadoc. */
    <R> List<R> map(Function<T, R> f) throws A, B {}
    enum State { /** New. */ OPEN(1), PAID(2); int code() {} }
    record Line(int count) {}
}"#;
    let declarations = [
        "5-18 class Cart +",
        "6-6 .field items -",
        "6-6 .field spare -",
        "8-9 .field help -",
        "11-11 .constructor Cart +",
        "13-13 .method toString ~",
        "15-15 .method map -",
        "16-16 .enum State -",
        "16-16 ..variant OPEN +",
        "16-16 ..variant PAID -",
        "16-16 ..method code -",
        "17-17 .record Line -",
    ];
    assert_outline(Language::Java, source, &declarations, &["java.util.Map.*"]);
}

#[test]
fn go_is_outlined() {
    let source = r#"// Package queue holds jobs.
package queue
import (
    "fmt"
    web "net/http"
)
// Parted from the declaration.

var help = `
func fake() {\`
// Limits.
const (
    Low, High = 1, 2
)
type Queue[T any] struct {
    sync.Mutex
    Size int // How many.
    items []T
}
// Push adds a job.
//go:noinline
func (q *Queue[T]) Push(job T) { _ = '}' }
//go:noinline
func New() {}
type Runner interface { Run() error }"#;
    let declarations = [
        "2-2 package queue +",
        "9-10 var help -",
        "13-13 const Low +",
        "13-13 const High +",
        "15-19 type Queue -",
        "17-17 .field Size +",
        "18-18 .field items -",
        "22-22 method Queue.Push +",
        "24-24 func New -",
        "25-25 type Runner -",
        "25-25 .method Run -",
    ];
    assert_outline(Language::Go, source, &declarations, &["fmt", "net/http"]);
}

#[test]
fn a_language_is_known_by_name_or_file() {
    assert_eq!(Language::detect("Python"), Some(Language::Python));
    assert_eq!(Language::detect("src/App.test.TSX"), Some(Language::TypeScript));
    assert_eq!(Language::detect("notes.txt"), None);
}

#[test]
fn endless_nesting_does_not_overflow_the_stack() {
    let source = format!("{}{} fn after() {{}}", "mod a {".repeat(50_000), "}".repeat(50_000));
    let outline = Outline::of(&source, Language::Rust);
    let last = outline.declarations.last().unwrap();
    assert_eq!((last.name.as_str(), last.depth), ("after", 0));
}

const LANGUAGES: &[Language] =
    &[Language::Go, Language::Java, Language::Python, Language::Rust, Language::TypeScript];

const FRAGMENTS: &str = r#"(\PC|[\[\](){}<>'"`\\/*#@$=:;,.!\n ]|(fn|impl|use|pub|extern|def|from|import|class|enum|const|type|func|static|export|default|r|a) ?){0,60}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_lines_that_exist(source in FRAGMENTS) {
        let last_line = source.split('\n').count();
        for language in LANGUAGES {
            for item in Outline::of(&source, *language).declarations {
                prop_assert!((1..=item.end_line).contains(&item.line));
                prop_assert!(item.end_line <= last_line);
            }
        }
    }

    #[test]
    fn nothing_in_a_comment_is_taken_for_code(text in FRAGMENTS) {
        for language in LANGUAGES {
            let opener = if *language == Language::Python { "# " } else { "// " };
            let source = format!("{opener}{}", text.replace('\n', " "));
            prop_assert_eq!(Outline::of(&source, *language), Outline::default());
        }
    }
}
