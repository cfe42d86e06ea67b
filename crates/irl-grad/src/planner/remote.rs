//! A planner whose goals and contexts are solved by workers.
//!
//! Each worker is sent its run of the steps once. One that turns out not to have them, because it
//! replaces a worker that was lost, is sent them again.

use std::{
    fmt::Debug,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use irl_dense::{Matrix, add_multiple};
use mdp_core::Demonstrations;

use super::{
    Effort, Information, LogLikelihood,
    messages::{Answer, Introduction, Outcome, Question, Reply, Request},
};
use crate::{Error, Expert, Primitives};

/// A way to reach some workers, each of which holds the same environment.
pub trait Workers: Debug + Send + Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// Hands each request to the worker with that number, and returns their replies in order.
    fn ask(&self, requests: Vec<(usize, Request)>) -> Result<Vec<Reply>, Error>;
}

/// Workers, and the numbers of the planners that use them.
#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    workers: Arc<dyn Workers>,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Debug)]
struct Ledger {
    issued: u64,
    /// For each worker, the planners whose end it has not yet heard of.
    ended: Vec<Vec<u64>>,
}

/// Where the work is done has no bearing on the result.
impl PartialEq for Cluster {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Cluster {
    pub fn new(workers: Arc<dyn Workers>) -> Self {
        let ledger = Ledger { issued: 0, ended: vec![Vec::new(); workers.count()] };
        Self { workers, ledger: Arc::new(Mutex::new(ledger)) }
    }

    fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        change(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Debug)]
pub(super) struct Remote<'a> {
    cluster: Cluster,
    number: u64,
    demonstrations: &'a Demonstrations,
    shares: Vec<Range<usize>>,
    /// The weights that the workers hold. Empty until they have been introduced.
    sent: Vec<f64>,
}

impl<'a> Remote<'a> {
    pub fn new(cluster: &Cluster, demonstrations: &'a Demonstrations) -> Self {
        let number = cluster.with_ledger(|ledger| {
            ledger.issued += 1;
            ledger.issued
        });
        let shares = demonstrations.divide(cluster.workers.count());
        Self { cluster: cluster.clone(), number, demonstrations, shares, sent: Vec::new() }
    }

    /// The sum of the workers' answers, taken in their order.
    pub fn ask(
        &mut self,
        (expert, effort): (&Expert, Effort),
        at: &Primitives,
        weights: &[f64],
        question: Question,
    ) -> Result<Answer, Error> {
        let sent = std::mem::take(&mut self.sent);
        let request = |worker: usize, is_new: bool| {
            let run = self.shares[worker].clone();
            let introduce = || Introduction::new(self.demonstrations.share(run.clone()), expert);
            let request = Request {
                planner: self.number,
                ended: self.cluster.with_ledger(|ledger| std::mem::take(&mut ledger.ended[worker])),
                introduction: is_new.then(introduce),
                weights: (is_new || sent != weights).then(|| weights[run.clone()].into()),
                effort,
                at: at.clone(),
                question: question.clone(),
            };
            (worker, request)
        };
        let (workers, all) = (&self.cluster.workers, 0..self.shares.len());
        let mut replies =
            workers.ask(all.clone().map(|at| request(at, sent.is_empty())).collect())?;
        let lost: Vec<usize> =
            all.filter(|&at| matches!(replies[at].0, Outcome::Unknown)).collect();
        if !lost.is_empty() {
            let again = workers.ask(lost.iter().map(|&at| request(at, true)).collect())?;
            lost.into_iter().zip(again).for_each(|(at, reply)| replies[at] = reply);
        }
        self.sent = weights.into();
        let mut sum = Answer::default();
        for Reply(outcome) in replies {
            sum.add(outcome.into_answer()?);
        }
        Ok(sum)
    }
}

/// A copy has warm starts of its own.
impl Clone for Remote<'_> {
    fn clone(&self) -> Self {
        Self::new(&self.cluster, self.demonstrations)
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        let used = self.shares.len();
        self.cluster.with_ledger(|ledger| {
            ledger.ended[..used].iter_mut().for_each(|ended| ended.push(self.number))
        });
    }
}

impl Answer {
    fn add(&mut self, later: Self) {
        let add = |sum: &mut Vec<f64>, term: &[f64]| {
            sum.resize(term.len(), 0.0);
            add_multiple(sum, 1.0, term);
        };
        add(&mut self.slopes, &later.slopes);
        for part in 0..2 {
            self.log_likelihood[part] += later.log_likelihood[part];
            add(&mut self.fisher[part], &later.fisher[part]);
            self.by_step[part].extend(&later.by_step[part]);
        }
        self.gradient.add(later.gradient);
        self.work += later.work;
    }

    pub fn value(&self) -> LogLikelihood {
        let [choices, transitions] = self.log_likelihood;
        LogLikelihood { choices, transitions }
    }

    pub fn log_probabilities(self) -> Vec<LogLikelihood> {
        let [choices, transitions] = self.by_step;
        let log = |(choices, transitions)| LogLikelihood { choices, transitions };
        choices.into_iter().zip(transitions).map(log).collect()
    }

    pub fn information(self) -> Information {
        let log_likelihood = self.value();
        let Self { slopes, fisher, by_step: [choice_scores, transition_scores], .. } = self;
        let count = slopes.len();
        let [choices, transitions] = fisher
            .map(|cells| Matrix::from_fn(count, count, |row, column| cells[column * count + row]));
        Information {
            log_likelihood,
            choices,
            transitions,
            slopes,
            choice_scores,
            transition_scores,
        }
    }
}
