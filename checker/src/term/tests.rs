//! Holds the simplifier against Z3, and against the meaning of undefined bits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cranelift_entity::EntityRef;
use pipeproof_ir::{Block, Prim, Relation, mask};
use pipeproof_solver::{Answer, Budget, Question, Store, Theory, Undefined};

use super::{Graph, Head, Id, Node, Symbol, Term, Terms};

/// Each rewrite, as two terms that must have one normal form. `x`, `y` and `z` are as wide as the
/// numbers; `h` and `g` half as wide; `b` and `c` are bits; `m` and `n` have four; `i` is an
/// iteration count; `u` is undefined.
const RULES: &[(&str, &str)] = &[
    ("(add 3 4)", "7"),
    ("(add x (sub y x))", "y"),
    ("(add (add x 1) (add y 2))", "(add (add y x) 3)"),
    ("(mul 3 (add x 1))", "(add (add x 3) (shl x 1))"),
    ("(mul x y)", "(mul y x)"),
    ("(mul i (add x 1))", "(add (mul x i) i)"),
    ("(mul x (add i 2))", "(add (mul x i) (shl x 1))"),
    ("(xor x -1)", "(sub -1 x)"),
    ("(xor x 0)", "x"),
    ("(xor x x)", "0"),
    ("(xor x y)", "(xor y x)"),
    ("(and x 0)", "0"),
    ("(and -1 x)", "x"),
    ("(and x x)", "x"),
    ("(and x 1)", "(zext (bit x))"),
    ("(or x 0)", "x"),
    ("(or x -1)", "-1"),
    ("(or x x)", "x"),
    ("(shl x 0)", "x"),
    ("(shl x 127)", "0"),
    ("(lshr x 127)", "0"),
    ("(ashr x 127)", "(ashr x 126)"),
    ("(lshr x half)", "(zext (hi x))"),
    ("(ashr x half)", "(sext (hi x))"),
    ("(cat (hi x) (lo x))", "x"),
    ("(hi (cat h g))", "h"),
    ("(lo (cat h g))", "g"),
    ("(bit (hi x))", "(bit (lshr x half))"),
    ("(lo (sext h))", "h"),
    ("(lo (sext (lo h)))", "(lo (ashr (shl (sext (lo h)) 0) 0))"),
    ("(lo (add (sext h) (zext g)))", "(add h g)"),
    ("(lo (lshr (cat h g) 1))", "(lo (ashr (cat h g) 1))"),
    ("(sext (lo (sext (lo h))))", "(sext (lo h))"),
    ("(sext (lo (zext (lo h))))", "(zext (lo h))"),
    ("(zext (not b))", "(sub 1 (zext b))"),
    ("(sext b)", "(sub 0 (zext b))"),
    ("(select b x x)", "x"),
    ("(select true x y)", "x"),
    ("(select (not b) x y)", "(select b y x)"),
    ("(select b (add x 1) x)", "(add x (zext b))"),
    ("(select b true c)", "(or b c)"),
    ("(select b c false)", "(and b c)"),
    ("(udiv (select b 8 4) 2)", "(select b 4 2)"),
    ("(slt (select b -1 1) 0)", "b"),
    ("(add b c)", "(xor b c)"),
    ("(mul b c)", "(and b c)"),
    ("(eq b c)", "(not (xor b c))"),
    ("(or b c)", "(not (and (not b) (not c)))"),
    ("(and b (not b))", "false"),
    ("(xor b (xor (not c) b))", "(not c)"),
    ("(eq (add x 1) (add y 3))", "(eq (sub y x) -2)"),
    ("(eq (add x 1) x)", "false"),
    ("(eq (add (zext b) (zext c)) 0)", "(and (not b) (not c))"),
    ("(eq (add (zext b) (zext c)) 2)", "(and b c)"),
    ("(eq (sub (zext b) (zext c)) 1)", "(and b (not c))"),
    ("(ne x y)", "(not (eq x y))"),
    ("(ugt x y)", "(not (uge y x))"),
    ("(ule x y)", "(not (ult y x))"),
    ("(sgt x y)", "(not (sge y x))"),
    ("(sle x y)", "(not (slt y x))"),
    ("(ult x x)", "false"),
    ("(ult x 0)", "false"),
    ("(ult -1 x)", "false"),
    ("(ult (add (mul 3 (zext n)) 5) (add (zext n) 1))", "false"),
    ("(slt (mul -2 (zext n)) 1)", "true"),
    ("(lo (add (cat (lo u) h) x))", "(add h (lo x))"),
    ("(lo (select b (cat (lo u) h) x))", "(select b h (lo x))"),
    ("(and (cat (lo u) h) 3)", "(zext (and h (lo 3)))"),
    ("(hi (shl (cat (lo u) h) half))", "h"),
];

fn parse<'t>(terms: &Terms, bits: u32, tokens: &mut impl Iterator<Item = &'t str>) -> Option<Term> {
    let symbol = |name: &str, bits| terms.symbol(bits, Symbol::Fresh(name.as_bytes()[0].into()));
    let name = match tokens.next()? {
        ")" => return None,
        "(" => tokens.next()?,
        name @ ("x" | "y" | "z") => return Some(symbol(name, bits)),
        name @ ("h" | "g") => return Some(symbol(name, bits / 2)),
        name @ ("b" | "c") => return Some(symbol(name, 1)),
        name @ ("m" | "n") => return Some(symbol(name, 4)),
        "i" => return Some(terms.symbol(bits, Symbol::Count(Block::new(0)))),
        "u" => return Some(terms.undefined(bits)),
        "half" => return Some(terms.constant(bits, (bits / 2).into())),
        truth @ ("true" | "false") => return Some(terms.boolean(truth == "true")),
        number => return Some(terms.constant(bits, number.parse::<i128>().unwrap() as u128)),
    };
    let args: Vec<Term> = std::iter::from_fn(|| parse(terms, bits, tokens)).collect();
    let (first, last) = (terms.bits(args[0]), terms.bits(args[args.len() - 1]));
    let (prim, bits) = match name {
        "not" => return Some(terms.not(args[0])),
        "lo" => (Prim::Extract(0), first / 2),
        "hi" => (Prim::Extract(first / 2), first / 2),
        "bit" => (Prim::Extract(0), 1),
        "cat" => (Prim::Concat, first + last),
        "zext" => (Prim::ZExt, bits),
        "sext" => (Prim::SExt, bits),
        "select" => (Prim::Select, last),
        _ => match RELATIONS.iter().find(|it| format!("{it:?}").to_lowercase() == name) {
            Some(&relation) => (Prim::Compare(relation), 1),
            None => (
                *BINARY.iter().find(|it| format!("{it:?}").to_lowercase() == name).expect(name),
                last,
            ),
        },
    };
    Some(terms.prim(prim, bits, &args))
}

pub(crate) fn term(terms: &Terms, bits: u32, text: &str) -> Term {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    parse(terms, bits, &mut spaced.split_whitespace()).unwrap()
}

pub(crate) const RELATIONS: [Relation; 10] = {
    use Relation::*;
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]
};

pub(crate) const BINARY: [Prim; 17] = {
    use Prim::*;
    [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, UDiv, SDiv, URem, SRem, UMin, UMax, SMin, SMax]
};

/// Whether Z3 finds that the conditions can all hold.
pub(crate) fn is_satisfiable(terms: &Terms, conditions: &[Id]) -> bool {
    let (store, budget) = (&*terms.graph(), Budget::new(Duration::MAX, None));
    let question = Question { store, conditions, undefined: Undefined::Shared, budget };
    let (answer, _) = question.ask(Theory::Bits);
    assert!(!matches!(answer, Answer::Unknown), "Z3 gave up");
    matches!(answer, Answer::Sat(_))
}

/// Makes the simplifier wrong: it takes the low bits of `wide` to be `instead`.
pub(crate) fn plant_wrong_rewrite(terms: &Terms, wide: Term, instead: Term) {
    let slice = (wide.normal, 0, terms.bits(instead));
    terms.graph.borrow_mut().slices.insert(slice, instead.normal);
}

/// The condition that simplifying changed the value of `term`.
fn is_changed(terms: &Terms, term: Term) -> Id {
    terms.graph.borrow_mut().apply(Prim::Compare(Relation::Ne), 1, &[term.raw, term.normal])
}

#[test]
fn each_rewrite_happens_and_z3_proves_it_at_the_widths_in_use() {
    for bits in [8, 16, 32, 64] {
        for &(left, right) in RULES {
            let terms = Terms::new(true);
            let sides = [left, right].map(|text| term(&terms, bits, text));
            assert_eq!(sides[0], sides[1], "{left} is not {right} at {bits} bits");
            let changed = sides.map(|side| is_changed(&terms, side));
            let either = terms.graph.borrow_mut().apply(Prim::Or, 1, &changed);
            assert!(!is_satisfiable(&terms, &[either]), "{left} or {right} at {bits} bits");
        }
    }
}

#[test]
fn what_only_looks_like_a_rewrite_does_not_happen() {
    let pairs = [
        ("(sub u u)", "0"),
        ("(xor u u)", "0"),
        ("(eq u u)", "true"),
        ("(add u u)", "(shl u 1)"),
        ("(ult (mul 2 (zext n)) 30)", "true"),
        ("(ult (add (zext n) 2) (add (zext m) 1))", "false"),
        ("(ult (add (zext h) 1) 17)", "true"),
        ("(zext (add h g))", "(add (zext h) (zext g))"),
        ("(eq (add (zext b) (zext c)) 1)", "(and b (not c))"),
    ];
    let terms = Terms::new(false);
    for (left, right) in pairs {
        assert_ne!(term(&terms, 32, left), term(&terms, 32, right), "{left}");
    }
}

/// Seeded random terms, made of the shapes that the rules look for.
pub(crate) struct Generator<'t> {
    pub(crate) terms: &'t Terms,
    state: u64,
    widest: u32,
    has_undefined: bool,
    made: Vec<Term>,
}

impl<'t> Generator<'t> {
    pub(crate) fn new(terms: &'t Terms, seed: u64, widest: u32, has_undefined: bool) -> Self {
        Self { terms, state: seed, widest, has_undefined, made: Vec::new() }
    }

    pub(crate) fn below(&mut self, bound: u32) -> u32 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as u32 % bound
    }

    /// Mostly a number near 0, the sign bit, or the end of a low mask.
    pub(crate) fn number(&mut self, bits: u32) -> u128 {
        let near = [
            0,
            0,
            1 << (bits - 1),
            1 << self.below(bits),
            u128::from(self.state) * 0x9e37_79b9_7f4a_7c15,
        ];
        near[self.below(5) as usize].wrapping_add(self.below(5).into()).wrapping_sub(2) & mask(bits)
    }

    fn width(&mut self, least: u32, most: u32) -> u32 {
        [least, most, least + self.below(most - least + 1)][self.below(3) as usize]
    }

    fn term(&mut self, bits: u32, depth: u32) -> Term {
        let (terms, below) = (self.terms, depth.saturating_sub(1));
        let seen: Vec<Term> =
            self.made.iter().copied().filter(|&it| terms.bits(it) == bits).collect();
        let term = match self.below(if depth == 0 { 4 } else { 16 }) {
            0 if self.has_undefined => terms.undefined(bits),
            0 => terms.symbol(bits, Symbol::Count(Block::new(0))),
            1 => terms.constant(bits, self.number(bits)),
            2 if !seen.is_empty() => seen[self.below(seen.len() as u32) as usize],
            2 | 3 => terms.symbol(bits, Symbol::Fresh(self.below(2) as usize)),
            4 | 5 if bits == 1 => {
                let (relation, wide) = (
                    RELATIONS[self.below(10) as usize % [2, 10][self.below(2) as usize]],
                    self.width(1, self.widest),
                );
                terms.compare(relation, self.term(wide, below), self.term(wide, below / 2))
            }
            4 | 5 => {
                let (prim, narrow) =
                    ([Prim::ZExt, Prim::SExt][self.below(2) as usize], self.width(1, bits));
                terms.prim(prim, bits, &[self.term(narrow, below)])
            }
            6 | 7 => {
                let wide = self.width(bits, self.widest);
                terms.prim(
                    Prim::Extract(self.width(0, wide - bits)),
                    bits,
                    &[self.term(wide, below)],
                )
            }
            8 if bits > 1 => {
                let low = self.width(1, bits - 1);
                terms.prim(
                    Prim::Concat,
                    bits,
                    &[self.term(bits - low, below), self.term(low, below)],
                )
            }
            9 => terms.prim(
                Prim::Select,
                bits,
                &[self.term(1, below), self.term(bits, below), self.term(bits, below)],
            ),
            _ => {
                let choices = [2, 6, 9, BINARY.len() as u32][self.below(4) as usize];
                let (prim, shallow) = (BINARY[self.below(choices) as usize], self.below(depth));
                terms.binary(prim, self.term(bits, below), self.term(bits, shallow))
            }
        };
        self.made.push(term);
        term
    }

    /// A term, and all its parts.
    fn terms(mut self) -> Vec<Term> {
        let bits = self.width(1, self.widest);
        self.term(bits, 5);
        self.made
    }
}

#[test]
fn z3_proves_the_normal_forms_of_random_terms() {
    for seed in 0..300 {
        let terms = Terms::new(true);
        let made = Generator::new(&terms, seed, 6, false).terms();
        let changed: Vec<Id> = made.into_iter().map(|term| is_changed(&terms, term)).collect();
        let any =
            changed.into_iter().reduce(|a, b| terms.graph.borrow_mut().apply(Prim::Or, 1, &[a, b]));
        assert!(!is_satisfiable(&terms, &[any.unwrap()]), "seed {seed}");
    }
}

/// The value of each node under `roots`, by the meanings that the interpreter uses.
fn evaluate(
    graph: &Graph,
    roots: impl IntoIterator<Item = Id>,
    unknown: impl Fn(Id) -> u128,
) -> BTreeMap<Id, u128> {
    let mut values = BTreeMap::<Id, u128>::new();
    for id in graph.reachable(roots) {
        let add = |sum: u128, (part, factor): &(Id, u128)| {
            sum.wrapping_add(values[part].wrapping_mul(*factor))
        };
        let value = match graph.node(id) {
            Node::Constant(value) => *value,
            Node::Sum(constant, parts) => parts.iter().fold(*constant, add),
            Node::Apply(Head::Prim(prim), args) => {
                let operands = [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| values[arg]));
                prim.evaluate(operands, graph.bits(args[0]), graph.bits(id))
            }
            _ => unknown(id),
        };
        values.insert(id, value & mask(graph.bits(id)));
    }
    values
}

#[test]
fn random_terms_of_any_width_keep_their_values() {
    for seed in 0..3000 {
        let terms = Terms::new(true);
        let made = Generator::new(&terms, seed, [4, 32, 64, 128][seed as usize % 4], false).terms();
        for round in 0..4 {
            let graph = terms.graph();
            let unknown = |id: Id| {
                Generator::new(&terms, seed << 20 | round << 16 | id.index() as u64, 0, false)
                    .number(graph.bits(id))
            };
            let values =
                evaluate(&graph, made.iter().flat_map(|term| [term.raw, term.normal]), unknown);
            assert!(
                made.iter().all(|term| values[&term.raw] == values[&term.normal]),
                "seed {seed}"
            );
        }
    }
}

/// Every value that a narrow term can have, when each use of an undefined one picks its own.
fn possible_values(terms: &Terms, id: Id, seed: u64) -> BTreeSet<u128> {
    let graph = terms.graph();
    let symbol =
        |id: Id| Generator::new(terms, seed << 16 | id.index() as u64, 0, false).below(16).into();
    match graph.node(id) {
        _ if !graph.is_indefinite(id) => BTreeSet::from([evaluate(&graph, [id], symbol)[&id]]),
        Node::Apply(Head::Prim(prim), args) => {
            let [a, b, c] = [0, 1, 2].map(|at| {
                args.get(at).map_or(BTreeSet::from([0]), |&arg| possible_values(terms, arg, seed))
            });
            let (b, c) = (&b, &c);
            let all = a
                .iter()
                .flat_map(|&a| b.iter().flat_map(move |&b| c.iter().map(move |&c| [a, b, c])));
            all.map(|operands| prim.evaluate(operands, graph.bits(args[0]), graph.bits(id)))
                .collect()
        }
        _ => (0..=mask(graph.bits(id))).collect(),
    }
}

#[test]
fn random_terms_with_undefined_bits_keep_their_sets_of_values() {
    let mut refinements = 0;
    for seed in 0..2000 {
        let terms = Terms::new(true);
        let made = Generator::new(&terms, seed, 3, true).terms();
        let sets: Vec<_> =
            made.iter().map(|term| possible_values(&terms, term.raw, seed)).collect();
        for (&expected, allowed) in made.iter().zip(&sets) {
            assert_eq!(possible_values(&terms, expected.normal, seed), *allowed, "seed {seed}");
            for (&actual, values) in made.iter().zip(&sets) {
                if actual != expected && terms.refines(actual, expected) {
                    assert!(values.is_subset(allowed), "seed {seed}");
                    refinements += 1;
                }
            }
        }
    }
    assert!(refinements > 1000);
}
