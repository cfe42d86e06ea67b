//! Reading ahead: another thread splits the next rows while this one checks the last.

use std::{
    io,
    sync::mpsc::{self, Receiver, Sender},
};

use irl::{Fault, Rows};

use super::records::Records;

/// The batches that go back and forth, so that none is allocated twice.
const BATCHES: usize = 8;

pub(super) struct Ahead {
    empty: Sender<Rows>,
    filled: Receiver<(Rows, Result<(), Fault>)>,
}

impl Ahead {
    /// Starts the thread, which ends at a fault, or once this is dropped.
    pub fn start(mut records: Records) -> io::Result<Self> {
        let ((empty, returned), (done, filled)) = (mpsc::channel(), mpsc::channel());
        let read = move || {
            for mut rows in std::iter::repeat_n(Rows::default(), BATCHES).chain(returned) {
                let outcome = records.fill(&mut rows);
                let is_fault = outcome.is_err();
                if done.send((rows, outcome)).is_err() || is_fault {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn(read)?;
        Ok(Self { empty, filled })
    }

    /// Exchanges an empty batch for the next full one. `None` once the thread has ended.
    pub fn exchange(&self, rows: &mut Rows) -> Option<Result<(), Fault>> {
        let (filled, outcome) = self.filled.recv().ok()?;
        // After a fault there is no one to take it.
        self.empty.send(std::mem::replace(rows, filled)).ok();
        Some(outcome)
    }
}
