//! The steps of a pointer that llc may have made out of arithmetic on integers.
//!
//! CodeGenPrepare writes `(char *)((uintptr_t)a + d)` anew beside its access, as a `getelementptr`
//! of `a`. The IR then says that the access is to `a`, where the source let it be to anything.

use rustc_hash::FxHashSet;

use super::body::{Body, Statement, local};
use crate::text;

/// How that pass starts the names of what it writes.
const NAME: &str = "sunkaddr";

impl<'a> Body<'a> {
    /// Whether some pointer may be made from an integer, so that any of those may lead to another object.
    pub(crate) fn has_integer_pointers(&self) -> bool {
        let makes_one = |it: &Statement<'a>| match it.opcode {
            "getelementptr" if self.may_change_object(it) => true,
            opcode => opcode == "inttoptr" || it.operands.contains("inttoptr"),
        };
        self.obstacle.is_some() || self.statements.iter().any(makes_one)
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
        let is_named_so = |name: &str| name.starts_with(NAME);
        // The pass may keep the flags of a step that it adds an integer to, but not for an element's index alone.
        let is_scaled =
            |name| is_named_so(name) && self.definition(name).is_some_and(|it| it.opcode == "mul");
        let may_be_distance = |index: &'a str| match local(index) {
            Some(name) => !(has_flags && is_scaled(name) || self.is_count(name)),
            None => index.contains('@'),
        };
        step.result
            .is_some_and(|it| is_named_so(it) || !has_flags && is_number(it) && has_no_names())
            && step.items().nth(2).is_some_and(may_be_distance)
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
