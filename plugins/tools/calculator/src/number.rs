//! Arithmetic that stays exact for as long as it can.
//!
//! A value turns into a float only through an irrational step, or when its fraction outgrows
//! [`MAX_BITS`]. A float that overflows or underflows is an error, never infinity or zero.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

use crate::decimal;

/// About 3,000 digits: room for 1000!, while each step still takes milliseconds.
pub const MAX_BITS: u64 = 10_000;

/// How many of a float's digits can be trusted.
const FLOAT_DIGITS: i32 = 15;

/// A result this small beside its operand is rounding error, as in `sin(pi)`.
pub const NOISE: f64 = 2.0 * f64::EPSILON;

pub const OUT_OF_RANGE: &str =
    "a number is too large or too small (the limit is about 3000 digits, or 1e±308 if inexact)";
pub const NOT_REAL: &str = "the result is not a real number";
const DIVISION_BY_ZERO: &str = "division by zero";

pub type Computed<T = Number> = Result<T, &'static str>;

#[derive(Debug, Clone)]
pub enum Number {
    Exact(BigRational),
    Approximate(f64),
}

use Number::{Approximate, Exact};

impl Number {
    pub fn integer(value: impl Into<BigInt>) -> Self {
        Exact(BigRational::from_integer(value.into()))
    }

    pub fn from_fraction(value: BigRational) -> Computed {
        if bits(&value) <= MAX_BITS {
            return Ok(Exact(value));
        }
        Exact(value).to_float().map(Approximate)
    }

    pub fn from_float(value: f64) -> Computed {
        if value == 0.0 { Ok(Approximate(0.0)) } else { Self::from_nonzero_float(value) }
    }

    /// For a result that can be zero only by underflow.
    pub fn from_nonzero_float(value: f64) -> Computed {
        if value.is_normal() {
            Ok(Approximate(value))
        } else if value.is_nan() {
            Err(NOT_REAL)
        } else {
            Err(OUT_OF_RANGE)
        }
    }

    pub fn to_float(&self) -> Computed<f64> {
        match self {
            Exact(value) => {
                let float = value.to_f64().filter(|float| float.is_normal() || value.is_zero());
                float.ok_or(OUT_OF_RANGE)
            }
            Approximate(value) => Ok(*value),
        }
    }

    /// A float gives only its trusted digits, so that `floor(log(1000, 10))` is 3.
    pub fn to_fraction(&self) -> BigRational {
        match self {
            Exact(value) => value.clone(),
            Approximate(value) => {
                let value = BigRational::from_float(*value).unwrap_or_default();
                decimal::round_to(&value, FLOAT_DIGITS - 1 - decimal::exponent(&value))
            }
        }
    }

    pub fn to_whole(&self) -> Computed<BigInt> {
        let value = self.to_fraction();
        if !value.is_integer() {
            return Err("a whole number is needed");
        }
        if self.lacks_whole_digits() { Err(OUT_OF_RANGE) } else { Ok(value.to_integer()) }
    }

    fn lacks_whole_digits(&self) -> bool {
        matches!(self, Approximate(value) if value.abs() >= 10f64.powi(FLOAT_DIGITS))
    }

    pub fn is_zero(&self) -> bool {
        match self {
            Exact(value) => value.is_zero(),
            Approximate(value) => *value == 0.0,
        }
    }

    pub fn is_negative(&self) -> bool {
        match self {
            Exact(value) => value.is_negative(),
            Approximate(value) => *value < 0.0,
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            Exact(value) => Exact(-value),
            Approximate(value) => Approximate(-*value),
        }
    }

    pub fn rounded_by(&self, round: impl FnOnce(&BigRational) -> BigRational) -> Computed {
        if self.lacks_whole_digits() {
            return Ok(self.clone());
        }
        Self::from_fraction(round(&self.to_fraction()))
    }

    pub fn plus(&self, other: &Self) -> Computed {
        if let (Exact(left), Exact(right)) = (self, other) {
            return Self::from_fraction(left + right);
        }
        let left = self.to_float()?;
        let sum = left + other.to_float()?;
        Self::from_float(if sum.abs() <= NOISE * left.abs() { 0.0 } else { sum })
    }

    pub fn minus(&self, other: &Self) -> Computed {
        self.plus(&other.negated())
    }

    pub fn times(&self, other: &Self) -> Computed {
        match (self, other) {
            (Exact(left), Exact(right)) => Self::from_fraction(left * right),
            _ if self.is_zero() || other.is_zero() => Ok(Self::integer(0)),
            _ => Self::from_nonzero_float(self.to_float()? * other.to_float()?),
        }
    }

    pub fn over(&self, other: &Self) -> Computed {
        match (self, other) {
            _ if other.is_zero() => Err(DIVISION_BY_ZERO),
            (Exact(left), Exact(right)) => Self::from_fraction(left * right.recip()),
            _ if self.is_zero() => Ok(Self::integer(0)),
            _ => Self::from_nonzero_float(self.to_float()? / other.to_float()?),
        }
    }

    pub fn floor_over(&self, other: &Self) -> Computed {
        self.over(other)?.rounded_by(BigRational::floor)
    }

    /// The result has the divisor's sign, as in Python.
    pub fn modulo(&self, other: &Self) -> Computed {
        let quotient = Self::integer(self.floor_over(other)?.to_whole()?);
        self.minus(&quotient.times(other)?)
    }

    pub fn power(&self, exponent: &Self) -> Computed {
        if self.is_zero() {
            if exponent.is_negative() {
                return Err(DIVISION_BY_ZERO);
            }
            return Ok(Self::integer(i32::from(exponent.is_zero())));
        }
        // The size is estimated first, so that `9**9**9` is never attempted.
        if let (Exact(base), Exact(exponent)) = (self, exponent)
            && exponent.is_integer()
            && let Some(count) = exponent.numer().to_i32()
            && (bits(base) - 1) * u64::from(count.unsigned_abs()) <= MAX_BITS
        {
            return Self::from_fraction(base.pow(count));
        }
        let mut result = self.to_float()?.abs().powf(exponent.to_float()?);
        if self.is_negative() {
            // Only odd roots of a negative number are real.
            let exponent = exponent.to_fraction();
            if !exponent.denom().magnitude().bit(0) {
                return Err(NOT_REAL);
            }
            if exponent.numer().magnitude().bit(0) {
                result = -result;
            }
        }
        Self::from_nonzero_float(result)
    }
}

fn bits(value: &BigRational) -> u64 {
    value.numer().bits().max(value.denom().bits())
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_fraction();
        if self.lacks_whole_digits() {
            formatter.write_str(&decimal::scientific(&value))
        } else {
            formatter.write_str(&decimal::write(&value))
        }
    }
}
