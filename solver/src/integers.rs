//! Writes terms as SMT-LIB over the integers, in which counters are far cheaper to reason about
//! than as circuits.
//!
//! A term becomes some integer that is congruent to it, so sums and truncations cost nothing. Only
//! where its signed or unsigned value is read is it reduced, by an unknown multiple of its modulus.
//! An operation that is not linear is only some function. So each run of the terms is a model, and
//! `unsat` here is `unsat` for bits too. Products need no more in most proofs.

use std::fmt::{Display, Write};

use pipeproof_ir::{Prim, Relation, mask, signed};
use rustc_hash::{FxHashMap, FxHashSet};

use self::Reading::{Signed, Unsigned};
use crate::{Head, Id, Node, Store, Undefined};

/// How bits are read as a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reading {
    Signed,
    Unsigned,
}

/// An integer, and the reading that it already is, if any.
type Number = (String, Option<Reading>);

pub(crate) struct Integers<'g, G> {
    graph: &'g G,
    undefined: Undefined,
    defined: FxHashSet<Id>,
    readings: FxHashMap<(Id, Reading), String>,
    /// The values of the terms that have only one. An unsimplified term may spell a step as a sum.
    constants: FxHashMap<Id, u128>,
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

fn literal(value: u128, bits: u32, reading: Reading) -> String {
    match (reading, signed(value, bits)) {
        (Signed, negative @ ..0) => format!("(- {})", negative.unsigned_abs()),
        _ => value.to_string(),
    }
}

/// The reading in which a number of this width is likeliest to be small.
fn natural(bits: u32) -> Reading {
    if bits == 1 { Unsigned } else { Signed }
}

impl<'g, G: Store> Integers<'g, G> {
    pub(crate) fn new(graph: &'g G, undefined: Undefined) -> Self {
        let (defined, readings, constants, functions, unknowns, text, assertions) = <_>::default();
        let is_exact = true;
        Self {
            graph,
            undefined,
            defined,
            readings,
            constants,
            functions,
            unknowns,
            text,
            assertions,
            is_exact,
        }
    }

    pub(crate) fn assume(&mut self, condition: Id) {
        let needed = self.undefined.needed(self.graph, condition, &mut self.defined);
        needed.into_iter().for_each(|id| self.define(id));
        let is_set = self.is_set(condition);
        self.assert(is_set);
    }

    fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    fn assert(&mut self, formula: impl Display) {
        self.assertions += 1;
        self.line(format_args!("(assert {formula})"));
    }

    fn bound(&mut self, value: &str, bits: u32, reading: Reading) {
        let least = if reading == Signed { 1 << (bits - 1) } else { 0 };
        let [least, most] = [least, least ^ mask(bits)].map(|it| literal(it, bits, reading));
        self.assert(format_args!("(<= {least} {value} {most})"));
    }

    fn unknown(&mut self) -> String {
        self.unknowns += 1;
        let name = format!("k{}", self.unknowns);
        self.line(format_args!("(declare-const {name} Int)"));
        name
    }

    /// Some integer that is congruent to `id`.
    fn value(&mut self, id: Id) -> String {
        match self.constants.get(&id) {
            _ if self.undefined.is_fresh(self.graph, id) => self.unknown(),
            Some(&value) => literal(value, self.graph.bits(id), Signed),
            None => id.to_string(),
        }
    }

    fn read(&mut self, id: Id, reading: Reading) -> String {
        let bits = self.graph.bits(id);
        if let Some(&value) = self.constants.get(&id) {
            return literal(value, bits, reading);
        } else if let Some(known) = self.readings.get(&(id, reading)) {
            return known.clone();
        }
        let reduced = format!("(- {} (* {} {}))", self.value(id), power(bits), self.unknown());
        self.bound(&reduced, bits, reading);
        if !self.undefined.is_fresh(self.graph, id) {
            self.readings.insert((id, reading), reduced.clone());
        }
        reduced
    }

    fn is_set(&mut self, bit: Id) -> String {
        format!("(= {} 1)", self.read(bit, Unsigned))
    }

    fn define(&mut self, id: Id) {
        let (graph, bits) = (self.graph, self.graph.bits(id));
        let (body, reading) = match graph.node(id) {
            Node::Constant(value) => return self.constants.extend([(id, *value)]),
            Node::Symbol(_) | Node::Undefined | Node::MaybeUndefined(_) => {
                self.line(format_args!("(declare-const {id} Int)"));
                self.readings.insert((id, natural(bits)), id.to_string());
                return self.bound(&id.to_string(), bits, natural(bits));
            }
            Node::Sum(constant, parts) => {
                let product = |&(part, multiple)| {
                    format!(" (* {} {})", literal(multiple, bits, Signed), self.value(part))
                };
                let products: String = parts.iter().map(product).collect();
                (format!("(+ {}{products})", literal(*constant, bits, Signed)), None)
            }
            Node::Apply(head, args) => {
                if let Some(prim) = head.interpreted()
                    && args.iter().all(|arg| self.constants.contains_key(arg))
                {
                    let values =
                        [0, 1, 2].map(|at| args.get(at).map_or(0, |it| self.constants[it]));
                    let value = prim.evaluate(values, graph.bits(args[0]), bits);
                    return self.constants.extend([(id, value)]);
                }
                let linear = head.interpreted().and_then(|prim| self.linear(prim, bits, args));
                linear.unwrap_or_else(|| self.some_function(*head, bits, args))
            }
        };
        self.line(format_args!("(define-fun {id} () Int {body})"));
        self.readings.extend(reading.map(|reading| ((id, reading), id.to_string())));
    }

    fn linear(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Option<Number> {
        use Relation::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let (a, b, from) = (args[0], args[args.len().min(2) - 1], self.graph.bits(args[0]));
        let bit = |test| (format!("(ite {test} 1 0)"), Some(Unsigned));
        let reading = match prim {
            Prim::SMin | Prim::SMax | Prim::SExt | Prim::SDiv | Prim::SRem => Signed,
            Prim::Compare(Slt | Sle | Sgt | Sge) => Signed,
            Prim::Compare(Eq | Ne) => natural(from),
            _ => Unsigned,
        };
        let operator = match prim {
            Prim::Compare(Eq) => "=",
            Prim::Compare(Ne) | Prim::Xor => "distinct",
            Prim::Compare(Ult | Slt) | Prim::UMin | Prim::SMin => "<",
            Prim::Compare(Ule | Sle) => "<=",
            Prim::Compare(Ugt | Sgt) | Prim::UMax | Prim::SMax => ">",
            Prim::Compare(Uge | Sge) => ">=",
            Prim::Add => "+",
            Prim::Sub => "-",
            Prim::And => "and",
            Prim::Or => "or",
            Prim::UDiv | Prim::SDiv => "div",
            Prim::URem | Prim::SRem => "mod",
            _ => "*",
        };
        let is_swapped = prim == Prim::Mul && self.constants.contains_key(&a);
        let constant = self.constants.get(if is_swapped { &a } else { &b }).copied();
        Some(match (prim, constant) {
            (Prim::Copy | Prim::Extract(0), _) => (self.value(a), None),
            (Prim::ZExt | Prim::SExt, _) => (self.read(a, reading), Some(reading)),
            (Prim::Extract(low), _) => {
                (format!("(div {} {})", self.read(a, Unsigned), power(low)), None)
            }
            (Prim::Concat, _) => {
                let (high, low) = (self.read(a, Unsigned), self.read(b, Unsigned));
                (format!("(+ (* {} {high}) {low})", power(bits - from)), Some(Unsigned))
            }
            (Prim::Select, _) => {
                let [then, otherwise] = [b, args[2]].map(|arm| self.value(arm));
                (format!("(ite {} {then} {otherwise})", self.is_set(a)), None)
            }
            (Prim::Add | Prim::Sub, _) | (Prim::Mul, Some(_)) => {
                (format!("({operator} {} {})", self.value(a), self.value(b)), None)
            }
            (Prim::Shl, Some(by)) if by < bits.into() => {
                (format!("(* {} {})", self.value(a), power(by as u32)), None)
            }
            (Prim::Compare(_) | Prim::Xor, _) if bits == 1 => {
                bit(format!("({operator} {} {})", self.read(a, reading), self.read(b, reading)))
            }
            (Prim::And | Prim::Or, _) if bits == 1 => {
                bit(format!("({operator} {} {})", self.is_set(a), self.is_set(b)))
            }
            (Prim::UMin | Prim::UMax | Prim::SMin | Prim::SMax, _) => {
                let both = format!("{} {}", self.read(a, reading), self.read(b, reading));
                (format!("(ite ({operator} {both}) {both})"), Some(reading))
            }
            // One run of set bits.
            (Prim::And, Some(kept @ 1..))
                if kept >> kept.trailing_zeros() == mask(kept.count_ones()) =>
            {
                let (whole, low) = (self.value(a), kept.trailing_zeros());
                let [upto, below] = [low + kept.count_ones(), low].map(power);
                (format!("(- (mod {whole} {upto}) (mod {whole} {below}))"), Some(Unsigned))
            }
            (Prim::UDiv | Prim::URem, Some(by @ 1..)) => {
                (format!("({operator} {} {by})", self.read(a, Unsigned)), Some(Unsigned))
            }
            (Prim::SDiv | Prim::SRem, Some(by)) if signed(by, bits) > 0 => {
                let a = self.read(a, Signed);
                let mirrored = format!("(- ({operator} (- {a}) {by}))");
                (format!("(ite (< {a} 0) {mirrored} ({operator} {a} {by}))"), Some(Signed))
            }
            _ => return None,
        })
    }

    fn some_function(&mut self, head: Head, bits: u32, args: &[Id]) -> Number {
        self.is_exact &= head.interpreted().is_none();
        let (graph, count) = (self.graph, self.functions.len());
        let widths = args.iter().map(|&arg| graph.bits(arg)).collect();
        let number = *self.functions.entry((head, bits, widths)).or_insert(count);
        if number == count {
            self.line(format_args!("(declare-fun f{number} ({}) Int)", "Int ".repeat(args.len())));
        }
        let values: Vec<_> =
            args.iter().map(|&it| self.read(it, natural(graph.bits(it)))).collect();
        let applied = match (head, &values[..]) {
            (_, []) => format!("f{number}"),
            (Head::Prim(Prim::Mul), [a, b]) => {
                format!("(ite (< {a} {b}) (f{number} {a} {b}) (f{number} {b} {a}))")
            }
            _ => format!("(f{number} {})", values.join(" ")),
        };
        self.bound(&applied, bits, natural(bits));
        (applied, Some(natural(bits)))
    }
}
