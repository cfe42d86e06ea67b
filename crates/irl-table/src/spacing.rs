//! How long a period is, and so which differences between steps are gaps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, day_of_month};

/// Differences this close are equal, as calendar months are, or frames with rounded times.
const EQUAL: f64 = 1.15;
/// From here on, a difference rounds to more than one period.
const LONGER: f64 = 1.5;
const MONTH: f64 = 365.2425 / 12.0 * DAY;
/// Periods that are as long as some month, but may not follow the calendar.
const FIXED: [f64; 2] = [28.0 * DAY, 30.0 * DAY];

/// What a difference between steps means when it is larger than the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gaps {
    /// Nothing: the step only orders the rows.
    Ignore,
    /// Periods are missing, however many such differences there are.
    Missing,
}

/// The differences between each step and the one before it in its episode, as a histogram.
#[derive(Clone, Debug, Default)]
pub struct Differences {
    bins: BTreeMap<u64, Bin>,
    /// The bin of the last difference, which is nearly always that of the next.
    open: (u64, Bin),
}

#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    count: f64,
    sum: f64,
}

impl Bin {
    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn total(bins: impl Iterator<Item = Self>) -> Self {
        bins.fold(Self::default(), |a, b| Self { count: a.count + b.count, sum: a.sum + b.sum })
    }
}

impl Differences {
    /// Counts a difference, if it is positive.
    #[inline(always)]
    pub fn add(&mut self, difference: f64) {
        if difference > 0.0 {
            // The exponent and six bits more: bins at most 1.6% wide.
            let key = difference.to_bits() >> 46;
            if key != self.open.0 {
                self.reopen(key);
            }
            self.open.1.count += 1.0;
            self.open.1.sum += difference;
        }
    }

    fn reopen(&mut self, key: u64) {
        self.bins.insert(self.open.0, self.open.1);
        self.open = (key, self.bins.get(&key).copied().unwrap_or_default());
    }

    fn ascending(&self) -> Vec<Bin> {
        let mut bins = self.bins.clone();
        bins.insert(self.open.0, self.open.1);
        bins.into_values().filter(|bin| bin.count > 0.0).collect()
    }

    /// Whether no difference was counted.
    pub fn is_empty(&self) -> bool {
        self.open.1.count == 0.0
    }

    /// Whether the smallest difference is 1, and none is more common.
    pub fn are_often_one(&self) -> bool {
        let bins = self.ascending();
        bins.first().is_some_and(|least| {
            least.mean() == 1.0 && bins.iter().all(|bin| bin.count <= least.count)
        })
    }

    /// The spacing. Unless `gaps` says otherwise, there are gaps only where at least half of the
    /// differences equal the smallest. The steps `are_dates` if they came from [`read_date`].
    ///
    /// [`read_date`]: crate::read_date
    pub fn spacing(&self, gaps: Option<Gaps>, are_dates: bool) -> Spacing {
        let bins = self.ascending();
        let Some(smallest) = bins.first().map(|bin| bin.mean()) else {
            return Spacing { period: 1.0, is_regular: gaps != Some(Gaps::Ignore) };
        };
        let within = |low: f64, high: f64| {
            bins.iter().copied().filter(move |bin| (low..high).contains(&bin.mean()))
        };
        let half = Bin::total(bins.iter().copied()).count / 2.0;
        let mut below = 0.0;
        let median = bins.iter().find(|bin| {
            below += bin.count;
            below >= half
        });
        // A clock's jitter makes the smallest difference a little less than the usual one.
        let usual = median.map(|bin| bin.mean()).filter(|&median| {
            median < LONGER * smallest
                && Bin::total(within(median / EQUAL, median * EQUAL)).count >= half
        });
        let single = within(0.0, LONGER * usual.unwrap_or(smallest));
        let mut period = Bin::total(single.clone()).mean();
        let months = (period / MONTH).round();
        let is_fixed = single.count() == 1 && FIXED.contains(&period);
        if are_dates && !is_fixed && (period - months * MONTH).abs() < 3.0 * DAY * months.min(1.0) {
            period = months * MONTH;
        }
        Spacing { period, is_regular: gaps.map_or(usual.is_some(), |gaps| gaps == Gaps::Missing) }
    }

    /// How many of the differences are gaps.
    pub fn gaps(&self, spacing: Spacing) -> usize {
        let gaps = self.ascending().into_iter().filter(|bin| spacing.is_gap(bin.mean()));
        Bin::total(gaps).count as usize
    }
}

/// How far apart the steps of an episode are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spacing {
    /// The length of one period.
    pub period: f64,
    /// Whether a longer difference is a gap. If not, the steps only give an order.
    pub is_regular: bool,
}

impl Spacing {
    /// The spacing in calendar months, if the `dates` show that 28 or 30 days were one such.
    pub fn on_calendar(self, dates: impl Iterator<Item = f64> + Clone) -> Self {
        let share_a_day = |shift: f64| {
            let mut days = dates.clone().map(|date| day_of_month(date + shift));
            days.next().is_some_and(|first| days.all(|day| day == first))
        };
        // The ends of months are each followed by a first.
        let is_month = FIXED.contains(&self.period) && (share_a_day(0.0) || share_a_day(DAY));
        if is_month { Self { period: MONTH, ..self } } else { self }
    }

    /// Whether some period is missing between two steps this far apart.
    #[inline(always)]
    pub fn is_gap(self, difference: f64) -> bool {
        self.is_regular && difference >= LONGER * self.period
    }

    /// The number of periods from one step to the next that was seen.
    #[inline(always)]
    pub fn periods(self, difference: f64) -> u32 {
        if self.is_gap(difference) { (difference / self.period).round() as u32 } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn periods(differences: &[f64], gaps: Option<Gaps>, are_dates: bool) -> Vec<u32> {
        let mut seen = Differences::default();
        differences.iter().for_each(|&difference| seen.add(difference));
        let spacing = seen.spacing(gaps, are_dates);
        differences.iter().map(|&difference| spacing.periods(difference)).collect()
    }

    #[test]
    fn gaps_need_a_usual_difference_that_is_the_smallest() {
        assert_eq!(periods(&[5.0, 15.0, 5.0], None, false), [1, 3, 1]);
        assert_eq!(periods(&[0.033, 0.034, 0.067, 0.029, 0.033], None, false), [1, 1, 2, 1, 1]);
        assert_eq!(periods(&[1.0, 2.0, 2.0, 7.0], None, false), [1; 4]);
        assert_eq!(periods(&[1.0, 2.0, 2.0, 7.0], Some(Gaps::Missing), false), [1, 2, 2, 7]);
        assert_eq!(periods(&[5.0, 15.0, 5.0], Some(Gaps::Ignore), false), [1; 3]);
    }

    #[test]
    fn calendar_months_are_equal() {
        let days = |days: &[f64]| days.iter().map(|days| days * DAY).collect::<Vec<_>>();
        assert_eq!(periods(&days(&[31.0, 28.0, 31.0, 3653.0]), None, true), [1, 1, 1, 120]);
        assert_eq!(periods(&days(&[28.0, 28.0, 364.0]), None, true), [1, 1, 13]);
        assert_eq!(periods(&days(&[1.0, 1.0, 3.0]), None, true), [1, 1, 3]);
    }
}
