//! The `carmine` command.

mod archives;
mod cache;
mod check;
mod compile;
mod doctor;
mod input;
mod rocm;
mod run;
mod unjudged;
mod workers;
