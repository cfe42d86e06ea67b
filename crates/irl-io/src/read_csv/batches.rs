//! Records in batches. Past the first, another thread splits them while this one checks them.

use std::sync::mpsc::{self, Receiver};

use irl::Fault;

use super::records::Records;
use crate::unreadable;

const BATCH_BYTES: usize = 1 << 17;
const BATCHES_AHEAD: usize = 4;

/// Rows of equal width. The last cell of each is the first past the header's end that holds
/// anything, and stands for all of those.
#[derive(Default)]
struct Batch {
    text: String,
    /// Where each cell starts, and where the last one ends.
    bounds: Vec<u32>,
    lines: Vec<u32>,
    /// What follows the rows, if it is not another batch.
    ending: Option<Result<(), Fault>>,
}

impl Batch {
    fn read(records: &mut Records, columns: usize) -> Self {
        let mut batch =
            Self { text: String::with_capacity(BATCH_BYTES), bounds: vec![0], ..Self::default() };
        while batch.ending.is_none() && batch.text.len() + batch.bounds.len() < BATCH_BYTES {
            match records.advance() {
                Ok(Some(line)) => batch.push(&records.current, columns, line),
                ended => batch.ending = Some(ended.map(|_| ())),
            }
        }
        batch
    }

    #[inline]
    fn push(&mut self, record: &csv::StringRecord, columns: usize, line: u32) {
        let (start, cells) = (self.text.len(), record.as_slice());
        let end_of = |column| record.range(column).map_or(cells.len(), |range| range.end);
        self.bounds.extend((0..columns).map(|column| (start + end_of(column)) as u32));
        self.text.push_str(&cells[..columns.checked_sub(1).map_or(0, end_of)]);
        self.text.extend(
            (columns..record.len()).map(|at| &record[at]).find(|cell| !cell.trim().is_empty()),
        );
        self.bounds.push(self.text.len() as u32);
        self.lines.push(line);
    }
}

/// A cursor over the rows below a header.
pub(super) struct Rows {
    columns: usize,
    batch: Batch,
    later: Receiver<Batch>,
    /// The number of the batch's rows that have been reached.
    reached: usize,
    line: u32,
}

impl Rows {
    pub fn new(mut records: Records, columns: usize, header_line: u32) -> Self {
        let mut batch = Batch::read(&mut records, columns);
        let (sender, later) = mpsc::sync_channel(BATCHES_AHEAD);
        if batch.ending.is_none() {
            let path = records.path.clone();
            let spawned = std::thread::Builder::new().spawn(move || {
                loop {
                    let batch = Batch::read(&mut records, columns);
                    let is_last = batch.ending.is_some();
                    if sender.send(batch).is_err() || is_last {
                        break;
                    }
                }
            });
            batch.ending = spawned.err().map(|error| Err(unreadable(&path, error)));
        }
        Self { columns, batch, later, reached: 0, line: header_line }
    }

    #[inline]
    pub fn advance(&mut self) -> Result<bool, Fault> {
        while self.reached == self.batch.lines.len() {
            if let Some(ending) = &self.batch.ending {
                return ending.clone().map(|()| false);
            }
            let stopped = |_| Fault {
                place: irl::Place::Nowhere,
                message: "the reading thread stopped".into(),
            };
            (self.batch, self.reached) = (self.later.recv().map_err(stopped)?, 0);
        }
        self.line = self.batch.lines[self.reached];
        self.reached += 1;
        Ok(true)
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        let Some(row) = self.reached.checked_sub(1) else { return "" };
        let index = row * (self.columns + 1) + column.min(self.columns);
        &self.batch.text[self.batch.bounds[index] as usize..self.batch.bounds[index + 1] as usize]
    }
}
