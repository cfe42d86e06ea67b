//! A batch of rows, on its way from a [`Table`](crate::Table) to a [`Sheet`](crate::Sheet).

use std::ops::Range;

use crate::{Cell, labels::small_number};

/// A batch this large stays in the cache, and is worth handing from one thread to another.
const BATCH_BYTES: usize = 1 << 18;

/// A [`Cell`] in eight bytes. Text and other numbers are indices into the batch's lists.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Empty,
    Whole(u32),
    Text(u32),
    Number(u32),
}

/// Some consecutive rows of a table, with their padding removed and small whole numbers decoded.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    slots: Vec<Slot>,
    text: String,
    spans: Vec<Range<u32>>,
    numbers: Vec<f64>,
    /// The line of each row, and where its slots end.
    rows: Vec<(u32, u32)>,
}

impl Rows {
    /// Adds a row, under the line that messages will give it. Cells past its end are empty.
    #[inline(always)]
    pub fn push<'a>(&mut self, line: u32, cells: impl IntoIterator<Item = Cell<'a>>) {
        for cell in cells {
            let slot = match cell {
                Cell::Empty => Slot::Empty,
                Cell::Number(number) => {
                    self.numbers.push(number);
                    Slot::Number(self.numbers.len() as u32 - 1)
                }
                Cell::Text(cell) => match small_number(cell) {
                    Some(whole) => Slot::Whole(whole),
                    None => self.store(cell),
                },
            };
            self.slots.push(slot);
        }
        self.rows.push((line, self.slots.len() as u32));
    }

    /// Whether the batch is large enough to hand over.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.text.len() + size_of::<Slot>() * (self.slots.len() + self.rows.len()) >= BATCH_BYTES
    }

    pub(super) fn cells(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.slots.clear();
        self.spans.clear();
        self.numbers.clear();
        self.rows.clear();
    }

    /// The row after `before`, if there is one.
    #[inline]
    pub(super) fn after(&self, before: &Row) -> Option<Row> {
        let &(line, end) = self.rows.get(before.reached)?;
        Some(Row { line, reached: before.reached + 1, slots: before.slots.end..end as usize })
    }

    #[inline(always)]
    pub(super) fn cell(&self, row: &Row, column: usize) -> Cell<'_> {
        if column >= row.width() {
            return Cell::Empty;
        }
        match self.slots[row.slots.start + column] {
            Slot::Empty => Cell::Empty,
            Slot::Whole(whole) => Cell::Number(whole.into()),
            Slot::Text(index) => {
                let Range { start, end } = self.spans[index as usize];
                Cell::Text(&self.text[start as usize..end as usize])
            }
            Slot::Number(index) => Cell::Number(self.numbers[index as usize]),
        }
    }

    /// The cell, if it is a small whole number: the usual label, which then needs no float.
    #[inline(always)]
    pub(super) fn whole(&self, row: &Row, column: usize) -> Option<u32> {
        match self.slots[row.slots.clone()].get(column) {
            Some(&Slot::Whole(whole)) => Some(whole),
            _ => None,
        }
    }

    #[inline(always)]
    fn store(&mut self, cell: &str) -> Slot {
        let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        let is_trimmed = is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last());
        let (cell, start) = (if is_trimmed { cell } else { cell.trim() }, self.text.len() as u32);
        if cell.is_empty() {
            return Slot::Empty;
        }
        self.text.push_str(cell);
        self.spans.push(start..self.text.len() as u32);
        Slot::Text(self.spans.len() as u32 - 1)
    }
}

/// A place in a batch. The default lies before the first row.
#[derive(Debug, Default)]
pub(super) struct Row {
    pub line: u32,
    reached: usize,
    slots: Range<usize>,
}

impl Row {
    #[inline]
    pub fn width(&self) -> usize {
        self.slots.end - self.slots.start
    }
}
