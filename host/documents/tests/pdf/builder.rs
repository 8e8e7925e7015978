//! Writes small PDFs whose content is known exactly.

use lopdf::{Dictionary, Document, Object, ObjectId, Stream, dictionary};

/// Draws the one image there is, 100 points square with its lower left corner at (100, 400).
pub const IMAGE: &str = "q 100 0 0 100 100 400 cm /Picture Do Q ";

/// Draws 10-point text.
pub fn text(words: &str, x: i32, y: i32) -> String {
    format!("BT /Sans 10 Tf {x} {y} Td ({words}) Tj ET ")
}

pub struct Builder {
    pub pdf: Document,
    pub pages: Vec<ObjectId>,
    tree: ObjectId,
}

impl Builder {
    /// One page of 600 by 800 points for each content stream.
    pub fn new(contents: &[&str]) -> Self {
        let mut pdf = Document::with_version("1.5");
        let tree = pdf.new_object_id();
        let mut pages = Vec::new();
        for content in contents {
            let content = pdf.add_object(Stream::new(Dictionary::new(), content.as_bytes().into()));
            let page = dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content };
            pages.push(pdf.add_object(page));
        }
        let font = pdf.add_object(
            dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" },
        );
        let picture = dictionary! {
            "Type" => "XObject",
            "Subtype" => "Image",
            "Width" => 32,
            "Height" => 32,
            "ColorSpace" => "DeviceGray",
            "BitsPerComponent" => 8,
        };
        let picture = pdf.add_object(Stream::new(picture, vec![128; 32 * 32]));
        let root = dictionary! {
            "Type" => "Pages",
            "Count" => pages.len() as i64,
            "Kids" => pages.iter().copied().map(Object::from).collect::<Vec<_>>(),
            "MediaBox" => [0, 0, 600, 800].map(Object::Integer).to_vec(),
            "Resources" => dictionary! {
                "Font" => dictionary! { "Sans" => font },
                "XObject" => dictionary! { "Picture" => picture },
            },
        };
        pdf.set_object(tree, root);
        let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
        pdf.trailer.set("Root", catalog);
        Self { pdf, pages, tree }
    }

    /// Sets an entry of the page tree's root, which every page inherits.
    pub fn with(mut self, key: &str, value: impl Into<Object>) -> Self {
        self.pdf.get_dictionary_mut(self.tree).unwrap().set(key, value);
        self
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.pdf.save_to(&mut bytes).unwrap();
        bytes
    }
}
