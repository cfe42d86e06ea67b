//! The solvers against closed forms and a slow dense reference.

mod awkward;
mod closed_forms;
mod counting;
mod factored;
mod long_run;
mod models;
mod properties;
mod reference;
mod routes;
mod shapes;
mod spaces;
mod work;
