//! Chooses AFTER's cut points, and guesses an invariant for each.
//!
//! It runs AFTER in reverse postorder, so all the ways into a block are at hand when it gets there.
//! A wrong guess can cost a proof, and nothing more.

mod bindings;
mod facts;
mod guesser;
mod hope;
mod join;
mod kernel;
mod likeness;
mod liveness;
mod pass;
mod pins;
mod rounds;
mod sample;

pub(crate) use guesser::Guesser;
pub(crate) use pass::Guess;
