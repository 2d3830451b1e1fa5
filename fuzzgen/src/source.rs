//! Writes a function as text, with loops in each of the usual styles.

use std::fmt::Display;

use arbitrary::Unstructured;
use pipeproof_ir::{Function, text};

use crate::choose::Choose;
use crate::sizes;

/// A value or a literal, as it is spelled.
pub(crate) type Operand = String;

pub(crate) struct Source<'c, 'd> {
    pub(crate) choices: &'c mut Unstructured<'d>,
    /// The type of an index: an integer as wide as an address.
    pub(crate) index: &'static str,
    pub(crate) params: Vec<String>,
    pub(crate) objects: Vec<String>,
    /// The label of the current block.
    pub(crate) block: String,
    lines: Vec<String>,
    names: u32,
}

/// A phi whose back-edge value is still to come.
pub(crate) struct Phi {
    pub(crate) value: Operand,
    line: usize,
}

/// How a loop counts its trips.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Tested at its end, by this relation of the next index to the bound.
    Up(&'static str),
    /// A second counter runs down to zero.
    Down,
    /// Tested at its top.
    While,
    /// As `Up("ne")`, in a form that no guard has a short cut for.
    Disguised,
}

/// A loop whose body is being written.
pub(crate) struct Open {
    /// Its counter, from 0.
    pub(crate) index: Phi,
    pub(crate) phis: Vec<Phi>,
    style: Style,
    bound: Operand,
    left: Option<Phi>,
    label: String,
    /// The block that may skip it, and what its phis start from.
    skip: Option<(String, Vec<Operand>)>,
    types: Vec<String>,
}

impl<'c, 'd> Source<'c, 'd> {
    /// Starts a function whose first parameter is the trip count `%n`.
    pub(crate) fn new(choices: &'c mut Unstructured<'d>) -> Self {
        let index = if choices.percent(sizes::NARROW_POINTERS) { "i32" } else { "i64" };
        let (params, lines) = (vec![format!("%n: {index}")], vec!["entry:".into()]);
        Self { choices, index, params, objects: vec![], block: "entry".into(), lines, names: 0 }
    }

    pub(crate) fn text(self, results: &[Operand]) -> String {
        let narrow = if self.index == "i32" { "ptr32" } else { "" };
        let (params, results) = (self.params.join(", "), results.join(", "));
        let body = [self.objects, self.lines].concat().join("\n");
        format!("func @random({params}) {narrow} {{\n{body}\nret {results}\n}}")
    }

    pub(crate) fn finish(self, results: &[Operand]) -> Function {
        let text = self.text(results);
        text::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}")).remove(0)
    }

    pub(crate) fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub(crate) fn param(&mut self, stem: &str, ty: &str) -> Operand {
        let name = self.name(stem);
        self.params.push(format!("%{name}: {ty}"));
        format!("%{name}")
    }

    pub(crate) fn line(&mut self, line: impl Display) {
        self.lines.push(line.to_string());
    }

    pub(crate) fn value(&mut self, stem: &str, operation: impl Display) -> Operand {
        let name = self.name(stem);
        self.line(format_args!("%{name} = {operation}"));
        format!("%{name}")
    }

    /// Starts a block, and gives the label of the one before.
    pub(crate) fn label(&mut self, label: String) -> String {
        self.line(format_args!("{label}:"));
        std::mem::replace(&mut self.block, label)
    }

    pub(crate) fn phi(&mut self, stem: &str, ty: &str, from: &str, first: &str) -> Phi {
        let value = self.value(stem, format_args!("phi {ty} [{from}: {first}"));
        Phi { value, line: self.lines.len() - 1 }
    }

    pub(crate) fn close_phi(&mut self, phi: &Phi, next: &str) {
        self.lines[phi.line] += &format!(", {}: {next}]", self.block);
    }

    /// Starts a loop of `bound` trips, which carries values of these types from these starts.
    pub(crate) fn open(&mut self, bound: &str, hint: &str, carried: &[(&str, Operand)]) -> Open {
        let style = self.choices.pick(&[
            Style::Up("ult"),
            Style::Up("ne"),
            Style::Up("slt"),
            Style::Up("ult"),
            Style::Down,
            Style::Down,
            Style::While,
            Style::Up("ne"),
            Style::Disguised,
        ]);
        let (label, index_type) = (self.name("loop"), self.index);
        let skip = (style != Style::While && bound.starts_with('%')).then(|| {
            (self.block.clone(), carried.iter().map(|(_, first)| first.clone()).collect())
        });
        if skip.is_some() {
            let any = self.value("any", format_args!("sgt {bound}, 0"));
            self.line(format_args!("br {any}, {label}, {label}.end"));
        } else {
            self.line(format_args!("jump {label}"));
        }
        self.line(format_args!("{label}: {hint}"));
        let from = std::mem::replace(&mut self.block, label.clone());
        let index = self.phi("i", index_type, &from, "0");
        let left = (style == Style::Down).then(|| self.phi("left", index_type, &from, bound));
        let phis =
            carried.iter().map(|(ty, first)| self.phi("carried", ty, &from, first)).collect();
        if style == Style::While {
            let more = self.value("more", format_args!("slt {}, {bound}", index.value));
            self.line(format_args!("br {more}, {label}.body, {label}.end"));
            self.label(format!("{label}.body"));
        }
        let types = carried.iter().map(|&(ty, _)| ty.to_owned()).collect();
        Open { index, phis, style, bound: bound.into(), left, label, skip, types }
    }

    /// Ends a loop that carries `next` around, and gives those values as they are after it.
    pub(crate) fn close(&mut self, open: Open, next: &[Operand]) -> Vec<Operand> {
        let Open { index, phis, style, bound, left, label, skip, types } = open;
        let stepped = self.value("next", format_args!("add {}, 1", index.value));
        self.close_phi(&index, &stepped);
        phis.iter().zip(next).for_each(|(phi, next)| self.close_phi(phi, next));
        let (onward, out) = (format!("{label}, {label}.end"), format!("{label}.end, {label}"));
        let (test, targets) = match (style, left) {
            (Style::Up(relation), _) => (format!("{relation} {stepped}, {bound}"), onward),
            (_, Some(left)) => {
                let rest = self.value("rest", format_args!("sub {}, 1", left.value));
                self.close_phi(&left, &rest);
                (format!("eq {rest}, 0"), out)
            }
            (Style::While, _) => {
                self.line(format_args!("jump {label}"));
                self.label(format!("{label}.end"));
                return phis.into_iter().map(|phi| phi.value).collect();
            }
            _ => {
                let gap = self.value("gap", format_args!("sub {bound}, {stepped}"));
                (format!("ne {gap}, 0"), onward)
            }
        };
        let test = self.value("test", test);
        self.line(format_args!("br {test}, {targets}"));
        let latch = self.label(format!("{label}.end"));
        let Some((from, firsts)) = skip else { return next.to_vec() };
        let merge = |((ty, first), next)| {
            self.value("after", format_args!("phi {ty} [{from}: {first}, {latch}: {next}]"))
        };
        types.iter().zip(firsts).zip(next).map(merge).collect()
    }
}
