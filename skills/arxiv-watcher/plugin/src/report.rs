//! Writes papers out for the model to read.

use crate::feed::{Feed, Paper};
use crate::id;

const CREDIT: &str = "Source: arXiv.org, through its open API.";

/// Enough to judge a paper by, while ten of them still fit a small model's context.
const EXCERPT_CHARACTERS: usize = 300;

/// Some papers have thousands of authors.
const MAX_AUTHORS: usize = 8;

pub fn search_results(feed: &Feed, query: &str, offset: u64) -> Result<String, String> {
    let total = feed.total;
    if total == 0 && feed.papers.is_empty() {
        return Ok(format!(
            "arXiv has no papers for {query}. Try fewer or wider keywords, in English."
        ));
    }
    if feed.papers.is_empty() {
        return Err(if offset >= total {
            format!("there are only {total} results; use a smaller `offset`")
        } else {
            format!("arXiv counted {total} results but sent an empty page; try once more")
        });
    }

    let end = offset + feed.papers.len() as u64;
    let mut sections = vec![format!("Results {}-{end} of {total}", offset + 1)];
    for (number, paper) in (offset + 1..).zip(&feed.papers) {
        sections.push(format!("{number}. {}\n{}", citation(paper), excerpt(&paper.summary)));
    }
    if end < total {
        sections.push(format!("For more, search again with offset {end}."));
    }
    sections.push(CREDIT.into());
    Ok(sections.join("\n\n"))
}

pub fn requested_papers(feed: &Feed, ids: &[String]) -> String {
    let mut sections = Vec::new();
    for wanted in ids.iter().map(String::as_str) {
        let mut papers = feed.papers.iter();
        let found =
            papers.find(|paper| paper.id == wanted || id::without_version(&paper.id) == wanted);
        sections.push(found.map_or_else(|| format!("arXiv has no paper {wanted}."), in_full));
    }
    sections.push(CREDIT.into());
    sections.join("\n\n")
}

fn in_full(paper: &Paper) -> String {
    let mut lines = vec![citation(paper), format!("PDF: https://arxiv.org/pdf/{}", paper.id)];
    for (label, value) in [
        ("Journal", &paper.journal),
        ("DOI", &paper.doi),
        ("Comment", &paper.comment),
        ("Abstract", &paper.summary),
    ] {
        if !value.is_empty() {
            lines.push(format!("{label}: {value}"));
        }
    }
    lines.join("\n")
}

fn citation(paper: &Paper) -> String {
    let Paper { id, title, published, updated, .. } = paper;
    let named = paper.authors.len().min(MAX_AUTHORS);
    let mut authors = paper.authors[..named].join(", ");
    if named < paper.authors.len() {
        authors = format!("{authors} and {} more", paper.authors.len() - named);
    }
    let revised = if updated > published { format!(", revised {updated}") } else { String::new() };
    let categories = paper.categories.join(", ");
    format!(
        "{title}\n{authors}\nSubmitted {published}{revised}; {categories}\nhttps://arxiv.org/abs/{id}"
    )
}

fn excerpt(summary: &str) -> String {
    let Some((end, _)) = summary.char_indices().nth(EXCERPT_CHARACTERS) else {
        return summary.into();
    };
    let start = &summary[..end];
    format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words))
}
