//! The steps of a pointer that llc may have made out of arithmetic on integers.
//!
//! CodeGenPrepare writes `(char *)((uintptr_t)a + d)` anew beside its access, as a `getelementptr`
//! of `a`. The IR then says that the access is to `a`, where the source let it be to anything.

use pipeproof_ir::Interval;
use rustc_hash::FxHashSet;

use super::body::{Body, Statement, local};
use super::integer::{Integer, Sign};
use crate::{pattern, text};

/// How that pass starts the names of what it writes.
const NAME: &str = "sunkaddr";

/// The names that loop strength reduction gives its pointers.
const REDUCED: &str = "lsr.iv* scevgep*";

/// An index this small is taken to stay in its object. `docs/memory.md` states that as a limit.
const NEAR: Interval = Interval { least: -4096, greatest: 4096 };

impl<'a> Body<'a> {
    /// Whether some pointer may be made from an integer, so that any of those may lead to another object.
    pub(crate) fn has_integer_pointers(&self) -> bool {
        let mut steps = self.statements.iter().filter(|it| it.opcode == "getelementptr");
        self.obstacle.is_some()
            || self.signature.body.contains("inttoptr")
            || steps.any(|it| self.may_change_object(it))
    }

    /// Whether `step` is a `getelementptr` that may lead from one object to another.
    pub(super) fn may_change_object(&self, step: &Statement<'a>) -> bool {
        let is_number = |name: &str| name.bytes().all(|it| it.is_ascii_digit());
        // clang lets no value keep its name, unless it is told to.
        let has_no_names = || {
            self.module.is_written_by_clang()
                && self.statements.iter().filter_map(|it| it.result).all(is_number)
        };
        let has_flags = !step.operands.starts_with("i8,");
        let may_be_sunk =
            |name: &str| name.starts_with(NAME) || !has_flags && is_number(name) && has_no_names();
        if !step.result.is_some_and(may_be_sunk) {
            return false;
        }
        let [_, base, index, ..] = Vec::from_iter(step.items())[..] else { return false };
        let Some(name) = local(index) else { return index.contains('@') };
        // The pass also writes the steps to an array's elements anew, and those of strength reduction.
        let is_scaled =
            name.starts_with(NAME) && self.definition(name).is_some_and(|it| it.opcode == "mul");
        let is_element =
            is_scaled && (has_flags || local(base).is_some_and(|it| pattern::matches(REDUCED, it)));
        let is_near =
            || Integer::typed(index).is_some_and(|it| self.range(it, Sign::Signed).is_within(NEAR));
        !(is_element || is_near() || self.is_count(name))
    }

    /// Whether the integer `name` is made of constants alone, as a loop's counter is.
    fn is_count(&self, name: &'a str) -> bool {
        let (mut pending, mut seen) = (vec![name], FxHashSet::default());
        while let Some(name) = pending.pop() {
            let statement = self.definition(name).filter(|it| !it.operands.contains('@'));
            match statement.map(|it| (it, it.opcode)) {
                _ if !seen.insert(name) => {}
                Some((phi, "phi")) => {
                    let Some(inputs) = phi.inputs() else { return false };
                    pending.extend(inputs.into_iter().filter_map(|it| local(it.0)));
                }
                Some((it, "add" | "sub" | "mul" | "shl" | "sext" | "zext")) => {
                    pending.extend(text::names(it.operands, '%'));
                }
                _ => return false,
            }
        }
        true
    }
}
