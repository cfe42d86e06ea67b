#![doc = include_str!("../README.md")]

pub mod reirl;
mod tables;

pub use tables::{count_table, uniform};
