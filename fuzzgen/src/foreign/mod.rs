//! Pipelines in the shapes that other compilers give them, which pipeproof's own expanders do not.
//!
//! `body` draws a loop with a stage for each operation. `step` writes one time step of it, and
//! `expand` arranges those as a shape asks. BEFORE is the same loop with one stage.

mod body;
mod expand;
mod faults;
mod step;

use arbitrary::Unstructured;

use self::body::Body;
use crate::{Format, Specimen};

/// A way to lay out a pipeline, or a feature that one has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// A guarded prolog, and a kernel that masks the stages of iterations that do not exist.
    Masked,
    /// A guarded prolog and epilog. The epilog finds its index by division.
    Peeled,
    /// An unrolled kernel that counts its own trips, with a loop for the remainder.
    TripCounter,
    /// Masked or peeled, with loaded values waiting in rings of private slots.
    Staged,
    /// Any of the first three, with branches on data in the loop.
    Branching,
}

impl Shape {
    /// Every shape.
    pub const ALL: [Self; 5] =
        [Self::Masked, Self::Peeled, Self::TripCounter, Self::Staged, Self::Branching];

    /// A random loop, and a right pipeline of it.
    pub fn pair(self, choices: &mut Unstructured) -> Specimen {
        let body = Body::arbitrary(self, choices);
        let [before, after] = [expand::plain(&body, choices), expand::pipelined(&body, choices)];
        Specimen::new(Format::Loop, before.clone(), after.clone())
            .unwrap_or_else(|| panic!("ill-formed:\n{before}\n{after}"))
    }
}
