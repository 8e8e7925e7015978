//! Finds arXiv ids in the forms that people paste: bare, cited, as a DOI or as a link.

pub fn parse_list(text: &str) -> Result<Vec<String>, String> {
    let mut ids = Vec::new();
    let pieces = text.split(|c: char| c.is_whitespace() || ",;，；、".contains(c));
    for piece in pieces.filter(|piece| !piece.is_empty() && !piece.eq_ignore_ascii_case("arxiv:")) {
        let id = parse(piece).ok_or_else(|| {
            format!("`{piece}` is not an arXiv id; one looks like 2401.01234 or hep-th/9901001")
        })?;
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    if ids.is_empty() { Err("give an arXiv id, such as 2401.01234".into()) } else { Ok(ids) }
}

fn parse(piece: &str) -> Option<String> {
    let lower = piece.to_ascii_lowercase();
    let mut id = lower.split(['?', '#']).next()?;
    for lead in ["/abs/", "/pdf/", "/html/", "arxiv:", "10.48550/arxiv."] {
        id = id.split_once(lead).map_or(id, |(_, rest)| rest);
    }
    let id = id.trim_end_matches(['/', '.', '。']).trim_end_matches(".pdf");

    if let Some((category, number)) = id.split_once('/') {
        // The subject in `math.GT/0309136` is not part of the id.
        let archive = category.split('.').next()?;
        let is_valid = !archive.is_empty()
            && archive.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && digit_count(without_version(number)) == Some(7);
        return is_valid.then(|| format!("{archive}/{number}"));
    }
    let (month, number) = without_version(id).split_once('.')?;
    matches!((digit_count(month), digit_count(number)), (Some(4), Some(4 | 5))).then(|| id.into())
}

pub fn without_version(id: &str) -> &str {
    match id.rsplit_once('v') {
        Some((bare, version)) if matches!(digit_count(version), Some(1..)) => bare,
        _ => id,
    }
}

/// Gives `None` unless the text is all digits.
fn digit_count(text: &str) -> Option<usize> {
    text.chars().all(|c| c.is_ascii_digit()).then_some(text.len())
}
