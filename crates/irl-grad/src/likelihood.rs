//! The likelihood of one expert whose reward is linear in features: a [`Planner`], seen through
//! [`Parameters`].

use mdp_core::{Demonstrations, Method, Work};

use crate::{
    Accuracy, Direction, Effort, Environment, Error, Expert, Information, LogLikelihood,
    Parameters, Planner, Primitives,
};

/// The log-likelihood of `demonstrations`, computed once.
pub fn log_likelihood(
    environment: Environment,
    expert: &Expert,
    parameters: &Parameters,
    demonstrations: &Demonstrations,
) -> Result<LogLikelihood, Error> {
    Likelihood::new(environment, expert, demonstrations)?.value(parameters)
}

/// The likelihood as a function of the parameters. Each call starts from the solutions of the last.
#[derive(Clone, Debug)]
pub struct Likelihood<'a> {
    /// How exactly to compute.
    pub accuracy: Accuracy,
    /// With [`Method::ValueIteration`], both `Q` and its gradient are iterated to their fixed points.
    pub method: Method,
    /// Whether gradients include the believed dynamics. Leaving them out saves a pass.
    pub dynamics_gradient: bool,
    planner: Planner<'a>,
    demonstrations: &'a Demonstrations,
}

impl<'a> Likelihood<'a> {
    /// Checks that the demonstrations fit the model.
    pub fn new(
        environment: Environment<'a>,
        expert: &Expert,
        demonstrations: &'a Demonstrations,
    ) -> Result<Self, Error> {
        Ok(Self {
            accuracy: Accuracy::default(),
            method: Method::Tuned,
            dynamics_gradient: true,
            planner: Planner::new(environment, expert, demonstrations)?,
            demonstrations,
        })
    }

    /// The problem.
    pub fn environment(&self) -> Environment<'a> {
        self.planner.environment()
    }

    /// The work of all calls so far.
    pub fn work(&self) -> Work {
        self.planner.work()
    }

    /// The log-likelihood.
    pub fn value(&mut self, parameters: &Parameters) -> Result<LogLikelihood, Error> {
        let at = self.prepare(parameters)?;
        self.planner.log_likelihood(&at, self.demonstrations.step_counts())
    }

    /// The log-likelihood and its gradient, by the adjoint method: one more solve for each goal.
    pub fn gradient(
        &mut self,
        parameters: &Parameters,
    ) -> Result<(LogLikelihood, Direction), Error> {
        let at = self.prepare(parameters)?;
        let (value, slopes) = self.planner.pull_back(&at, self.demonstrations.step_counts())?;
        Ok((value, Direction::of_slopes(self.environment(), parameters, slopes)))
    }

    /// A random vector whose covariance is the Fisher matrix of the choices, had their actions been
    /// recorded. It costs one gradient, and so reaches that matrix where it is too large to form.
    pub fn fisher_sample(
        &mut self,
        parameters: &Parameters,
        seed: u64,
    ) -> Result<Direction, Error> {
        let at = self.prepare(parameters)?;
        let slopes = self.planner.score_sample(&at, self.demonstrations.step_counts(), seed)?;
        Ok(Direction::of_slopes(self.environment(), parameters, slopes))
    }

    /// The Fisher matrices along `directions` and, with `keep_scores`, each step's own slopes.
    pub fn information(
        &mut self,
        parameters: &Parameters,
        directions: &[Direction],
        keep_scores: bool,
    ) -> Result<Information, Error> {
        let (at, environment) = (self.prepare(parameters)?, self.environment());
        let tangent = |index: usize| directions[index].tangent(environment, parameters);
        self.planner.push_forward(
            &at,
            self.demonstrations.step_counts(),
            directions.len(),
            &tangent,
            keep_scores,
        )
    }

    fn prepare(&mut self, parameters: &Parameters) -> Result<Primitives, Error> {
        let Self { accuracy, method, dynamics_gradient, .. } = *self;
        self.planner.effort =
            Effort { accuracy, method, dynamics_gradient, discount_gradient: false };
        Ok(parameters.primitives(self.environment())?)
    }
}
