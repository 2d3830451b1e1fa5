//! Runs of one function, and comparisons of two.

mod cases;
mod hot_loops;
mod runs;
