//! Large vectors that a model keeps between solves.
//!
//! Fresh memory is faulted in page by page, which can take as long as the Newton step that uses it.

use std::{
    any::Any,
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use irl_kernels::{LANES, Lanes};

/// Allocators reuse smaller blocks themselves, and with no lock.
const SMALLEST_KEPT_BYTES: usize = 1 << 14;

/// The vectors that are not in use. They are freed with the model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Workspace(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl Workspace {
    /// An empty vector with room for `length` items.
    pub fn empty<T: Send>(&self, length: usize) -> Buffer<T> {
        if length * size_of::<T>() < SMALLEST_KEPT_BYTES {
            return Buffer { items: Vec::with_capacity(length), home: None };
        }
        let mut spare = self.spare();
        let room = |at: usize| Some((spare[at].downcast_ref::<Vec<T>>()?.capacity(), at));
        // The smallest that fits, or else the largest, which then grows.
        let best = (0..spare.len())
            .filter_map(room)
            .min_by_key(|&(room, _)| (room < length, room.abs_diff(length)));
        let kept = best.and_then(|(_, at)| spare.swap_remove(at).downcast::<Vec<T>>().ok());
        drop(spare);
        let mut items = kept.map_or_else(Vec::new, |kept| *kept);
        items.clear();
        items.reserve_exact(length);
        Buffer { items, home: Some(self.clone()) }
    }

    /// `length` copies of `item`.
    pub fn filled<T: Clone + Send>(&self, item: T, length: usize) -> Buffer<T> {
        let mut buffer = self.empty(length);
        buffer.resize(length, item);
        buffer
    }

    pub fn collect<T: Send>(&self, items: impl ExactSizeIterator<Item = T>) -> Buffer<T> {
        let mut buffer = self.empty(items.len());
        buffer.extend(items);
        buffer
    }

    /// `length` copies of `item`, each on one cache line.
    pub fn aligned(&self, item: Lanes, length: usize) -> Aligned {
        let mut numbers = self.empty::<f64>((length + 1) * LANES);
        let first = numbers.as_ptr().align_offset(size_of::<Lanes>()).min(LANES);
        numbers.resize(first + length * LANES, 0.0);
        let mut aligned = Aligned { numbers, first };
        if item != [0.0; LANES] {
            aligned.fill(item);
        }
        aligned
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Box<dyn Any + Send>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A vector that goes back to its workspace when dropped.
#[derive(Debug)]
pub(crate) struct Buffer<T: Send + 'static> {
    items: Vec<T>,
    home: Option<Workspace>,
}

impl<T: Send> Deref for Buffer<T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T: Send> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

/// A slice of lanes, none of which straddles two cache lines. Its memory goes back to its model.
#[derive(Debug)]
pub struct Aligned {
    numbers: Buffer<f64>,
    first: usize,
}

impl Deref for Aligned {
    type Target = [Lanes];

    #[inline(always)]
    fn deref(&self) -> &[Lanes] {
        self.numbers[self.first..].as_chunks().0
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        self.numbers[self.first..].as_chunks_mut().0
    }
}

impl<T: Send> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(home) = &self.home {
            home.spare().push(Box::new(std::mem::take(&mut self.items)));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Backup, Mdp, Solver, Task};

    #[test]
    fn later_solves_reuse_the_memory_of_the_first() {
        let (states, mut builder) = (5000, Mdp::builder(0.99));
        (0..states).for_each(|at| _ = builder.state([[(at + 1) % states], [at * 7 % states]]));
        let mdp = builder.build().unwrap();
        let mut solver = Solver::new(&mdp);
        let kept = [1.0, 2.0, 3.0].map(|pitch| {
            let rewards: Vec<f64> = (0..2 * states).map(|at| (pitch * at as f64).sin()).collect();
            let task = Task::new(&[1.0; 10_000], &rewards, Backup::Soft);
            assert!(solver.solve(&task).unwrap().work.newton_steps > 1);
            mdp.workspace().spare().len()
        });
        assert!(kept[0] > 0 && kept == [kept[0]; 3], "{kept:?}");
    }
}
