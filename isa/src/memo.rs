//! Remembers what a table says of a name, since each function asks the same again.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::Key;

/// Names come from the input, so the answers are forgotten once there are this many.
const MAX_ANSWERS: usize = 1 << 15;

/// The address and the size of a table, and a name.
type Question = (usize, usize, Key<Box<str>>);

/// The answers of one thread.
pub(crate) struct Memo<T>(RefCell<FxHashMap<Question, T>>);

impl<T: Clone> Memo<T> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default())
    }

    /// What `find` gives, which must depend on nothing but `table` and `name`.
    #[inline]
    pub(crate) fn get<U: ?Sized>(
        &self,
        table: &'static U,
        name: &str,
        find: impl FnOnce() -> T,
    ) -> T {
        let question = (std::ptr::from_ref(table).addr(), size_of_val(table), Key::new(name));
        let known = self.0.borrow().get(&question).cloned();
        known.unwrap_or_else(|| self.remember(question, find()))
    }

    #[cold]
    fn remember(&self, question: Question, answer: T) -> T {
        let mut answers = self.0.borrow_mut();
        if answers.len() == MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(question, answer.clone());
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_does_not_answer_for_one_that_starts_at_the_same_address() {
        let (memo, table) = (Memo::new(), "ADD SUB");
        assert!(memo.get(table, "SUB", || true));
        assert!(!memo.get(&table[..3], "SUB", || false));
        assert!(memo.get(table, "SUB", || unreachable!()));
    }

    #[test]
    fn it_does_not_grow_without_end() {
        let memo = Memo::new();
        for number in 0..3 * MAX_ANSWERS {
            assert_eq!(memo.get("table", &number.to_string(), || number), number);
        }
        assert!(memo.0.borrow().len() <= MAX_ANSWERS);
    }
}
