#![doc = include_str!("../README.md")]

mod dual;
mod spelling;

use std::str::FromStr;

use dual::{Dual, Operators};
use exmex::{Express, FlatEx};
use spelling::{Operand, Spelling};

/// The most bytes in a formula.
pub const MOST_BYTES: usize = 10_000;
/// The most brackets that may be open at once.
pub const MOST_DEPTH: usize = 64;

/// Why some text is not a formula, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A function of some named numbers.
#[derive(Clone, Debug)]
pub struct Formula {
    expression: FlatEx<Dual, Operators>,
    operands: Vec<Operand>,
    names: Vec<String>,
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Spelling { text, operands, names, .. } = Spelling::of(text).map_err(Error)?;
        let expression = FlatEx::parse(&text).map_err(|error| Error(error.to_string()))?;
        Ok(Self { expression, operands, names })
    }
}

impl Formula {
    /// The distinct names, in order of appearance.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The value, given one for each of the [names](Self::names). A missing one is NaN.
    pub fn value(&self, values: &[f64]) -> f64 {
        self.along(values, None).value
    }

    /// The slope in each of the [names](Self::names).
    pub fn slopes(&self, values: &[f64]) -> Vec<f64> {
        (0..self.names.len()).map(|name| self.along(values, Some(name)).slope).collect()
    }

    fn along(&self, values: &[f64], moved: Option<usize>) -> Dual {
        let dual = |operand: &Operand| match *operand {
            Operand::Number(value) => Dual { value, slope: 0.0 },
            Operand::Name(name) => Dual {
                value: values.get(name).copied().unwrap_or(f64::NAN),
                slope: f64::from(moved == Some(name)),
            },
        };
        let operands: Vec<Dual> = self.operands.iter().map(dual).collect();
        self.expression.eval(&operands).unwrap_or(Dual::NAN)
    }
}
