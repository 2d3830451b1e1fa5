//! The shared passes, the law of division, the text form, and the vector operations.

mod division;
mod passes;
mod straighten;
mod text;
mod vectors;
