//! Writes a search in arXiv's query language.
//!
//! Free text reaches the query only inside quotes, in lower case and without the language's
//! punctuation, so it can never act as an operator or name a field.

use jiff::civil::{Date, date};

/// Requiring these would only lose matches.
const STOP_WORDS: &[&str] =
    &["a", "an", "and", "andnot", "for", "in", "is", "not", "of", "on", "or", "the", "to", "with"];

/// Archives whose papers are filed under subjects, such as `cs.CL`.
const DIVIDED_ARCHIVES: &[&str] = &[
    "astro-ph", "cond-mat", "cs", "econ", "eess", "math", "nlin", "physics", "q-bio", "q-fin",
    "stat",
];

/// Keeps the URL well within what servers accept.
const MAX_QUERY_BYTES: usize = 1000;

/// arXiv's date range needs both ends.
const EARLIEST: Date = date(1986, 1, 1);
const LATEST: Date = date(2099, 12, 31);

#[derive(Default)]
pub struct Query<'a> {
    pub keywords: Option<&'a str>,
    pub author: Option<&'a str>,
    pub category: Option<&'a str>,
    pub since: Option<&'a str>,
    pub until: Option<&'a str>,
}

impl Query<'_> {
    pub fn write(&self) -> Result<String, String> {
        let mut clauses = Vec::new();
        if let Some(keywords) = self.keywords {
            clauses.push(keyword_clause(keywords)?);
        }
        if let Some(author) = self.author {
            let name = plain_words(author).join(" ");
            if name.is_empty() {
                return Err("`author` has no name in it".into());
            }
            clauses.push(format!("au:\"{name}\""));
        }
        if let Some(category) = self.category {
            clauses.push(category_clause(category)?);
        }
        if clauses.is_empty() {
            return Err("give at least one of `query`, `author` and `category`".into());
        }
        if self.since.is_some() || self.until.is_some() {
            clauses.push(self.date_clause()?);
        }
        let query = clauses.join(" AND ");
        if query.len() > MAX_QUERY_BYTES {
            return Err("the search is too long; use a few keywords".into());
        }
        Ok(query)
    }

    fn date_clause(&self) -> Result<String, String> {
        let since = self.since.map_or(Ok(EARLIEST), parse_date)?;
        let until = self.until.map_or(Ok(LATEST), parse_date)?;
        if since > until {
            return Err(format!("no day is both since {since} and until {until}"));
        }
        let digits = |day: Date| day.to_string().replace('-', "");
        Ok(format!("submittedDate:[{}0000 TO {}2359]", digits(since), digits(until)))
    }
}

fn keyword_clause(keywords: &str) -> Result<String, String> {
    let pieces: Vec<&str> = keywords.split(['"', '“', '”']).collect();
    let mut terms = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let words = plain_words(piece);
        let is_quoted = index % 2 == 1 && index + 1 < pieces.len();
        if is_quoted && !words.is_empty() {
            terms.push(words.join(" "));
        } else {
            terms.extend(words.into_iter().filter(|word| !STOP_WORDS.contains(&word.as_str())));
        }
    }
    if terms.is_empty() {
        return Err("`query` has no words to search for".into());
    }
    Ok(terms.iter().map(|term| format!("all:\"{term}\"")).collect::<Vec<_>>().join(" AND "))
}

/// Keeps the punctuation inside names such as `GPT-3.5` and `O'Neil`.
fn plain_words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric() && !"-.'".contains(c))
        .map(|word| word.trim_matches(['-', '.', '\'']).to_lowercase())
        .filter(|word| !word.is_empty())
        .collect()
}

fn category_clause(list: &str) -> Result<String, String> {
    let codes = list.split([',', '，', '、']).map(|code| category_term(code.trim()));
    let terms: Vec<String> = codes.collect::<Option<_>>().ok_or_else(|| {
        format!("`{list}` is not an arXiv category; give a code such as cs.CL or hep-th")
    })?;
    Ok(if terms.len() > 1 { format!("({})", terms.join(" OR ")) } else { terms.concat() })
}

fn category_term(code: &str) -> Option<String> {
    let code = code.trim_end_matches(".*").to_ascii_lowercase();
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    if !code.splitn(2, '.').all(is_name) {
        return None;
    }
    match code.split_once('.') {
        Some((archive, subject)) if subject.len() == 2 => {
            Some(format!("cat:{archive}.{}", subject.to_ascii_uppercase()))
        }
        None if DIVIDED_ARCHIVES.contains(&code.as_str()) => Some(format!("cat:{code}.*")),
        // Every other archive has a hyphen, as in `hep-th`; a plain word is a topic, not a code.
        None if !code.contains('-') => None,
        _ => Some(format!("cat:{code}")),
    }
}

fn parse_date(text: &str) -> Result<Date, String> {
    text.parse().map_err(|_| format!("`{text}` is not a date; write it as YYYY-MM-DD"))
}
