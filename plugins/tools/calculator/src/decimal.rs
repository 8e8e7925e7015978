//! Rounds fractions to decimal places and writes them out. Halves round away from zero.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

const PLACES: i32 = 6;

/// Below this power of ten, six places would keep fewer than three digits.
const SMALLEST_PLAIN_EXPONENT: i32 = -4;

pub fn power_of_ten(exponent: i32) -> BigRational {
    BigRational::from_integer(BigInt::from(10)).pow(exponent)
}

pub fn round_to(value: &BigRational, places: i32) -> BigRational {
    (value * power_of_ten(places)).round() * power_of_ten(-places)
}

/// The power of ten of the first digit: 2 for 345, and -2 for 0.05.
pub fn exponent(value: &BigRational) -> i32 {
    if value.is_zero() {
        return 0;
    }
    let length = |integer: &BigInt| integer.magnitude().to_string().len() as i32;
    let estimate = length(value.numer()) - length(value.denom());
    let scaled = value * power_of_ten(-estimate);
    estimate - i32::from(scaled.numer().magnitude() < scaled.denom().magnitude())
}

/// At most six places, in scientific notation when they would hide a small value.
pub fn write(value: &BigRational) -> String {
    if value.is_integer() {
        value.numer().to_string()
    } else if exponent(value) < SMALLEST_PLAIN_EXPONENT
        && !(value * power_of_ten(PLACES)).is_integer()
    {
        scientific(value)
    } else {
        plain(value)
    }
}

pub fn scientific(value: &BigRational) -> String {
    // Rounding comes first, as it can carry into a new digit.
    let rounded = round_to(value, PLACES - exponent(value));
    let power = exponent(&rounded);
    format!("{}e{power}", plain(&(&rounded * power_of_ten(-power))))
}

fn plain(value: &BigRational) -> String {
    let places = PLACES as usize;
    let scaled = (value * power_of_ten(PLACES)).round();
    let unpadded = scaled.numer().magnitude().to_string();
    let digits = format!("{unpadded:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let sign = if scaled.is_negative() { "-" } else { "" };
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}
