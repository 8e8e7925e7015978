//! Checks a whole message: its layout, body and footers.

use crate::footer::{BREAKING, Footer};
use crate::header;
use crate::review::Review;

pub fn message(text: &str) -> Review {
    let mut review = Review::default();
    let lines = lines(text);
    let Some(first) = lines.first() else {
        review.error(1, "the message is empty");
        return review;
    };
    header::check(first, &mut review);
    if lines.get(1).is_some_and(|line| !line.is_empty()) {
        review.error(2, "leave a blank line after the first line");
    }

    let last_blank = lines.iter().rposition(|line| line.is_empty()).unwrap_or(lines.len());
    let mut in_footers = false;
    for (index, line) in lines.iter().enumerate().skip(1) {
        let number = index + 1;
        let Some(footer) = Footer::parse(line) else { continue };
        let may_be_footer = in_footers || lines[index - 1].is_empty();
        if footer.is_breaking() {
            // Release tools would miss the change, so these are errors.
            if footer.value.trim().is_empty() {
                review.error(number, &format!("say what breaks, after `{BREAKING}: `"));
            } else if !footer.is_well_formed() {
                review.error(number, &format!("write it as `{}`", footer.corrected()));
            } else if !may_be_footer {
                review.error(number, "leave a blank line between the body and the footers");
            }
            review.is_breaking = true;
        } else if may_be_footer
            && index > last_blank
            && !footer.is_well_formed()
            && !footer.value.trim().is_empty()
        {
            let corrected = footer.corrected();
            review.advise(number, &format!("if this is a footer, write it as `{corrected}`"));
        }
        in_footers |= may_be_footer && (footer.is_well_formed() || index > last_blank);
    }
    review
}

/// The lines as Git would store them: no trailing spaces, and no blank lines at either end.
pub fn lines(text: &str) -> Vec<&str> {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    text.lines().map(str::trim_end).skip_while(|line| line.is_empty()).collect()
}
