//! What an experiment yields, and its three forms: printed text, files, and part of the page.

use std::{fmt, fs, path::Path};

use anyhow::Result;
use irl_report::{Picture, fixed};
use maud::{Markup, Render, html};

const DECIMALS: usize = 4;

pub struct Section {
    /// Paragraphs that say what was done and how to read it.
    pub text: Vec<String>,
    pub figures: Vec<Figure>,
    /// The results in numbers, which are also printed.
    pub tables: Vec<Table>,
    /// Sentences to print below them.
    pub notes: Vec<String>,
}

/// Panels, and the data behind them.
pub struct Figure {
    /// The name of its SVG and CSV files.
    pub name: &'static str,
    pub panels: Vec<Picture>,
    pub columns: usize,
    pub data: Table,
}

#[derive(Clone)]
pub struct Table {
    caption: String,
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// NaN is an empty cell.
    Number(f64),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    fn show(&self, number: impl Fn(f64) -> String) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(value) if value.is_nan() => String::new(),
            Self::Number(value) => number(*value),
        }
    }
}

impl Table {
    pub fn new<'a>(caption: &str, headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            caption: caption.into(),
            headings: headings.into_iter().map(String::from).collect(),
            rows: Vec::new(),
        }
    }

    /// Tables with the same headings as one, told apart by a new first column.
    pub fn stacked<'a>(heading: &str, parts: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let mut whole = Self::new("", []);
        for (label, part) in parts {
            whole.headings = [heading.into()].into_iter().chain(part.headings).collect();
            for row in part.rows {
                whole.push([Cell::text(label)].into_iter().chain(row));
            }
        }
        whole
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }

    /// The same table under another caption.
    pub fn captioned(self, caption: &str) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// The same table, with a few words before its caption.
    pub fn of(self, subject: &str) -> Self {
        Self { caption: format!("{subject}. {}", self.caption), ..self }
    }

    fn lines(&self, number: impl Fn(f64) -> String) -> Vec<Vec<String>> {
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| cell.show(&number)).collect());
        [self.headings.clone()].into_iter().chain(rows).collect()
    }
}

impl Section {
    /// Writes an SVG and a CSV file for each figure.
    pub fn write(&self, folder: &Path) -> Result<()> {
        for Figure { name, panels, columns, data } in &self.figures {
            fs::write(
                folder.join(format!("{name}.svg")),
                Picture::grid(name, panels, *columns).to_string(),
            )?;
            let mut file = csv::Writer::from_path(folder.join(format!("{name}.csv")))?;
            data.lines(|value| value.to_string())
                .iter()
                .try_for_each(|line| file.write_record(line))?;
            file.flush()?;
        }
        Ok(())
    }
}

/// The tables and notes. A precision, as in `{:.2}`, sets the number of decimals.
impl fmt::Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = out.precision().unwrap_or(DECIMALS);
        for table in &self.tables {
            let lines = table.lines(|value| fixed(value, decimals).replace('−', "-"));
            let width =
                |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
            writeln!(out, "  {}", table.caption)?;
            for line in &lines {
                for (column, cell) in line.iter().enumerate() {
                    write!(out, "  {cell:>0$}", width(column))?;
                }
                writeln!(out)?;
            }
            writeln!(out)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "  {note}"))
    }
}

impl Render for Section {
    fn render(&self) -> Markup {
        html! {
            @for paragraph in &self.text { p { (paragraph) } }
            @for Figure { name, panels, .. } in &self.figures {
                div.panels { @for panel in panels { (panel) } }
                p.note { a href={ (name) ".svg" } { (name) ".svg" } " · " a href={ (name) ".csv" } { (name) ".csv" } }
            }
            div.panels {
                @for table in &self.tables {
                    @let lines = table.lines(|value| fixed(value, DECIMALS));
                    div.scroll { table {
                        caption { (table.caption) }
                        thead { tr { @for heading in &lines[0] { th { (heading) } } } }
                        tbody { @for line in &lines[1..] { tr { @for cell in line { td { (cell) } } } } }
                    } }
                }
            }
            @for note in &self.notes { p.note { (note) } }
        }
    }
}
