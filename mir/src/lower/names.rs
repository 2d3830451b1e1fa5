//! The names of numbered registers, which each function has anew.

use std::cell::RefCell;

use pipeproof_ir::Name;

use crate::text;

/// How many are kept.
const MAX_NUMBERS: usize = 1 << 12;

thread_local! {
    static NUMBERS: RefCell<Vec<Name>> = const { RefCell::new(Vec::new()) };
}

/// `name`, with no new string if it is a small number.
pub(super) fn shared(name: &str) -> Name {
    let Some(number) = text::number(name).map(|it| it as usize).filter(|&it| it < MAX_NUMBERS)
    else {
        return name.into();
    };
    NUMBERS.with_borrow_mut(|names| {
        names.extend((names.len()..=number).map(|it| it.to_string().into()));
        names[number].clone()
    })
}
