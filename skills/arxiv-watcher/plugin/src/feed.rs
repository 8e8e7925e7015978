//! Reads arXiv's Atom feeds.

use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};

pub enum Reply {
    Feed(Feed),
    /// arXiv's reason for refusing.
    Error(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    /// Matches on all pages together.
    pub total: u64,
    pub papers: Vec<Paper>,
}

/// A field that arXiv left out is empty.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Paper {
    /// With its version, such as `2401.00001v2`.
    pub id: String,
    pub title: String,
    pub authors: Vec<String>,
    pub summary: String,
    pub published: String,
    pub updated: String,
    /// The primary one comes first.
    pub categories: Vec<String>,
    pub comment: String,
    pub journal: String,
    pub doi: String,
}

/// Gives `None` for anything but a feed.
pub fn parse(xml: &str) -> Option<Reply> {
    let document = Document::parse(xml.trim_start()).ok()?;
    let root = document.root_element();
    if root.tag_name().name() != "feed" {
        return None;
    }
    let entries = children(root, "entry");
    if let Some(error) = entries.iter().find(|entry| text(**entry, "id").contains("/api/errors")) {
        return Some(Reply::Error(text(*error, "summary")));
    }
    let papers: Vec<Paper> = entries.into_iter().filter_map(paper).collect();
    let total = text(root, "totalResults").parse().unwrap_or(papers.len() as u64);
    Some(Reply::Feed(Feed { total, papers }))
}

/// Gives `None` for an entry that holds no paper.
fn paper(entry: Node<'_, '_>) -> Option<Paper> {
    let id = text(entry, "id").split_once("/abs/")?.1.to_owned();
    let title = text(entry, "title");
    if title.is_empty() {
        return None;
    }
    let day = |name: &str| text(entry, name).chars().take(10).collect::<String>();

    let mut categories = Vec::new();
    for node in [children(entry, "primary_category"), children(entry, "category")].concat() {
        if let Some(term) = node.attribute("term").map(str::to_owned)
            && !categories.contains(&term)
        {
            categories.push(term);
        }
    }
    Some(Paper {
        id,
        title,
        authors: children(entry, "author").into_iter().map(|node| text(node, "name")).collect(),
        summary: text(entry, "summary"),
        published: day("published"),
        updated: day("updated"),
        categories,
        comment: text(entry, "comment"),
        journal: text(entry, "journal_ref"),
        doi: text(entry, "doi"),
    })
}

/// Local names are enough, as the feed's three namespaces share none.
fn children<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Vec<Node<'a, 'input>> {
    parent.children().filter(|node| node.tag_name().name() == name).collect()
}

/// The text of the first such child, on one line.
fn text(parent: Node<'_, '_>, name: &str) -> String {
    let raw = children(parent, name).first().and_then(|node| node.text()).unwrap_or_default();
    raw.split_whitespace().collect::<Vec<_>>().join(" ")
}
