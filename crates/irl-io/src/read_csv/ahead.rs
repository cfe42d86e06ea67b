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
    /// Starts the thread, which ends once this is dropped.
    pub fn start(mut records: Records) -> io::Result<Self> {
        let ((empty, returned), (done, filled)) = (mpsc::channel(), mpsc::channel());
        let fill = move |mut rows| {
            let outcome = records.fill(&mut rows);
            (rows, outcome)
        };
        let batches = std::iter::repeat_n(Rows::default(), BATCHES).chain(returned);
        std::thread::Builder::new()
            .spawn(move || batches.map(fill).all(|batch| done.send(batch).is_ok()))?;
        Ok(Self { empty, filled })
    }

    /// Exchanges an empty batch for the next full one. `None` if the thread has died.
    pub fn exchange(&self, rows: &mut Rows) -> Option<Result<(), Fault>> {
        let (filled, outcome) = self.filled.recv().ok()?;
        self.empty.send(std::mem::replace(rows, filled)).ok()?;
        Some(outcome)
    }
}
