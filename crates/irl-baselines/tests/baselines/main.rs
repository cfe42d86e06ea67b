//! The tables against sums done on paper, and REIRL against worlds where it is exact.

mod reirl;
mod tables;
