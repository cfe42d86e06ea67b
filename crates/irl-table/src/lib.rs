#![doc = include_str!("../README.md")]

mod error;
mod frame;
mod labels;
pub mod limits;
pub mod memory;
mod message;
mod number;
mod quote;
mod rows;
mod sheet;
mod spacing;
mod table;
mod time;
mod unmapped;

pub use error::{Error, Fault, Place};
pub use frame::{Column, Frame};
pub use labels::Labels;
pub use message::{Mention, Message, Spelling, option};
pub use quote::{listed, printable, quoted};
pub use rows::Rows;
pub use sheet::{Sheet, same_heading};
pub use spacing::{Differences, Gaps, Spacing};
pub use table::{Cell, Table, UNDECODED};
pub use time::{read_date, write_date};
pub use unmapped::{Cure, Known, Unmapped, is_count};
