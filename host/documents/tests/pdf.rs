//! Reads and highlights real PDFs and small ones written for the purpose.

#[path = "pdf/builder.rs"]
mod builder;
#[path = "pdf/samples.rs"]
mod samples;

use builder::{Builder, IMAGE, text};
use lopdf::{Object, dictionary};
use pooka_core::Result;
use pooka_documents::{BlockKind, Document, Line, Position, ReadOptions, highlight, parse};
use samples::Samples;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

#[test]
fn phrases_positions_and_line_joins_meet_their_targets() {
    let Some(samples) = Samples::find() else { return };
    let mut phrases = Score::new("phrases", 0.97);
    let mut positions = Score::new("positions", 0.95);
    let mut joins = Score::new("line joins", 0.90);

    for (path, expected) in samples.expected() {
        if expected["needs_ocr"].as_bool() == Some(true) {
            continue;
        }
        let document = samples
            .read(&path, expected["password"].as_str())
            .unwrap_or_else(|problem| panic!("{path}: {problem}"));
        assert_eq!(document.pages.map(u64::from), expected["pages"].as_u64(), "{path}");
        assert!(lines(&document).all(|line| line.position.is_some()), "{path}");

        let whole: String = lines(&document).map(|line| comparable(&line.text)).collect();
        for (score, key) in [(&mut phrases, "phrases"), (&mut joins, "line_joins")] {
            for phrase in items(&expected[key]).filter_map(Value::as_str) {
                score.count(whole.contains(&comparable(phrase)), &path, phrase);
            }
        }
        for place in items(&expected["positions"]) {
            let phrase = place["phrase"].as_str().unwrap();
            let found = lines(&document)
                .filter(|line| overlaps(line.position.unwrap(), place))
                .any(|line| comparable(&line.text).contains(&comparable(phrase)));
            positions.count(found, &path, phrase);
        }
    }

    let met = [phrases, positions, joins].map(Score::report);
    assert_eq!(met, [true; 3], "phrases, positions and line joins, in that order");
}

#[test]
fn a_table_is_kept_and_the_columns_of_prose_before_it_are_not_one() {
    let Some(samples) = Samples::find() else { return };

    let document = samples.read("pdf/latex-two-column.pdf", None).unwrap();

    let tables: Vec<_> = document.blocks.iter().filter(|b| b.kind == BlockKind::Table).collect();
    assert_eq!(tables.len(), 1);
    assert_eq!(tables[0].lines[1].text, "| Austria | 8.9 | 83,879 | Vienna | German |");
}

#[test]
fn sections_come_from_the_outline_or_else_from_the_type() {
    let Some(samples) = Samples::find() else { return };
    for (path, words, heading) in [
        ("pdf/latex-outline.pdf", "Hello, here is some text", "1 Foo"),
        (
            "pdf/multi-page.pdf",
            "The origins of word",
            "Pre-Digital Era (19th - Early 20th Century)",
        ),
    ] {
        let document = samples.read(path, None).unwrap();
        let block = document.blocks.iter().find(|block| block.lines[0].text.starts_with(words));
        assert_eq!(block.unwrap().section.last().unwrap(), heading);
    }
}

#[test]
fn an_outline_that_loops_is_read_once() {
    let mut builder = Builder::new(&[&(text("Ducks", 100, 700) + &text("They swim.", 100, 688))]);
    let item = builder.pdf.new_object_id();
    let entry = dictionary! {
        "Title" => Object::string_literal("Ducks"),
        "Dest" => vec![Object::from(builder.pages[0]), Object::from("Fit")],
        "First" => item,
        "Next" => item,
    };
    builder.pdf.set_object(item, entry);
    builder.pdf.catalog_mut().unwrap().set("Outlines", dictionary! { "First" => item });

    let document = read(builder.bytes()).unwrap();

    assert_eq!(document.blocks[0].kind, BlockKind::Heading);
    assert_eq!(document.blocks[1].section, ["Ducks"]);
}

#[test]
fn a_jpeg_is_passed_through_beside_its_caption() {
    let Some(samples) = Samples::find() else { return };
    let path = "pdf/figures-captions.pdf";

    let document = samples.read(path, None).unwrap();

    let image = &document.images[0];
    assert_eq!(image.media_type, "image/jpeg");
    assert!(samples.bytes(path).windows(image.bytes.len()).any(|bytes| bytes == image.bytes));
    let at = document.blocks.iter().position(|block| block.kind == BlockKind::Image(0)).unwrap();
    let mut neighbours = document.blocks[at - 1..=at + 1].iter();
    assert!(neighbours.any(|block| block.lines[0].text.starts_with("Figure 1")));
}

#[test]
fn a_repeated_image_is_kept_once_and_a_page_without_text_is_named() {
    let first = text("Above", 100, 520) + IMAGE + &text("Below", 100, 385);

    let document = read(Builder::new(&[&first, IMAGE]).bytes()).unwrap();

    let kinds: Vec<_> = document.blocks.iter().map(|block| block.kind).collect();
    assert_eq!(kinds, [BlockKind::Paragraph, BlockKind::Image(0), BlockKind::Paragraph]);
    assert_eq!(document.blocks[1].lines[0].position, Some(Position(1, 300.0, 400.0, 100.0, 200.0)));
    assert_eq!(document.images.len(), 1);
    assert!(document.images[0].bytes.starts_with(b"\x89PNG"));
    assert!(document.warnings[0].starts_with("page 2 holds images"), "{:?}", document.warnings);
}

#[test]
fn a_scan_needs_ocr() {
    let Some(samples) = Samples::find() else { return };
    assert_eq!(samples.read("pdf/scanned.pdf", None).unwrap_err().code, "needs_ocr");
}

#[test]
fn a_blank_file_is_empty() {
    assert_eq!(read(Builder::new(&["q Q"]).bytes()).unwrap_err().code, "empty_document");
}

#[test]
fn a_file_over_the_page_limit_is_refused() {
    let problem = read(Builder::new(&vec!["q Q"; 5_001]).bytes()).unwrap_err();
    assert_eq!((problem.status, &*problem.code), (413, "too_many_pages"));
}

#[test]
fn a_file_cut_short_is_not_half_read() {
    let Some(samples) = Samples::find() else { return };
    for path in samples.expected().keys() {
        let bytes = samples.bytes(path);
        for length in [bytes.len() / 2, bytes.len() * 9 / 10, bytes.len() - 10] {
            let code = read(bytes[..length].to_vec()).err().map(|problem| problem.code.clone());
            assert_eq!(code.as_deref(), Some("unreadable_document"), "{path} cut at {length}");
        }
    }
}

#[test]
fn a_locked_file_is_read_and_highlighted_only_with_its_password() {
    let Some(samples) = Samples::find() else { return };
    let (path, password) = ("pdf/password.pdf", Some("openpassword"));
    let bytes = samples.bytes(path);
    for (tried, code) in [(None, "password_required"), (Some("guess"), "wrong_password")] {
        assert_eq!(samples.read(path, tried).unwrap_err().code, code);
        assert_eq!(highlight(&bytes, tried, &[]).unwrap_err().code, code);
    }

    let document = samples.read(path, password).unwrap();
    let copy = highlight(&bytes, password, &[first_position(&document)]).unwrap();

    assert_eq!(highlighted(&copy).len(), 1);
    assert_eq!(read(copy).unwrap().blocks, document.blocks);
}

#[test]
fn a_highlight_covers_its_line_on_a_cropped_page_however_it_is_rotated() {
    for rotation in [0, 90, 180, 270] {
        let bytes = Builder::new(&[&text("Hello", 100, 600)])
            .with("CropBox", [50, 100, 550, 700].map(Object::Integer).to_vec())
            .with("Rotate", rotation)
            .bytes();
        let position = first_position(&read(bytes.clone()).unwrap());
        let Position(_, top, _, left, _) = position;
        match rotation {
            0 => assert_eq!((top, left), (92.0, 50.0)),
            90 => assert_eq!((top, left), (50.0, 498.0)),
            _ => {}
        }

        let copy = highlight(&bytes, None, &[position]).unwrap();

        let [x0, y0, x1, y1] = highlighted(&copy)[0].map(f32::round);
        assert_eq!([x0, y0, y1], [100.0, 598.0, 608.0], "rotated by {rotation}");
        assert!((115.0..135.0).contains(&x1), "rotated by {rotation}, it ends at {x1}");
    }
}

#[test]
fn highlighting_keeps_earlier_annotations_and_marks_a_line_once() {
    let bytes = Builder::new(&[&text("Hello", 100, 600)]).bytes();
    let (first, second) = (Position(1, 10.0, 20.0, 30.0, 40.0), Position(1, 50.0, 60.0, 0.0, 9.0));

    let once = highlight(&bytes, None, &[first]).unwrap();
    let twice = highlight(&once, None, &[second, second]).unwrap();

    assert_eq!(highlighted(&twice), [[30.0, 780.0, 40.0, 790.0], [0.0, 740.0, 9.0, 750.0]]);
}

#[test]
fn a_position_outside_the_file_is_refused() {
    let bytes = Builder::new(&[&text("Hello", 100, 600)]).bytes();
    for position in [Position(2, 0.0, 1.0, 0.0, 1.0), Position(1, f32::NAN, 1.0, 0.0, 1.0)] {
        assert_eq!(highlight(&bytes, None, &[position]).unwrap_err().code, "invalid_request");
    }
}

fn read(bytes: Vec<u8>) -> Result<Document> {
    parse("test.pdf", bytes, &ReadOptions::default())
}

fn lines(document: &Document) -> impl Iterator<Item = &Line> {
    document.blocks.iter().flat_map(|block| &block.lines)
}

fn first_position(document: &Document) -> Position {
    document.blocks[0].lines[0].position.unwrap()
}

/// The rectangle of each highlight on the first page, checked to be one that viewers can draw.
fn highlighted(bytes: &[u8]) -> Vec<[f32; 4]> {
    let pdf = lopdf::Document::load_mem(bytes).unwrap();
    let mut rectangles = Vec::new();
    for annotation in pdf.get_page_annotations(pdf.get_pages()[&1]).unwrap() {
        let numbers = |key: &[u8]| -> Vec<f32> {
            let values = annotation.get(key).unwrap().as_array().unwrap();
            values.iter().map(|value| value.as_float().unwrap()).collect()
        };
        assert_eq!(annotation.get(b"Subtype").unwrap().as_name().unwrap(), b"Highlight");
        let appearances = annotation.get(b"AP").unwrap().as_dict().unwrap();
        assert!(appearances.get_deref(b"N", &pdf).unwrap().as_stream().is_ok());
        let rectangle: [f32; 4] = numbers(b"Rect").try_into().unwrap();
        let corners = numbers(b"QuadPoints");
        assert_eq!(corners.len(), 8);
        assert!(corners.iter().all(|coordinate| rectangle.contains(coordinate)));
        rectangles.push(rectangle);
    }
    rectangles
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// NFKC, without white space or the marks of a table.
fn comparable(text: &str) -> String {
    text.nfkc().filter(|&c| !c.is_whitespace() && c != '|' && c != '\\').collect()
}

fn overlaps(Position(page, top, bottom, left, right): Position, place: &Value) -> bool {
    let edge = |name: &str| place[name].as_f64().unwrap() as f32;
    place["page"].as_u64() == Some(u64::from(page))
        && top < edge("bottom")
        && bottom > edge("top")
        && left < edge("right")
        && right > edge("left")
}

struct Score {
    name: &'static str,
    target: f64,
    found: u32,
    sought: u32,
}

impl Score {
    fn new(name: &'static str, target: f64) -> Self {
        Self { name, target, found: 0, sought: 0 }
    }

    fn count(&mut self, found: bool, path: &str, phrase: &str) {
        self.sought += 1;
        self.found += u32::from(found);
        if !found {
            println!("{path}: missed among the {}: {phrase}", self.name);
        }
    }

    /// Prints the score, and says whether it meets the target.
    fn report(self) -> bool {
        let Self { name, target, found, sought } = self;
        let share = f64::from(found) / f64::from(sought);
        let (percent, target_percent) = (share * 100.0, target * 100.0);
        println!("{name}: {found} of {sought}, {percent:.1}% (target {target_percent:.0}%)");
        share >= target
    }
}
