#![doc = include_str!("../README.md")]

mod error;
mod frame;
mod labels;
pub mod limits;
mod message;
mod number;
mod quote;
mod rows;
mod sheet;
mod table;

pub use error::{Error, Fault, Place};
pub use frame::{Column, Frame};
pub use labels::Labels;
pub use message::{Mention, Message, Spelling, option};
pub use quote::{listed, printable, quoted};
pub use rows::Rows;
pub use sheet::{Sheet, same_heading};
pub use table::{Cell, Table};
