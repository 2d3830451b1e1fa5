//! The user's own names for registers.

use std::ops::{Range, RangeInclusive};

use pipeproof_ir::Line;
use rustc_hash::FxHashSet;

use super::{Expanded, without_comments, words};
use crate::machine::Machine;

#[derive(Debug)]
struct Alias {
    name: String,
    /// By LLVM's name.
    register: String,
    lines: Range<Line>,
}

/// The `.req` and `#define` names of one file, and the words on each of its lines.
#[derive(Debug)]
pub(crate) struct Aliases {
    machine: &'static Machine,
    aliases: Vec<Alias>,
    code: Vec<String>,
}

impl Aliases {
    /// A name that is bound under a conditional or in a macro is left out, since only the assembler
    /// knows what it comes to, and a contract must not land on the wrong register.
    pub(crate) fn new(text: &str, expanded: &Expanded, machine: &'static Machine) -> Self {
        let code: Vec<_> = without_comments(text.lines(), machine.comment).collect();
        let mut this = Self { machine, aliases: Vec::new(), code: Vec::new() };
        let (mut depth, mut uncertain) = (0usize, FxHashSet::default());
        for (statements, line) in expanded.code(machine.comment) {
            for statement in statements.split(';') {
                let statement = statement.rsplit(':').next().unwrap_or(statement);
                let name = match statement.split_whitespace().collect::<Vec<_>>()[..] {
                    [name, ".req", register] => this.bind(name, register, line),
                    [".unreq", name] => this.unbind(name, line),
                    [first, ..] => {
                        let starts = |all: &[&str]| {
                            all.iter().any(|it| first.to_lowercase().starts_with(it))
                        };
                        depth += usize::from(starts(&[".if", ".macro", ".rep", ".irp"]));
                        depth = depth.saturating_sub(starts(&[".endif", ".endm", ".endr"]).into());
                        continue;
                    }
                    [] => continue,
                };
                uncertain.extend((depth > 0).then_some(name));
            }
        }
        let mut defined = FxHashSet::default();
        for (statement, line) in code.iter().zip(1..) {
            match statement.split_whitespace().collect::<Vec<_>>()[..] {
                ["#define", name, ..] if !defined.insert(name) => {
                    _ = uncertain.insert(name.to_lowercase())
                }
                ["#define", name, register] => _ = this.bind(name, register, line),
                _ => {}
            }
        }
        this.aliases.retain(|it| !uncertain.contains(&it.name.to_lowercase()));
        Self { code, ..this }
    }

    /// The assembler ignores a second binding of a name.
    fn bind(&mut self, name: &str, register: &str, line: Line) -> String {
        if let (None, Some(register)) = (self.at(name, line), self.at(register, line)) {
            self.aliases.push(Alias { name: name.into(), register, lines: line..Line::MAX });
        }
        name.to_lowercase()
    }

    fn unbind(&mut self, name: &str, line: Line) -> String {
        let bound = self.aliases.iter_mut().filter(|it| it.name.eq_ignore_ascii_case(name));
        bound.for_each(|it| it.lines.end = it.lines.end.min(line));
        name.to_lowercase()
    }

    /// LLVM's name for the register that `word` is on this line.
    fn at(&self, word: &str, line: Line) -> Option<String> {
        let is_it = |it: &&Alias| it.name.eq_ignore_ascii_case(word) && it.lines.contains(&line);
        let aliased = || self.aliases.iter().find(is_it).map(|it| it.register.clone());
        self.machine.register(word).or_else(aliased)
    }

    /// The register that `word` is where it first means one in the function on these lines.
    pub(crate) fn in_function(&self, word: &str, lines: &RangeInclusive<Line>) -> Option<String> {
        let meets = |it: &&Alias| it.lines.start <= *lines.end() && it.lines.end > *lines.start();
        let first = self.aliases.iter().filter(meets).find(|it| it.name.eq_ignore_ascii_case(word));
        self.machine.register(word).or(first.map(|it| it.register.clone()))
    }

    /// The user's word for a register that `is_meant`: one on this line, or else an alias that holds
    /// there, as for an instruction in a macro.
    pub(crate) fn spelling(&self, line: Line, is_meant: impl Fn(&str) -> bool) -> Option<&str> {
        let code = self.code.get((line as usize).checked_sub(1)?)?;
        let on_line = words(code).find(|word| self.at(word, line).is_some_and(|it| is_meant(&it)));
        let holding = self.aliases.iter().filter(|it| it.lines.contains(&line));
        on_line.or_else(|| holding.rev().find(|it| is_meant(&it.register)).map(|it| &*it.name))
    }
}
