//! All that is promised of one function.

use pipeproof_ir::Line;

use crate::Clause;

/// A contract that cannot be read, or that does not fit its function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    /// The line of BEFORE, or 0 for a flag.
    pub line: Line,
    /// What is wrong.
    pub cause: String,
}

/// A clause, and where it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stated {
    /// The clause.
    pub clause: Clause,
    /// The line of BEFORE, or 0 for a flag.
    pub line: Line,
}

/// The clauses that cover a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contract {
    /// In the order in which they were given.
    pub clauses: Vec<Stated>,
}

impl Contract {
    /// Adds a clause that no file holds.
    pub fn add(&mut self, clause: Clause) {
        self.clauses.push(Stated { clause, line: 0 });
    }

    /// Both contracts. If `narrower` says what is returned, that replaces what this one says.
    pub fn and(mut self, narrower: &Self) -> Self {
        if narrower.returns().is_some() {
            self.clauses.retain(|it| !matches!(it.clause, Clause::Returns(_)));
        }
        self.clauses.extend_from_slice(&narrower.clauses);
        self
    }

    /// The registers that hold results, each with its line, if that is said.
    pub fn returns(&self) -> Option<Vec<(&str, Line)>> {
        let lists = self.clauses.iter().filter_map(|it| match &it.clause {
            Clause::Returns(names) => Some(names.iter().map(|name| (&**name, it.line)).collect()),
            _ => None,
        });
        lists.reduce(|all: Vec<_>, more| [all, more].concat())
    }

    /// The inputs that are `noalias`.
    pub fn noalias(&self) -> impl Iterator<Item = &str> {
        let lists = self.clauses.iter().filter_map(|it| match &it.clause {
            Clause::Noalias(names) => Some(names),
            _ => None,
        });
        lists.flatten().map(String::as_str)
    }

    /// What a proof rests on, in words. It lists for itself the `noalias` inputs that it used.
    pub fn premises(&self) -> Vec<String> {
        let assumptions = self.clauses.iter().filter_map(|it| match &it.clause {
            Clause::Assume(assumption) => Some(assumption.to_string()),
            _ => None,
        });
        let results = self.returns().map(|registers| {
            let names: Vec<_> = registers.iter().map(|it| it.0).collect();
            match names[..] {
                [] => "no register holds a result".into(),
                [only] => format!("only {only} holds a result"),
                _ => format!("only {} hold results", names.join(", ")),
            }
        });
        assumptions.chain(results).collect()
    }
}
