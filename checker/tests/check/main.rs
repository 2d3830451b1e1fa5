//! The checker alone: no guesser is linked in, and each certificate is written out by hand.

mod manual;
mod steps;
