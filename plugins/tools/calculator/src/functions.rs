//! The named constants and functions. Angles are in radians.

use std::f64::consts;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

use crate::decimal;
use crate::number::{Computed, MAX_BITS, NOISE, NOT_REAL, Number, OUT_OF_RANGE};

pub const KNOWN_NAMES: &str = "pi, e, tau, sqrt, cbrt, pow, exp, ln, log, log2, log10, sin, cos, \
    tan, asin, acos, atan, sinh, cosh, tanh, radians, degrees, abs, round, floor, ceil, trunc, \
    factorial, mod, gcd, lcm, min, max, sum, mean";

/// Far more places than are ever shown, and few enough to be quick.
const MAX_ROUNDING_PLACES: u32 = 1000;

pub fn constant(name: &str) -> Option<Number> {
    Some(Number::Approximate(match name {
        "pi" | "π" => consts::PI,
        "tau" => consts::TAU,
        "e" => consts::E,
        _ => return None,
    }))
}

#[derive(Clone, Copy)]
pub enum Function {
    Float(fn(f64) -> f64),
    Single(fn(&Number) -> Computed),
    /// Takes the first argument, then the others.
    Several(fn(&Number, &[Number]) -> Computed),
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "sqrt" => Self::Single(square_root),
            "cbrt" => Self::Float(f64::cbrt),
            "pow" => Self::Several(|base, rest| base.power(second(rest)?)),
            "exp" => Self::Single(|x| Number::from_nonzero_float(x.to_float()?.exp())),
            "ln" => Self::Single(natural_log),
            "log" => Self::Several(log),
            "log2" => Self::Single(|x| log(x, &[Number::integer(2)])),
            "log10" | "lg" => Self::Single(|x| log(x, &[Number::integer(10)])),
            "sin" => Self::Single(|x| wave(x, f64::sin)),
            "cos" => Self::Single(|x| wave(x, f64::cos)),
            "tan" => Self::Single(tangent),
            "asin" | "arcsin" => Self::Float(f64::asin),
            "acos" | "arccos" => Self::Float(f64::acos),
            "atan" | "arctan" => Self::Float(f64::atan),
            "sinh" => Self::Float(f64::sinh),
            "cosh" => Self::Float(f64::cosh),
            "tanh" => Self::Float(f64::tanh),
            "radians" => Self::Single(radians),
            "degrees" => Self::Float(f64::to_degrees),
            "abs" => Self::Single(|x| Ok(if x.is_negative() { x.negated() } else { x.clone() })),
            "round" => Self::Several(round),
            "floor" => Self::Single(|x| x.rounded_by(BigRational::floor)),
            "ceil" => Self::Single(|x| x.rounded_by(BigRational::ceil)),
            "trunc" | "int" => Self::Single(|x| x.rounded_by(BigRational::trunc)),
            "factorial" => Self::Single(factorial),
            "mod" => Self::Several(|x, rest| x.modulo(second(rest)?)),
            "gcd" => Self::Several(|first, rest| fold(first, rest, gcd)),
            "lcm" => Self::Several(|first, rest| fold(first, rest, lcm)),
            "min" => Self::Several(|first, rest| fold(first, rest, smaller)),
            "max" => Self::Several(|first, rest| fold(first, rest, larger)),
            "sum" => Self::Several(|first, rest| fold(first, rest, Number::plus)),
            "mean" | "avg" => Self::Several(|first, rest| {
                fold(first, rest, Number::plus)?.over(&Number::integer(rest.len() + 1))
            }),
            _ => return None,
        })
    }

    pub fn apply(self, first: &Number, rest: &[Number]) -> Computed {
        match self {
            Self::Several(function) => function(first, rest),
            _ if !rest.is_empty() => Err("this function takes one argument"),
            Self::Single(function) => function(first),
            Self::Float(function) => Number::from_float(function(first.to_float()?)),
        }
    }
}

fn second(rest: &[Number]) -> Computed<&Number> {
    match rest {
        [only] => Ok(only),
        _ => Err("this function takes two arguments"),
    }
}

fn fold(first: &Number, rest: &[Number], step: fn(&Number, &Number) -> Computed) -> Computed {
    rest.iter().try_fold(first.clone(), |so_far, next| step(&so_far, next))
}

pub fn square_root(x: &Number) -> Computed {
    if x.is_negative() {
        return Err(NOT_REAL);
    }
    if let Number::Exact(value) = x {
        let root = BigRational::new(value.numer().sqrt(), value.denom().sqrt());
        let square = root.pow(2);
        if square.numer() == value.numer() && square.denom() == value.denom() {
            return Ok(Number::Exact(root));
        }
    }
    Number::from_float(x.to_float()?.sqrt())
}

pub fn factorial(x: &Number) -> Computed {
    if x.is_negative() {
        return Err("a negative number has no factorial");
    }
    let mut product = BigInt::from(1);
    for factor in 2..=x.to_whole()?.to_u32().ok_or(OUT_OF_RANGE)? {
        product *= factor;
        if product.bits() > MAX_BITS {
            return Err(OUT_OF_RANGE);
        }
    }
    Ok(Number::integer(product))
}

pub fn radians(degrees: &Number) -> Computed {
    Number::from_float(degrees.to_float()?.to_radians())
}

fn natural_log(x: &Number) -> Computed {
    if x.is_negative() || x.is_zero() {
        return Err("a logarithm needs a positive number");
    }
    // Near 1, a float would drop the digits that matter.
    let distance = x.minus(&Number::integer(1))?.to_float()?;
    Number::from_float(if distance.abs() < 0.5 { distance.ln_1p() } else { x.to_float()?.ln() })
}

/// Natural unless a base is given, as in most programming languages.
fn log(x: &Number, rest: &[Number]) -> Computed {
    if rest.is_empty() {
        return natural_log(x);
    }
    let divisor = natural_log(second(rest)?)?;
    if divisor.is_zero() {
        return Err("a logarithm cannot have base 1");
    }
    natural_log(x)?.over(&divisor)
}

fn wave(x: &Number, function: fn(f64) -> f64) -> Computed {
    let angle = x.to_float()?;
    // Beyond this, a float's own error in the angle would show in the sixth place.
    if angle.abs() > 1e9 {
        return Err("the angle is too large (the limit is 1e9)");
    }
    let value = function(angle);
    Number::from_float(if value.abs() <= NOISE * angle.abs() { 0.0 } else { value })
}

fn tangent(x: &Number) -> Computed {
    let cosine = wave(x, f64::cos)?;
    if cosine.is_zero() {
        return Err("the tangent is undefined");
    }
    wave(x, f64::sin)?.over(&cosine)
}

fn round(x: &Number, rest: &[Number]) -> Computed {
    let places = if rest.is_empty() { Some(0) } else { second(rest)?.to_whole()?.to_i32() };
    let places = places.filter(|places| places.unsigned_abs() <= MAX_ROUNDING_PLACES);
    let places = places.ok_or("too many places to round to (the limit is 1000)")?;
    x.rounded_by(|value| decimal::round_to(value, places))
}

fn gcd(left: &Number, right: &Number) -> Computed {
    let (mut divisor, mut remainder) = (left.to_whole()?, right.to_whole()?);
    while !remainder.is_zero() {
        let next = &divisor % &remainder;
        divisor = std::mem::replace(&mut remainder, next);
    }
    Ok(Number::integer(divisor.abs()))
}

fn lcm(left: &Number, right: &Number) -> Computed {
    let product = Number::integer((left.to_whole()? * right.to_whole()?).abs());
    if product.is_zero() { Ok(product) } else { product.over(&gcd(left, right)?) }
}

fn smaller(left: &Number, right: &Number) -> Computed {
    Ok(if left.minus(right)?.is_negative() { left.clone() } else { right.clone() })
}

fn larger(left: &Number, right: &Number) -> Computed {
    Ok(if left.minus(right)?.is_negative() { right.clone() } else { left.clone() })
}
