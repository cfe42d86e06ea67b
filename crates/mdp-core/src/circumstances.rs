//! What is known of episodes besides their steps.

/// Periods of an episode that passed unseen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// The episode.
    pub episode: u32,
    /// The steps of it that came before.
    pub after: u32,
    /// How many periods.
    pub periods: u32,
}

/// Gaps and covariates, which matter only where the type of an episode's expert is hidden.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Circumstances {
    /// In ascending order.
    pub gaps: Vec<Gap>,
    /// Each covariate's name, and its value in each episode: NaN where it has none.
    pub covariates: Vec<(String, Vec<f64>)>,
}

impl Circumstances {
    /// The gaps of one episode.
    pub fn gaps_of(&self, episode: usize) -> &[Gap] {
        let before = |episode| self.gaps.partition_point(|gap| (gap.episode as usize) < episode);
        &self.gaps[before(episode)..before(episode + 1)]
    }

    /// The values of the covariate with this name.
    pub fn covariate(&self, name: &str) -> Option<&[f64]> {
        self.covariates.iter().find(|(own, _)| own == name).map(|(_, values)| &values[..])
    }

    /// Those of the given episodes, numbered afresh.
    pub fn select(&self, chosen: &[usize]) -> Self {
        let gaps = chosen.iter().zip(0..).flat_map(|(&old, episode)| {
            self.gaps_of(old).iter().map(move |&gap| Gap { episode, ..gap })
        });
        let pick = |(name, values): &(String, Vec<f64>)| {
            let value = |&episode: &usize| values.get(episode).copied().unwrap_or(f64::NAN);
            (name.clone(), chosen.iter().map(value).collect())
        };
        Self { gaps: gaps.collect(), covariates: self.covariates.iter().map(pick).collect() }
    }
}
