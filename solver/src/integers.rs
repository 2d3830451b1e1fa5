//! Writes terms as SMT-LIB over the integers, in which counters are far cheaper to reason about
//! than as circuits.
//!
//! A term is its unsigned value. A sum is reduced by some multiple of
//! its modulus. An operation that is not linear is only some function, so that each run of the terms
//! is a model, and `unsat` here is `unsat` for bits too. Products need no more in most proofs.

use std::fmt::{Display, Write};

use pipeproof_ir::{Prim, Relation, mask, signed};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Head, Id, Node, Store, Undefined};

pub(crate) struct Integers<'g, G> {
    graph: &'g G,
    undefined: Undefined,
    defined: FxHashSet<Id>,
    functions: FxHashMap<(Head, u32, Vec<u32>), usize>,
    unknowns: usize,
    pub(crate) text: String,
    /// How many assertions the text has.
    pub(crate) assertions: usize,
    /// Whether it leaves out nothing that the logic of bits knows.
    pub(crate) is_exact: bool,
}

/// Two to the power `bits`, which may not fit a `u128`.
fn power(bits: u32) -> String {
    format!("(+ 1 {})", mask(bits))
}

fn as_signed(value: &str, bits: u32) -> String {
    format!("(ite (< {value} {}) {value} (- {value} {}))", power(bits - 1), power(bits))
}

/// The number of least size that `value` stands for.
fn nearest(value: u128, bits: u32) -> String {
    match signed(value, bits) {
        negative @ ..0 => format!("(- {})", negative.unsigned_abs()),
        positive => positive.to_string(),
    }
}

fn field(value: &str, low: u32, bits: u32) -> String {
    format!("(mod (div {value} {}) {})", power(low), power(bits))
}

fn comparison(relation: Relation, a: &str, b: &str, bits: u32) -> String {
    use Relation::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let operator = match relation {
        Eq => "=",
        Ne => "distinct",
        Ult | Slt => "<",
        Ule | Sle => "<=",
        Ugt | Sgt => ">",
        Uge | Sge => ">=",
    };
    match relation {
        Slt | Sle | Sgt | Sge => {
            format!("({operator} {} {})", as_signed(a, bits), as_signed(b, bits))
        }
        _ => format!("({operator} {a} {b})"),
    }
}

impl<'g, G: Store> Integers<'g, G> {
    pub(crate) fn new(graph: &'g G, undefined: Undefined) -> Self {
        let (defined, functions, unknowns, text, assertions) = <_>::default();
        Self { graph, undefined, defined, functions, unknowns, text, assertions, is_exact: true }
    }

    pub(crate) fn assume(&mut self, condition: Id) {
        let needed = self.undefined.needed(self.graph, condition, &mut self.defined);
        needed.into_iter().for_each(|id| self.define(id));
        let value = self.value(condition);
        self.assert(format_args!("(= {value} 1)"));
    }

    fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    fn assert(&mut self, formula: impl Display) {
        self.assertions += 1;
        self.line(format_args!("(assert {formula})"));
    }

    fn bounded(&mut self, value: String, bits: u32) -> String {
        self.assert(format_args!("(<= 0 {value} {})", mask(bits)));
        value
    }

    fn unknown(&mut self) -> String {
        self.unknowns += 1;
        let name = format!("k{}", self.unknowns);
        self.line(format_args!("(declare-const {name} Int)"));
        name
    }

    fn wrapped(&mut self, value: String, bits: u32) -> String {
        let laps = self.unknown();
        self.bounded(format!("(- {value} (* {} {laps}))", power(bits)), bits)
    }

    /// How to refer to `id`, as an integer.
    fn value(&mut self, id: Id) -> String {
        match self.graph.node(id) {
            _ if self.undefined.is_fresh(self.graph, id) => {
                let any = self.unknown();
                self.bounded(any, self.graph.bits(id))
            }
            Node::Constant(value) => value.to_string(),
            _ => id.to_string(),
        }
    }

    fn define(&mut self, id: Id) {
        let (graph, bits) = (self.graph, self.graph.bits(id));
        let body = match graph.node(id) {
            Node::Constant(_) => return,
            Node::Symbol(_) | Node::Undefined | Node::MaybeUndefined(_) => {
                self.line(format_args!("(declare-const {id} Int)"));
                return drop(self.bounded(id.to_string(), bits));
            }
            Node::Sum(constant, parts) => {
                let product = |&(part, multiple)| {
                    format!(" (* {} {})", nearest(multiple, bits), self.value(part))
                };
                let products: String = parts.iter().map(product).collect();
                self.wrapped(format!("(+ {}{products})", nearest(*constant, bits)), bits)
            }
            Node::Apply(head, args) => {
                let values: Vec<String> = args.iter().map(|&arg| self.value(arg)).collect();
                let linear = head.interpreted().and_then(|it| self.linear(it, bits, args, &values));
                linear.unwrap_or_else(|| self.some_function(*head, bits, args, &values))
            }
        };
        self.line(format_args!("(define-fun {id} () Int {body})"));
    }

    fn linear(&mut self, prim: Prim, bits: u32, args: &[Id], values: &[String]) -> Option<String> {
        let [a, b, c] = [0, 1, 2].map(|at| values.get(at).map_or("", String::as_str));
        let (from, bit) = (self.graph.bits(args[0]), |test| format!("(ite {test} 1 0)"));
        let pick = |relation| format!("(ite {} {a} {b})", comparison(relation, a, b, bits));
        let constant = args.get(1).and_then(|&second| match self.graph.node(second) {
            Node::Constant(value) => Some(*value),
            _ => None,
        });
        Some(match (prim, constant) {
            (Prim::Copy | Prim::ZExt, _) => a.into(),
            (Prim::Compare(relation), _) => bit(comparison(relation, a, b, from)),
            (Prim::Select, _) => format!("(ite (= {a} 1) {b} {c})"),
            (Prim::And, _) if bits == 1 => bit(format!("(and (= {a} 1) (= {b} 1))")),
            (Prim::Or, _) if bits == 1 => bit(format!("(or (= {a} 1) (= {b} 1))")),
            (Prim::Xor, _) if bits == 1 => bit(format!("(xor (= {a} 1) (= {b} 1))")),
            (Prim::UMin, _) => pick(Relation::Ult),
            (Prim::UMax, _) => pick(Relation::Ugt),
            (Prim::SMin, _) => pick(Relation::Slt),
            (Prim::SMax, _) => pick(Relation::Sgt),
            (Prim::Extract(low), _) => field(a, low, bits),
            (Prim::Concat, _) => format!("(+ (* {} {a}) {b})", power(bits - from)),
            (Prim::SExt, _) => self.wrapped(as_signed(a, from), bits),
            (Prim::Add, _) => self.wrapped(format!("(+ {a} {b})"), bits),
            (Prim::Sub, _) => self.wrapped(format!("(- {a} {b})"), bits),
            (Prim::Mul, Some(by)) => self.wrapped(format!("(* {} {a})", nearest(by, bits)), bits),
            (Prim::Shl, Some(by)) if by < bits.into() => {
                self.wrapped(format!("(* {} {a})", power(by as u32)), bits)
            }
            // One run of set bits.
            (Prim::And, Some(kept @ 1..))
                if kept >> kept.trailing_zeros() == mask(kept.count_ones()) =>
            {
                let low = kept.trailing_zeros();
                format!("(* {} {})", power(low), field(a, low, kept.count_ones()))
            }
            (Prim::UDiv, Some(1..)) => format!("(div {a} {b})"),
            (Prim::URem, Some(1..)) => format!("(mod {a} {b})"),
            (Prim::SDiv | Prim::SRem, Some(by)) if signed(by, bits) > 0 => {
                let (a, operator) =
                    (as_signed(a, bits), if prim == Prim::SDiv { "div" } else { "mod" });
                let mirrored = format!("(- ({operator} (- {a}) {b}))");
                self.wrapped(format!("(ite (< {a} 0) {mirrored} ({operator} {a} {b}))"), bits)
            }
            _ => return None,
        })
    }

    fn some_function(&mut self, head: Head, bits: u32, args: &[Id], values: &[String]) -> String {
        self.is_exact &= head.interpreted().is_none();
        let (widths, count) = (args.iter().map(|&it| self.graph.bits(it)), self.functions.len());
        let number = *self.functions.entry((head, bits, widths.collect())).or_insert(count);
        if number == count {
            self.line(format_args!("(declare-fun f{number} ({}) Int)", "Int ".repeat(args.len())));
        }
        let applied = match (head, values) {
            (_, []) => format!("f{number}"),
            (Head::Prim(Prim::Mul), [a, b]) => {
                format!("(ite (< {a} {b}) (f{number} {a} {b}) (f{number} {b} {a}))")
            }
            _ => format!("(f{number} {})", values.join(" ")),
        };
        self.bounded(applied, bits)
    }
}
