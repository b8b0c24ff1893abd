//! One wave at a time, on small assembly programs.

mod cases;
mod machine;
mod numerics;
mod random;
mod timing;
mod waits;
