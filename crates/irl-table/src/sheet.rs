//! One pass over a table: its headings, its cells as labels and numbers, and its faults.

use crate::{
    Cell, Error, Fault, Labels, Message, Rows, Table, labels::nearest, limits, listed, message,
    number::Numbers, quoted, rows::Row,
};

/// Whether two headings differ only in padding, letter case, or the mark between words.
pub fn same_heading(a: &str, b: &str) -> bool {
    let plain = |letter| if matches!(letter, ' ' | '-' | '.' | ',') { '_' } else { letter };
    let [a, b] = [a, b].map(|text| text.trim().chars().map(plain).flat_map(char::to_lowercase));
    a.eq(b)
}

/// Reads a [`Table`] by the rules that all inputs share, and gathers its first few faults.
pub struct Sheet<'a> {
    table: &'a mut dyn Table,
    batch: Rows,
    row: Row,
    /// The table's own fault, which comes after the rows of this batch.
    ending: Result<(), Fault>,
    header: Vec<String>,
    /// The columns before this one are a data frame's index.
    first_named: usize,
    claimed: Vec<bool>,
    numbers: Numbers,
    faults: Vec<Fault>,
}

impl<'a> Sheet<'a> {
    /// Starts at the header, which has some of the `expected` headings.
    pub fn open(table: &'a mut dyn Table, expected: &[&str]) -> Result<Self, Error> {
        let named = |heading: &String| match heading.trim() {
            // What pandas and readr call an index column that has been through them once.
            made_up if made_up.starts_with("Unnamed: ") || made_up == "...1" => String::new(),
            heading => heading.to_owned(),
        };
        let mut header: Vec<String> = table.begin(expected)?.iter().map(named).collect();
        while header.pop_if(|heading| heading.is_empty()).is_some() {}
        Ok(Self {
            batch: Rows::default(),
            row: Row::default(),
            ending: Ok(()),
            first_named: header.iter().take_while(|heading| heading.is_empty()).count(),
            claimed: vec![false; header.len()],
            numbers: Numbers::default(),
            faults: Vec::new(),
            header,
            table,
        })
    }

    /// The column under a heading, if there is one.
    pub fn optional(&mut self, heading: &str) -> Result<Option<usize>, Error> {
        let mut matches =
            (0..self.header.len()).filter(|&column| same_heading(&self.header[column], heading));
        let Some(column) = matches.next() else { return Ok(None) };
        if matches.next().is_some() {
            return Err(self.bad_header(format!("two columns are named {heading}; remove one")));
        }
        self.claimed[column] = true;
        Ok(Some(column))
    }

    /// The column under a heading. Without one, the message ends in `cure`.
    pub fn required(&mut self, heading: &str, cure: impl Into<Message>) -> Result<usize, Error> {
        self.optional(heading)?.ok_or_else(|| {
            let others = self.unclaimed().map(|(_, heading)| heading);
            let found = match nearest(heading, others) {
                Some(near) => format!("is it {}?", quoted(near)),
                None => format!("the header has {}.", listed(&self.header[self.first_named..])),
            };
            self.bad_header(message![
                format!("there is no column {}; {found} ", quoted(heading)),
                cure.into()
            ])
        })
    }

    /// The named columns that have not been asked for.
    pub fn unclaimed(&self) -> impl Iterator<Item = (usize, &str)> {
        let headings = self.header.iter().map(String::as_str).enumerate();
        headings.filter(|&(column, heading)| !self.claimed[column] && !heading.is_empty())
    }

    /// A fault on the line of the header.
    pub fn bad_header(&self, message: impl Into<Message>) -> Error {
        Fault::new(self.name(), self.table.header_line(), message).into()
    }

    /// What messages call the table.
    pub fn name(&self) -> &str {
        self.table.name()
    }

    /// Calls `read` on each row that is not blank. Its error is a fault on that row's line.
    pub fn each_row(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), Error> {
        while self.next_row()? {
            if let Err(message) = read(self) {
                self.report(Some(self.line()), message);
            }
        }
        self.finish()
    }

    /// Moves to the next row that is not blank, unless enough faults have been found.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<bool, Error> {
        while !self.is_full() {
            let Some(row) = self.batch.after(&self.row) else {
                if self.next_batch()? { continue } else { return Ok(false) }
            };
            self.row = row;
            if self.line() as usize > limits::ROWS {
                self.report(None, format!("more than the limit of {} rows", limits::ROWS));
                break;
            }
            let is_filled = |&column: &usize| !matches!(self.cell(column), Cell::Empty);
            if let Some(column) = (self.header.len()..self.row.width()).find(is_filled) {
                let message = format!(
                    "{} is in a column without a heading; name the column, or put quotes around \
                     a cell that holds the separator",
                    quoted(self.cell(column))
                );
                self.report(Some(self.line()), message);
            } else if (self.first_named..self.header.len()).any(|column| is_filled(&column)) {
                return Ok(true);
            }
        }
        self.check().map(|()| false)
    }

    /// Fetches more rows, and says whether there may be any.
    fn next_batch(&mut self) -> Result<bool, Error> {
        if let Err(fault) = &self.ending {
            self.faults.push(fault.clone());
            return self.check().map(|()| false);
        }
        self.batch.clear();
        (self.row, self.ending) = (Row::default(), self.table.fill(&mut self.batch));
        Ok(self.ending.is_err() || self.batch.after(&self.row).is_some())
    }

    /// The columns in mid-table that have no heading.
    pub fn gaps(&self) -> Vec<usize> {
        (self.first_named..self.header.len()).filter(|&at| self.header[at].is_empty()).collect()
    }

    /// Refuses a filled cell in any of these columns, which have no heading.
    pub fn check_empty(&self, columns: &[usize]) -> Result<(), String> {
        match columns.iter().map(|&column| self.cell(column)).find(|&cell| cell != Cell::Empty) {
            Some(cell) => {
                Err(format!("{} is in a column without a heading; name it", quoted(cell)))
            }
            None => Ok(()),
        }
    }

    /// The line of the current row.
    #[inline]
    pub fn line(&self) -> u32 {
        self.row.line
    }

    /// A cell of the current row, without its padding.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Cell<'_> {
        self.batch.cell(&self.row, column)
    }

    /// A cell as a finite number.
    #[inline(always)]
    pub fn number(&mut self, column: usize) -> Result<f64, String> {
        let value = match self.batch.cell(&self.row, column) {
            Cell::Empty => None,
            Cell::Number(number) => Some(number),
            Cell::Text(text) => self.numbers.read(text, self.row.line),
        };
        value.filter(|value| value.is_finite()).ok_or_else(|| {
            let (heading, cell) = (quoted(&self.header[column]), self.cell(column));
            match cell {
                Cell::Empty => format!("{heading} is empty; give it a number"),
                _ => format!(
                    "{heading} is {}; write a finite number, without units or thousands separators",
                    quoted(cell)
                ),
            }
        })
    }

    /// A cell as one of `labels`, or `None` if it or its whole column is missing.
    #[inline(always)]
    pub fn label_or_none(
        &self,
        column: Option<usize>,
        labels: &Labels,
        kind: &str,
    ) -> Result<Option<u32>, String> {
        let Some(column) = column else { return Ok(None) };
        let cell = self.cell(column);
        match labels.find_cell(cell) {
            None if !cell.is_missing() => Err(labels.unknown(kind, cell)),
            found => Ok(found),
        }
    }

    /// A cell as one of `labels`.
    #[inline(always)]
    pub fn label(&self, column: usize, labels: &Labels, kind: &str) -> Result<u32, String> {
        let cell = self.cell(column);
        labels.find_cell(cell).ok_or_else(|| labels.unknown(kind, cell))
    }

    /// Notes a fault, unless there are enough already.
    pub fn report(&mut self, line: Option<u32>, message: impl Into<Message>) {
        if !self.is_full() {
            self.faults.push(Fault::new(self.table.name(), line, message));
        }
    }

    /// Whether enough faults have been found.
    pub fn is_full(&self) -> bool {
        self.faults.len() >= limits::FAULTS
    }

    /// Ends the rows: only now is it known whether a number could be read two ways.
    pub fn finish(&mut self) -> Result<(), Error> {
        let numbers = std::mem::take(&mut self.numbers);
        if let Some((line, text)) = numbers.ambiguous(self.table.suggests_decimal_commas()) {
            let (whole, decimal) = (text.replace(['.', ','], ""), text.replace(',', "."));
            let message = format!(
                "{} could be {whole} or {decimal}; write it as {whole}, or as {text}0 to show a decimal",
                quoted(&text)
            );
            self.report(Some(line), message);
        }
        self.check()
    }

    /// The faults so far, as an error.
    pub fn check(&mut self) -> Result<(), Error> {
        match self.faults.is_empty() {
            true => Ok(()),
            false => Err(Error::Input(std::mem::take(&mut self.faults))),
        }
    }

    /// The error for a table that has nothing below its header.
    pub fn no_rows(&self) -> Error {
        Fault::new(self.name(), None, "there are no rows below the header; add the data").into()
    }
}
