//! From numbers to places along an axis, and round numbers to label it with.

use crate::number::{fixed, significant};

/// One axis of a [`Chart`](super::Chart).
#[derive(Clone, Debug, Default)]
pub struct Axis {
    /// What is measured, with its unit.
    pub label: String,
    /// Whether equal ratios take equal room. Values that are not positive are then left out.
    pub logarithmic: bool,
    /// The values to label. If there are none, round numbers are chosen.
    pub ticks: Vec<f64>,
}

impl Axis {
    /// An axis on which equal differences take equal room.
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// An axis on which equal ratios take equal room.
    pub fn logarithmic(label: &str) -> Self {
        Self { logarithmic: true, ..Self::linear(label) }
    }

    /// The same axis, labelled at these values and long enough for all of them.
    pub fn with_ticks(self, ticks: impl IntoIterator<Item = f64>) -> Self {
        Self { ticks: ticks.into_iter().collect(), ..self }
    }
}

/// A stretch of the number line that is never empty. Its ends are logarithms if it is logarithmic.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    low: f64,
    high: f64,
    logarithmic: bool,
}

impl Span {
    /// The shortest span that holds all of `values` that can be drawn.
    pub fn of(values: impl IntoIterator<Item = f64>, logarithmic: bool) -> Self {
        let unit = Self { low: 0.0, high: 1.0, logarithmic };
        let places = values.into_iter().map(|value| unit.share(value)).filter(|at| at.is_finite());
        let (low, high) =
            places.fold((f64::MAX, f64::MIN), |(low, high), at| (low.min(at), high.max(at)));
        if low > high {
            return unit;
        }
        // Differences of mere rounding must not fill a picture.
        let magnitude = low.abs().max(high.abs());
        let slack = if high - low > 1e-9 * magnitude { 0.0 } else { (0.1 * magnitude).max(0.5) };
        Self { low: low - slack, high: high + slack, logarithmic }
    }

    /// The same span with a margin at both ends.
    pub fn padded(self) -> Self {
        let margin = 0.04 * (self.high - self.low);
        Self { low: self.low - margin, high: self.high + margin, ..self }
    }

    /// The same span, cut at its low end to at most `length`.
    pub fn at_most(self, length: f64) -> Self {
        Self { low: self.low.max(self.high - length), ..self }
    }

    /// Where a value lies, from 0 at the low end to 1 at the high end.
    pub fn share(self, value: f64) -> f64 {
        let place = if self.logarithmic { value.log10() } else { value };
        (place - self.low) / (self.high - self.low)
    }

    /// Round values within the span, `most` or fewer, with their labels.
    pub fn ticks(self, most: usize) -> Vec<(f64, String)> {
        let length = self.high - self.low;
        if !self.logarithmic {
            return round_numbers(self.low, self.high, most);
        }
        if length < 1.0 {
            return round_numbers(10_f64.powf(self.low), 10_f64.powf(self.high), most);
        }
        let per_decade = (most - 1) as f64 / length;
        let leading: &[f64] = match per_decade {
            3.0.. => &[1.0, 2.0, 5.0],
            2.0.. => &[1.0, 3.0],
            _ => &[1.0],
        };
        let stride = per_decade.recip().ceil() as i32;
        (self.low.floor() as i32..=self.high.ceil() as i32)
            .filter(|decade| decade % stride == 0)
            .flat_map(|decade| leading.iter().map(move |digit| digit * 10_f64.powi(decade)))
            .filter(|&value| (-1e-9..=1.0 + 1e-9).contains(&self.share(value)))
            .map(labelled)
            .collect()
    }
}

/// A value with its shortest label.
pub fn labelled(value: f64) -> (f64, String) {
    let label = significant(value, 4);
    let (digits, power) = label.split_at(label.find('e').unwrap_or(label.len()));
    let digits = if digits.contains('.') { digits.trim_end_matches('0') } else { digits };
    (value, format!("{}{power}", digits.trim_end_matches('.')))
}

fn round_numbers(low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
    let least = (high - low) / most as f64;
    let decade = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|digit| digit * decade);
    let step = steps.into_iter().find(|&step| step > least).unwrap_or(10.0 * decade);
    let decimals = (-(step * 1.001).log10().floor()).max(0.0) as usize;
    let values = (0..most).map(|index| ((low / step - 1e-9).ceil() + index as f64) * step);
    let label = |value| match step {
        1e-6..1e7 => (value, fixed(value, decimals)),
        _ => labelled(value),
    };
    values.take_while(|&value| value <= high + 1e-9 * step).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], logarithmic: bool) -> String {
        let ticks = Span::of(values.iter().copied(), logarithmic).ticks(7);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_few() {
        assert_eq!(labels(&[0.0, 1.0], false), "0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(
            labels(&[-3304.2, -3301.0], false),
            "−3,304.0 −3,303.5 −3,303.0 −3,302.5 −3,302.0 −3,301.5 −3,301.0"
        );
        assert_eq!(labels(&[0.002, 0.2], true), "0.002 0.005 0.01 0.02 0.05 0.1 0.2");
        assert_eq!(labels(&[1e-9, 10.0], true), "1e−8 1e−6 0.0001 0.01 1");
    }

    #[test]
    fn a_span_of_nothing_or_of_one_value_still_has_a_length() {
        assert_eq!(Span::of([f64::NAN, f64::NEG_INFINITY], false).share(0.5), 0.5);
        assert_eq!(Span::of([3.0, 3.0], false).share(3.0), 0.5);
    }
}
