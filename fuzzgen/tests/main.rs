//! The generators, and the properties on what they make.

mod cases;
mod faults;
mod generated;
mod property;
mod rewrites;
mod shapes;
