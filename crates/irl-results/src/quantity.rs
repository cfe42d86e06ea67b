//! Functions of a model's estimates, and tests of them.
//!
//! ```text
//! variance of f = (df)' C (df)        or, with draws, that of f at each draw
//! W = r' (dr' C dr)^-1 r              for q restrictions r = 0; chi-squared with q degrees of freedom
//! ```
//!
//! Where `C` comes from the scatter of `G` episodes, `W (G - q) / (q (G - 1))` is F with `q` and `G - q`.

use irl_dense::{Cholesky, Matrix, dot};
use irl_formula::Formula;
use irl_options::Equations;
use irl_table::{Error, Labels, message, option, quoted};
use rustc_hash::FxHashMap;
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};

use crate::{Estimate, Interval, Model, Spread};

/// A formula whose names are those of a model's numbers.
#[derive(Clone, Debug)]
pub struct Quantity {
    formula: Formula,
    /// The estimate of each name, and its place in the spread.
    inputs: Vec<(Estimate, Option<usize>)>,
}

/// The outcome of a test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// Wald's statistic, or twice the gain in log-likelihood.
    pub statistic: f64,
    /// The number of restrictions.
    pub degrees_of_freedom: usize,
    /// The chance of so large a statistic, if the restrictions hold.
    pub p_value: f64,
}

/// Reads a formula, or says what is wrong with it.
pub fn formula(text: &str) -> Result<Formula, Error> {
    text.parse().map_err(|why| Error::input(format!("{} is not a formula: {why}", quoted(text))))
}

impl Test {
    /// A statistic that is chi-squared or, if it rests on the scatter of some episodes, Hotelling's.
    pub(crate) fn new(
        statistic: f64,
        degrees_of_freedom: usize,
        episodes: Option<usize>,
    ) -> Option<Self> {
        (statistic >= 0.0).then_some(())?;
        let q = degrees_of_freedom as f64;
        let p_value = match episodes.map(|count| count as f64) {
            _ if statistic == f64::INFINITY => 0.0,
            Some(g) => {
                FisherSnedecor::new(q, g - q).ok()?.sf(statistic * (g - q) / (q * (g - 1.0)))
            }
            None => ChiSquared::new(q).ok()?.sf(statistic),
        };
        Some(Self { statistic, degrees_of_freedom, p_value })
    }
}

impl Quantity {
    /// Binds a formula to a model's numbers, by [their names](Model::name_of).
    pub fn new(text: &str, model: Option<&Model>) -> Result<Self, Error> {
        let formula = formula(text)?;
        let Some(first) = formula.names().first() else {
            return Ok(Self { formula, inputs: Vec::new() });
        };
        let Some(model) = model else {
            return Err(Error::input(format!(
                "{} has no value without a model; give a number",
                quoted(first)
            )));
        };
        let mut found: FxHashMap<&str, _> =
            formula.names().iter().map(|name| (&**name, None)).collect();
        let mut lacking = found.len();
        for (parameter, estimate) in model.estimates() {
            if let Some(slot @ None) = found.get_mut(&*model.name_of(&parameter)) {
                let listed = model.spread.as_ref().map_or(&[][..], |spread| spread.parameters());
                *slot = Some((estimate, listed.iter().position(|other| *other == parameter)));
                lacking -= 1;
            }
            if lacking == 0 {
                break;
            }
        }
        let input = |name: &String| {
            found[&**name].ok_or_else(|| {
                let names: Vec<String> =
                    model.scalars().iter().map(|(one, _)| model.name_of(one)).collect();
                Error::input(names.iter().collect::<Labels>().unknown("parameter", name))
            })
        };
        let inputs = formula.names().iter().map(input).collect::<Result<_, _>>()?;
        Ok(Self { formula, inputs })
    }

    /// Its value at the estimates.
    pub fn value(&self) -> f64 {
        self.at(&[])
    }

    /// Its value at a draw of the spread's parameters.
    pub fn at(&self, draw: &[f64]) -> f64 {
        self.formula.value(&self.values(draw))
    }

    /// Its slope in each of the spread's `count` parameters.
    pub fn slopes(&self, count: usize) -> Vec<f64> {
        let mut slopes = vec![0.0; count];
        for ((_, place), slope) in self.inputs.iter().zip(self.formula.slopes(&self.values(&[]))) {
            place.inspect(|&place| slopes[place] = slope);
        }
        slopes
    }

    fn values(&self, draw: &[f64]) -> Vec<f64> {
        let value = |(estimate, place): &(Estimate, Option<usize>)| {
            *place.and_then(|at| draw.get(at)).unwrap_or(&estimate.value)
        };
        self.inputs.iter().map(value).collect()
    }

    /// Its slopes, unless the spread cannot say how far it may be off.
    fn determined_slopes(&self, spread: &Spread) -> Option<Vec<f64>> {
        self.inputs
            .iter()
            .all(|(estimate, place)| estimate.held || place.is_some())
            .then_some(())?;
        let open = self.inputs.iter().filter(|(estimate, _)| estimate.interval.is_none());
        let open: Vec<usize> = open.filter_map(|(_, place)| *place).collect();
        let slopes = self.slopes(spread.parameters().len());
        spread.std_error(&slopes, &open).map(|_| slopes)
    }
}

impl Model {
    /// A function of the estimates, such as `time / toll`. It has no interval if the model has no
    /// spread, or if the data do not determine it.
    pub fn derive(&self, formula: &str) -> Result<Estimate, Error> {
        let quantity = Quantity::new(formula, Some(self))?;
        let value = finite(quantity.value(), formula)?;
        if quantity.inputs.iter().all(|(estimate, _)| estimate.held) {
            return Ok(Estimate::held(value));
        }
        let interval = self.spread.as_ref().and_then(|spread| {
            let slopes = quantity.determined_slopes(spread)?;
            if spread.draws().len() > 0 {
                return spread.interval_of(
                    value,
                    &Vec::from_iter(spread.draws().map(|draw| quantity.at(draw))),
                );
            }
            Some(Interval::around(value, spread.std_error(&slopes, &[])?, spread.critical_value()))
        });
        Ok(Estimate { value, held: false, interval })
    }

    /// Wald's test that some equations all hold, such as `fee = 2 * wear`.
    pub fn test(&self, equations: &Equations) -> Result<Test, Error> {
        let spread = self.spread.as_ref().ok_or_else(no_spread)?;
        let (mut gaps, mut slopes) = (Vec::new(), Vec::new());
        for (left, right) in &equations.0 {
            // A fault is reported in the side as it was typed.
            formula(left).and(formula(right))?;
            let quantity = Quantity::new(&format!("({left}) - ({right})"), Some(self))?;
            let shown = format!("{left} = {right}");
            gaps.push(finite(quantity.value(), &shown)?);
            let open = || {
                Error::input(format!(
                    "the data do not determine {}, so it has no Wald test",
                    quoted(&shown)
                ))
            };
            slopes.push(quantity.determined_slopes(spread).ok_or_else(open)?);
        }
        let statistic = wald(&gaps, &spread.carry(&slopes));
        statistic.and_then(|statistic| Test::new(statistic, gaps.len(), spread.episodes())).ok_or_else(|| {
            Error::input("each equation must restrict some estimate, and none may follow from the others")
        })
    }

    /// The two-sided p-value of Wald's test that one of its estimates is zero. A posterior has none.
    pub fn p_value(&self, estimate: Estimate) -> Option<f64> {
        let spread = self.spread.as_ref().filter(|spread| !spread.is_posterior())?;
        let std_error = Some(estimate.interval?.std_error).filter(|error| error.is_finite())?;
        Some(Test::new((estimate.value / std_error).powi(2), 1, spread.episodes())?.p_value)
    }
}

/// The refusal of a model that cannot say how sure it is.
pub fn no_spread() -> Error {
    Error::input(message![
        "the model has no covariance or draws; fit it again by serd, serd-sp or mdce, with ",
        option("errors"),
        " other than none"
    ])
}

fn finite(value: f64, formula: &str) -> Result<f64, Error> {
    let refusal =
        || Error::input(format!("{} has no finite value at the estimates", quoted(formula)));
    value.is_finite().then_some(value).ok_or_else(refusal)
}

fn wald(gaps: &[f64], covariance: &Matrix) -> Option<f64> {
    /// The share of its variance that a restriction must have to itself.
    const LEAST_OWN: f64 = 1e-10;
    let factor = Cholesky::new(covariance.as_ref())?;
    let is_own = |i: usize| factor.lower()[(i, i)].powi(2) > LEAST_OWN * covariance[(i, i)];
    (0..gaps.len()).all(is_own).then(|| dot(gaps, &factor.solve(gaps)))
}
