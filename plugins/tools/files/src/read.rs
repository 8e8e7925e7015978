//! Gives a run of a file's lines. A whole file comes bare, so that it can be edited and written
//! back; a part ends with a note that says where it stands.

use pooka_toolkit::{WorkspacePath, counted, read_text};

/// A file is held twice over while it is decoded, within a plugin's memory and CPU time.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// About ten thousand tokens. More would crowd the model's context.
const MAX_SHOWN_BYTES: usize = 32 << 10;

pub fn excerpt(
    file: &WorkspacePath,
    start_line: usize,
    max_lines: usize,
) -> Result<String, String> {
    let text = read_text(file, MAX_FILE_BYTES).map_err(|error| error.explain(file))?;
    let (first, total) = (start_line.max(1), text.lines().count());
    if total == 0 {
        return Ok(format!("[`{file}` is empty.]"));
    }
    if first > total {
        return Err(format!("`{file}` has {}; give a lower `start_line`", counted(total, "line")));
    }

    let (mut shown, mut last, mut caveat) = (String::new(), first - 1, "");
    for line in text.split_inclusive('\n').skip(first - 1).take(max_lines) {
        if shown.len() + line.len() > MAX_SHOWN_BYTES {
            if shown.is_empty() {
                shown.push_str(&line[..line.floor_char_boundary(MAX_SHOWN_BYTES)]);
                last += 1;
                caveat = " The line is too long and was cut; search_code can look inside it.";
            }
            break;
        }
        shown.push_str(line);
        last += 1;
    }
    if shown.len() == text.len() {
        return Ok(shown);
    }
    let separator = if shown.ends_with('\n') { "" } else { "\n" };
    let onwards = if last < total {
        format!(" Read on with start_line={}.", last + 1)
    } else {
        String::new()
    };
    Ok(format!("{shown}{separator}[Lines {first}-{last} of {total}.{caveat}{onwards}]"))
}
