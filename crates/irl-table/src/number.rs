//! Numbers as people write them.
//!
//! A point or a comma is read as a decimal mark. In `1,234` it could also separate thousands, so
//! such a number stands only if the rest of the table shows which is meant.

/// What a table's numbers have shown of one mark.
#[derive(Debug, Default)]
struct Mark {
    /// Some number used it in a way that can only be decimal.
    decimal: bool,
    /// The first number where it could also separate thousands, with its line.
    doubtful: Option<(u32, String)>,
}

/// Reads the numbers of one table.
#[derive(Debug, Default)]
pub(super) struct Numbers {
    point: Mark,
    comma: Mark,
}

impl Numbers {
    /// The value of `text`.
    #[inline]
    pub fn read(&mut self, text: &str, line: u32) -> Option<f64> {
        let (value, mark, symbol) = match text.parse() {
            Ok(value) => (value, &mut self.point, '.'),
            Err(_) if text.contains('/') => return fraction(text),
            Err(_) if text.contains(',') => (respelt(text)?, &mut self.comma, ','),
            Err(_) => (respelt(text)?, &mut self.point, '.'),
        };
        if !(mark.decimal && mark.doubtful.is_some()) {
            if may_be_thousands(text, symbol) {
                mark.doubtful.get_or_insert_with(|| (line, text.into()));
            } else if !mark.decimal {
                mark.decimal = text.contains(symbol);
            }
        }
        Some(value)
    }

    /// A number that could be read two ways, once the whole table has been read.
    pub fn ambiguous(self, commas_are_likely: bool) -> Option<(u32, String)> {
        let Self { point, comma } = self;
        let commas_are_decimal = comma.decimal && !point.decimal;
        let points_are_decimal = !comma.decimal && (point.decimal || !commas_are_likely);
        comma
            .doubtful
            .filter(|_| !commas_are_decimal)
            .or(point.doubtful.filter(|_| !points_are_decimal))
    }
}

fn fraction(text: &str) -> Option<f64> {
    let (above, below) = text.split_once('/')?;
    Some(above.trim_end().parse::<i64>().ok()? as f64 / below.trim().parse::<u64>().ok()? as f64)
}

fn respelt(text: &str) -> Option<f64> {
    if let Ok(truth) = text.to_ascii_lowercase().parse::<bool>() {
        return Some(f64::from(u8::from(truth)));
    }
    let plain = text.replace(',', ".").replace('\u{2212}', "-");
    match plain.strip_suffix('%') {
        Some(percent) => format!("{}e-2", percent.trim_end()).parse().ok(),
        None => plain.parse().ok(),
    }
}

#[inline]
fn may_be_thousands(text: &str, mark: char) -> bool {
    text.as_bytes().iter().rev().nth(3) == Some(&(mark as u8))
        && match text.trim_start_matches(['-', '+', '\u{2212}']).as_bytes() {
            [b'1'..=b'9', more @ .., _, a, b, c] => {
                more.len() <= 2 && more.iter().chain([a, b, c]).all(u8::is_ascii_digit)
            }
            _ => false,
        }
}
