//! Writes terms as SMT-LIB in the logic QF_UFBV. A condition is a vector of one bit.

use std::fmt::Write;

use pipeproof_ir::{Prim, Relation};
use rustc_hash::FxHashSet;

use crate::{Head, Id, Node, Store, Undefined};

/// Declarations, definitions and assertions.
pub struct Script<'g, G: Store> {
    graph: &'g G,
    undefined: Undefined,
    describe: &'g dyn Fn(G::Symbol) -> String,
    defined: FxHashSet<Id>,
    functions: FxHashSet<String>,
    unknowns: usize,
    text: String,
}

impl<'g, G: Store> Script<'g, G> {
    /// `describe` gives the readable part of a symbol's name.
    pub fn new(
        graph: &'g G,
        undefined: Undefined,
        describe: &'g dyn Fn(G::Symbol) -> String,
    ) -> Self {
        let (defined, functions) = <_>::default();
        Self { graph, undefined, describe, defined, functions, unknowns: 0, text: String::new() }
    }

    /// The text.
    pub fn finish(self) -> String {
        self.text
    }

    /// Adds a line as it is.
    pub fn line(&mut self, line: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    /// The formula that says that `condition` is set.
    pub fn formula(&mut self, condition: Id) -> String {
        let needed = self.undefined.needed(self.graph, condition, &mut self.defined);
        needed.into_iter().for_each(|id| self.define_one(id));
        format!("(= {} #b1)", self.name(condition))
    }

    /// How to refer to `id`.
    fn name(&mut self, id: Id) -> String {
        let bits = self.graph.bits(id);
        if self.undefined.is_fresh(self.graph, id) {
            self.unknowns += 1;
            let name = format!("undef{}", self.unknowns);
            self.line(format_args!("(declare-const {name} (_ BitVec {bits}))"));
            return name;
        }
        match *self.graph.node(id) {
            Node::Constant(value) => literal(value, bits),
            Node::Undefined => format!("undef.{bits}"),
            Node::Symbol(symbol) => match (self.describe)(symbol) {
                description if description.is_empty() => id.to_string(),
                description => quoted(&format!("{id} {description}")),
            },
            _ => id.to_string(),
        }
    }

    fn define_one(&mut self, id: Id) {
        let (graph, name) = (self.graph, self.name(id));
        let bits = graph.bits(id);
        let body = match graph.node(id) {
            Node::Constant(_) => return,
            Node::Symbol(_) | Node::Undefined | Node::MaybeUndefined(_) => {
                return self.line(format_args!("(declare-const {name} (_ BitVec {bits}))"));
            }
            Node::Sum(constant, parts) => {
                parts.iter().fold(literal(*constant, bits), |sum, &(part, multiple)| {
                    let (part, opposite) = (self.name(part), multiple.wrapping_neg());
                    // A small multiple makes a far smaller circuit than its complement.
                    match opposite & pipeproof_ir::mask(bits) {
                        small if small < multiple => {
                            format!("(bvsub {sum} (bvmul {} {part}))", literal(small, bits))
                        }
                        _ => format!("(bvadd {sum} (bvmul {} {part}))", literal(multiple, bits)),
                    }
                })
            }
            Node::Apply(head, args) => self.application(*head, bits, args),
        };
        self.line(format_args!("(define-fun {name} () (_ BitVec {bits}) {body})"));
    }

    fn application(&mut self, head: Head, bits: u32, args: &[Id]) -> String {
        let names: Vec<String> = args.iter().map(|&arg| self.name(arg)).collect();
        let all = names.join(" ");
        let Some(prim) = head.interpreted() else {
            let function = self.declare_function(head, bits, args);
            return if args.is_empty() { function } else { format!("({function} {all})") };
        };
        let added = bits.saturating_sub(self.graph.bits(args[0]));
        let pick = |relation| format!("(ite ({} {all}) {all})", relation_name(relation));
        let operator = match prim {
            Prim::Copy => return all,
            Prim::Compare(relation) => {
                return format!("(ite ({} {all}) #b1 #b0)", relation_name(relation));
            }
            Prim::Select => return format!("(ite (= {} #b1) {} {})", names[0], names[1], names[2]),
            Prim::UMin => return pick(Relation::Ult),
            Prim::UMax => return pick(Relation::Ugt),
            Prim::SMin => return pick(Relation::Slt),
            Prim::SMax => return pick(Relation::Sgt),
            Prim::ZExt => format!("(_ zero_extend {added})"),
            Prim::SExt => format!("(_ sign_extend {added})"),
            Prim::Extract(low) => format!("(_ extract {} {low})", low + bits - 1),
            Prim::Concat => "concat".into(),
            // SMT-LIB spells each of the others as the IR does.
            _ => format!("bv{prim:?}").to_lowercase(),
        };
        format!("({operator} {all})")
    }

    fn declare_function(&mut self, head: Head, bits: u32, args: &[Id]) -> String {
        let widths = args.iter().map(|&arg| self.graph.bits(arg));
        let operation = match head {
            Head::Prim(prim) => format!("{prim:?}"),
            Head::Opaque(number) => format!("op{number} {}", self.graph.opaque_name(number)),
        };
        let name = quoted(&format!("{operation} {:?} {bits}", widths.clone().collect::<Vec<_>>()));
        if self.functions.insert(name.clone()) {
            let sorts: Vec<String> = widths.map(|bits| format!("(_ BitVec {bits})")).collect();
            self.line(format_args!("(declare-fun {name} ({}) (_ BitVec {bits}))", sorts.join(" ")));
        }
        name
    }
}

fn literal(value: u128, bits: u32) -> String {
    format!("(_ bv{value} {bits})")
}

/// A quoted symbol. Each name starts with a number of its own, so replacing characters is safe.
fn quoted(name: &str) -> String {
    let allowed = |c: char| c == ' ' || c.is_ascii_graphic() && c != '|' && c != '\\';
    format!("|{}|", name.replace(|c| !allowed(c), "?"))
}

fn relation_name(relation: Relation) -> String {
    match relation {
        Relation::Eq => "=".into(),
        Relation::Ne => "distinct".into(),
        ordering => format!("bv{ordering:?}").to_lowercase(),
    }
}
