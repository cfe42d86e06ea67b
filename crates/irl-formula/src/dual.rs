//! The operators, on numbers that carry their slope along one direction.
//!
//! ```text
//! f(a, b) has the slope  df/da * slope(a) + df/db * slope(b)
//! ```

use std::{num::ParseFloatError, str::FromStr};

use exmex::{BinOp, MakeOperators, Operator};

#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    pub value: f64,
    pub slope: f64,
}

impl Dual {
    pub const NAN: Self = Self { value: f64::NAN, slope: f64::NAN };
}

impl FromStr for Dual {
    type Err = ParseFloatError;

    fn from_str(text: &str) -> Result<Self, ParseFloatError> {
        Ok(Self { value: text.parse()?, slope: 0.0 })
    }
}

/// An operand that does not move adds nothing, even where its partial derivative is not finite.
fn chain<const N: usize>(value: f64, parts: [(f64, Dual); N]) -> Dual {
    let moving = parts.into_iter().filter(|(_, operand)| operand.slope != 0.0);
    Dual { value, slope: moving.fold(0.0, |sum, (partial, operand)| sum + partial * operand.slope) }
}

/// `chosen`, unless either operand has no value.
fn unless_nan(a: Dual, b: Dual, chosen: Dual) -> Dual {
    if a.value.is_nan() || b.value.is_nan() { Dual::NAN } else { chosen }
}

fn compare(a: Dual, b: Dual, holds: fn(&f64, &f64) -> bool) -> Dual {
    unless_nan(a, b, Dual { value: holds(&a.value, &b.value).into(), slope: 0.0 })
}

fn power(a: Dual, b: Dual) -> Dual {
    let value = a.value.powf(b.value);
    let by_exponent = if value == 0.0 { 0.0 } else { value * a.value.ln() };
    unless_nan(a, b, chain(value, [(b.value * a.value.powf(b.value - 1.0), a), (by_exponent, b)]))
}

/// Each has the one symbol that [`Spelling`](crate::spelling::Spelling) gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Operators;

impl MakeOperators<Dual> for Operators {
    fn make<'a>() -> Vec<Operator<'a, Dual>> {
        let binary = |symbol, prio, apply| {
            Operator::make_bin(symbol, BinOp { apply, prio, is_commutative: false })
        };
        vec![
            binary("^", 5, power),
            binary("~", 4, |_, b| chain(-b.value, [(-1.0, b)])),
            binary("*", 3, |a, b| chain(a.value * b.value, [(b.value, a), (a.value, b)])),
            binary("/", 3, |a, b| {
                let ratio = a.value / b.value;
                chain(ratio, [(b.value.recip(), a), (-ratio / b.value, b)])
            }),
            binary("+", 2, |a, b| chain(a.value + b.value, [(1.0, a), (1.0, b)])),
            binary("-", 2, |a, b| chain(a.value - b.value, [(1.0, a), (-1.0, b)])),
            binary("<", 1, |a, b| compare(a, b, f64::lt)),
            binary("[", 1, |a, b| compare(a, b, f64::le)),
            binary(">", 1, |a, b| compare(a, b, f64::gt)),
            binary("]", 1, |a, b| compare(a, b, f64::ge)),
            binary("=", 1, |a, b| compare(a, b, f64::eq)),
            binary("!", 1, |a, b| compare(a, b, f64::ne)),
            binary("&", 0, |a, b| unless_nan(a, b, if b.value < a.value { b } else { a })),
            binary("|", 0, |a, b| unless_nan(a, b, if b.value > a.value { b } else { a })),
            Operator::make_unary("neg", |a| chain(-a.value, [(-1.0, a)])),
            Operator::make_unary("abs", |a| chain(a.value.abs(), [(a.value.signum(), a)])),
            Operator::make_unary("log", |a| chain(a.value.ln(), [(a.value.recip(), a)])),
            Operator::make_unary("exp", |a| chain(a.value.exp(), [(a.value.exp(), a)])),
            Operator::make_unary("sqrt", |a| chain(a.value.sqrt(), [(0.5 / a.value.sqrt(), a)])),
        ]
    }
}
