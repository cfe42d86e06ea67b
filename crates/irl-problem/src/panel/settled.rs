//! The numbers of one column as a variable's values. They repeat, so recent ones are remembered.

use irl_table::{Cell, Sheet};

use super::Scale;

/// The base-2 logarithm of the number of cells that are remembered.
const BITS: u32 = 10;

/// What a cell came to.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub number: f64,
    /// What stands for the number.
    pub settled: f64,
    /// Whether the bins hold it, if there are any.
    pub is_held: bool,
}

/// A short cell: the bytes of its text and their number, or the bits of a number and `NUMBER`.
type Spelling = (u64, u8);
const NUMBER: u8 = u8::MAX;

#[derive(Clone)]
pub(super) struct Settled(Vec<(Spelling, Value)>);

impl Default for Settled {
    fn default() -> Self {
        Self(vec![Default::default(); 1 << BITS])
    }
}

impl Settled {
    /// A cell of the current row, under a scale that is the same in every call.
    #[inline(always)]
    pub fn read(&mut self, row: &mut Sheet, column: usize, scale: &Scale) -> Result<Value, String> {
        let spelling = match row.cell(column) {
            Cell::Number(number) => (number.to_bits(), NUMBER),
            Cell::Text(text) if (1..=8).contains(&text.len()) => {
                (text.bytes().fold(0, |all, byte| all << 8 | u64::from(byte)), text.len() as u8)
            }
            _ => return settle(row, column, scale),
        };
        let mixed = (spelling.0 ^ spelling.0 >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let known = &mut self.0[(mixed >> (u64::BITS - BITS)) as usize];
        if known.0 != spelling {
            *known = (spelling, settle(row, column, scale)?);
        }
        Ok(known.1)
    }
}

fn settle(row: &mut Sheet, column: usize, scale: &Scale) -> Result<Value, String> {
    let number = row.number(column)?;
    Ok(Value { number, settled: scale.settle(number), is_held: scale.holds(number) })
}
