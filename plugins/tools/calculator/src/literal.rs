//! Reads one written number: `12`, `.5`, `1.5e-3`, `1,234,567`, `1_000` or `0xff`.

use num_bigint::BigInt;
use num_rational::BigRational;

use crate::decimal;
use crate::number::{Computed, Number, OUT_OF_RANGE};

/// A larger power of ten would not fit in an exact number.
const MAX_EXPONENT: i32 = 3000;

/// What a comma between digits means at this place in the expression.
#[derive(Clone, Copy)]
pub enum Comma {
    Thousands,
    /// It separates a function's arguments. `spaced` says that others have a space after them,
    /// which casts doubt on one that has none.
    Argument {
        spaced: bool,
    },
}

/// Gives the number at the start of `text`, and how many characters it takes.
pub fn read(text: &[char], comma: Comma) -> Computed<(Number, usize)> {
    if let ['0', 'x', rest @ ..] = text {
        let hex: String = rest.iter().take_while(|c| c.is_ascii_hexdigit()).collect();
        if let Some(value) = BigInt::parse_bytes(hex.as_bytes(), 16) {
            return Ok((Number::integer(value), hex.len() + 2));
        }
    }

    let mut digits = leading_digits(text);
    let mut end = digits.len();
    let may_group = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
    while let [separator @ (',' | '_'), rest @ ..] = &text[end..] {
        let group = leading_digits(rest);
        if *separator == ',' {
            if !may_group || group.len() != 3 {
                break;
            }
            if let Comma::Argument { spaced } = comma {
                if spaced || group.starts_with('0') {
                    return Err("a comma could mark thousands or a new argument \
                                (drop it, or put a space after it)");
                }
                break;
            }
        } else if group.is_empty() {
            break;
        }
        digits.push_str(&group);
        end += group.len() + 1;
    }

    let mut exponent = 0;
    if let ['.', rest @ ..] = &text[end..] {
        let fraction = leading_digits(rest);
        digits.push_str(&fraction);
        exponent -= fraction.len() as i32;
        end += fraction.len() + 1;
    }
    if let ['e', rest @ ..] = &text[end..] {
        let sign_length = usize::from(matches!(rest, ['+' | '-', ..]));
        let written = leading_digits(&rest[sign_length..]);
        if !written.is_empty() {
            let size = written.parse::<i32>().ok().filter(|size| *size <= MAX_EXPONENT);
            let size = size.ok_or(OUT_OF_RANGE)?;
            exponent += if rest[0] == '-' { -size } else { size };
            end += 1 + sign_length + written.len();
        }
    }

    let whole = BigInt::parse_bytes(digits.as_bytes(), 10).ok_or("a number has no digits")?;
    let value = BigRational::from_integer(whole) * decimal::power_of_ten(exponent);
    Ok((Number::from_fraction(value)?, end))
}

fn leading_digits(text: &[char]) -> String {
    text.iter().take_while(|c| c.is_ascii_digit()).collect()
}
