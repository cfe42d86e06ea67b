//! A table in memory.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Cell, Fault, Labels, Rows, Table};

/// The cells of one column of a [`Frame`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Column {
    /// Numbers, with NaN for an empty cell.
    Numbers(Vec<f64>),
    /// Indices, which serve as their own labels.
    Indices(Vec<u32>),
    /// Text, as an index into the labels for each row. Any other index is an empty cell.
    Coded(Arc<Labels>, Vec<u32>),
}

impl Column {
    /// A column of text.
    pub fn text(cells: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut labels = Labels::default();
        let codes = cells.into_iter().map(|cell| labels.find_or_push(cell.as_ref())).collect();
        Self::Coded(Arc::new(labels), codes)
    }

    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Indices(codes) | Self::Coded(_, codes) => codes.len(),
        }
    }

    /// The cell of a row. A row past the end is empty.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        let cell = match self {
            Self::Numbers(numbers) => numbers
                .get(row)
                .filter(|number| !number.is_nan())
                .map(|&number| Cell::Number(number)),
            Self::Indices(indices) => indices.get(row).map(|&index| Cell::Number(index.into())),
            Self::Coded(labels, codes) => codes
                .get(row)
                .filter(|&&code| (code as usize) < labels.len())
                .map(|&code| Cell::Text(labels.get(code as usize))),
        };
        cell.unwrap_or(Cell::Empty)
    }
}

/// Named columns in memory: the way in for arrays and data frames, and the way out for results.
/// Messages count its rows from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    name: String,
    columns: Vec<(String, Column)>,
    line: usize,
}

impl Frame {
    /// A frame without columns, under the name that messages will use.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), columns: Vec::new(), line: 0 }
    }

    /// Adds a column.
    pub fn with(mut self, heading: &str, column: Column) -> Self {
        self.columns.push((heading.into(), column));
        self
    }

    /// The headings and their columns.
    pub fn columns(&self) -> &[(String, Column)] {
        &self.columns
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.len())
    }
}

impl Table for Frame {
    fn name(&self) -> &str {
        &self.name
    }

    fn begin(&mut self, _: &[&str]) -> Result<Vec<String>, Fault> {
        self.line = 0;
        match self.columns.iter().find(|(_, column)| column.len() != self.rows()) {
            Some((heading, column)) => {
                let (found, rows) = (column.len(), self.rows());
                let message =
                    format!("column {heading} has {found} rows, and the first has {rows}");
                Err(Fault::new(&self.name, None, message))
            }
            None => Ok(self.columns.iter().map(|(heading, _)| heading.clone()).collect()),
        }
    }

    fn fill(&mut self, rows: &mut Rows) -> Result<(), Fault> {
        let end = self.rows();
        while self.line < end && !rows.is_full() {
            let cells = self.columns.iter().map(|(_, column)| column.cell(self.line));
            rows.push(self.line as u32 + 1, cells);
            self.line += 1;
        }
        Ok(())
    }
}
