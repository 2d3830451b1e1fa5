//! Remembers what a table says of a name, since each function asks the same again.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

/// Names come from the input, so a table's answers are forgotten once there are this many.
const MAX_NAMES: usize = 4096;

/// The answers of one thread, by the address and the size of the table, and then by name.
pub(crate) struct Memo<T>(RefCell<FxHashMap<[usize; 2], Answers<T>>>);

type Answers<T> = FxHashMap<Box<str>, T>;

impl<T: Clone> Memo<T> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default())
    }

    /// What `find` gives, which must depend on nothing but `table` and `name`.
    pub(crate) fn get<U: ?Sized>(
        &self,
        table: &'static U,
        name: &str,
        find: impl FnOnce() -> T,
    ) -> T {
        let table = [std::ptr::from_ref(table).addr(), size_of_val(table)];
        if let Some(known) = self.0.borrow().get(&table).and_then(|answers| answers.get(name)) {
            return known.clone();
        }
        let (found, mut tables) = (find(), self.0.borrow_mut());
        let answers = tables.entry(table).or_default();
        if answers.len() == MAX_NAMES {
            answers.clear();
        }
        answers.insert(name.into(), found.clone());
        found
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
        for number in 0..3 * MAX_NAMES {
            assert_eq!(memo.get("table", &number.to_string(), || number), number);
        }
        assert!(memo.0.borrow().values().all(|answers| answers.len() <= MAX_NAMES));
    }
}
