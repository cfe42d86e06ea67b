//! From the values of the blocks to an expert's primitives, and back.

use std::{fmt::Debug, sync::Arc};

use irl_grad::Primitives;
use irl_infer::{Block, Values};

/// A block of parameters, and what it does to the expert. Put your own in
/// [`Settings::parts`](crate::Settings::parts), and it is fitted with the rest.
pub trait Part: Debug + Send + Sync {
    /// Its name, start, transform and prior.
    fn block(&self) -> Block;

    /// Puts its values into the primitives. Rewards are added to those of the other parts.
    fn apply(&self, values: &[f64], primitives: &mut Primitives);

    /// How the primitives move when the values move by `change`.
    fn push_forward(&self, values: &[f64], change: &[f64]) -> Primitives;

    /// A gradient by primitive, as one by value. The default takes a pass for each value.
    fn pull_back(&self, values: &[f64], slopes: &Primitives) -> Vec<f64> {
        let slope = |index| {
            let change: Vec<f64> = (0..values.len()).map(|at| f64::from(at == index)).collect();
            self.push_forward(values, &change).dot(slopes)
        };
        (0..values.len()).map(slope).collect()
    }
}

/// The primitives that are held, and the parts that set the rest. Each part has one block.
#[derive(Debug)]
pub(crate) struct Specification {
    pub held: Primitives,
    pub parts: Vec<Arc<dyn Part>>,
}

impl Specification {
    pub fn blocks(&self) -> Vec<Block> {
        self.parts.iter().map(|part| part.block()).collect()
    }

    pub fn primitives(&self, at: &Values) -> Primitives {
        let mut primitives = self.held.clone();
        self.parts.iter().zip(at).for_each(|(part, values)| part.apply(values, &mut primitives));
        primitives
    }

    pub fn push_forward(&self, at: &Values, direction: &Values) -> Primitives {
        let mut tangent = Primitives::default();
        for ((part, values), change) in self.parts.iter().zip(at).zip(direction) {
            if !change.is_empty() {
                tangent.add(part.push_forward(values, change));
            }
        }
        tangent
    }

    pub fn pull_back(&self, at: &Values, slopes: &Primitives) -> Values {
        self.parts.iter().zip(at).map(|(part, values)| part.pull_back(values, slopes)).collect()
    }
}
