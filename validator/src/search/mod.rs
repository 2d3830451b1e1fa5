//! Given the invariants, finds the steps of a certificate: how far BEFORE is sure to go, which event
//! each access is, where to split cases, and each shift. It tries them out with the checker's rules.

mod arrival;
mod failure;
mod matching;
mod paths;
mod settle;
mod trail;
mod tree;
mod trodden;
mod walk;
mod window;

pub(crate) use failure::{Attempt, Failure};
pub(crate) use paths::{Cuts, Laps, certify};
pub(crate) use trail::advance;
pub(crate) use trodden::Trodden;
pub(crate) use walk::Walk;
pub(crate) use window::Window;
