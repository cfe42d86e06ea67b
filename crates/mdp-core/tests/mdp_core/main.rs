//! The solvers against closed forms and a slow dense reference.

mod closed_forms;
mod counting;
mod models;
mod properties;
mod work;
