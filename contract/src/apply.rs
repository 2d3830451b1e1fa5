//! Puts a contract on a pair of lowered functions.

use pipeproof_ir::{
    Builder, Function, Kind, Line, Prim, Relation, Terminator, Type, Value, signed, verify,
};

use crate::satisfy::is_satisfiable;
use crate::{Assumption, Clause, Contract, Error, Stated, Test};

/// What a name in a contract stands for: the low bits of a parameter of BEFORE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    /// The parameter's position.
    pub position: usize,
    /// How many of its bits are meant.
    pub bits: u32,
}

impl Input {
    /// The whole parameter with this name, or in this register. The sigil may be left out.
    pub fn named(function: &Function, name: &str) -> Option<Self> {
        let bare = |name: &str| name.trim_start_matches(['%', '$']).to_string();
        let is_meant = |spelling: Option<&str>| spelling.is_some_and(|it| bare(it) == bare(name));
        let position = function.params.iter().position(|param| {
            is_meant(function.values[param.value].name.as_deref())
                || is_meant(param.register.as_deref())
        })?;
        Some(Self { position, bits: function.bits(function.params[position].value) })
    }
}

impl Contract {
    /// Marks BEFORE's `noalias` parameters, and has both functions test the assumptions first.
    /// `find` says what a name stands for in BEFORE.
    pub fn apply(
        &self,
        [before, after]: [&mut Function; 2],
        find: impl Fn(&Function, &str) -> Option<Input>,
    ) -> Result<(), Error> {
        let mut tests: Vec<(Input, Test)> = Vec::new();
        for &Stated { ref clause, line } in &self.clauses {
            let input = |function: &Function, name: &str| {
                let cause =
                    || format!("{} has no input {name}, which `{clause}` names", function.name);
                find(function, name).ok_or_else(|| Error { line, cause: cause() })
            };
            match clause {
                Clause::Noalias(names) => {
                    for name in names {
                        let found = input(before, name)?;
                        mark_noalias(before, found).ok_or_else(|| Error {
                            line,
                            cause: format!("{name} is no pointer"),
                        })?;
                    }
                }
                Clause::Assume(assumption) => {
                    let found = input(before, &assumption.name)?;
                    tests.push((found, assumption.test));
                    check(before, assumption, found, &tests)
                        .map_err(|cause| Error { line, cause })?;
                }
                Clause::Returns(_) => {}
            }
        }
        // An input that AFTER lacks cannot matter to it, so there it goes untested.
        let theirs = tests.iter().filter_map(|&(input, test)| {
            let position = after.corresponding_param(before, input.position)?;
            let fits = after.bits(after.params[position].value) >= input.bits;
            fits.then_some((Input { position, ..input }, test))
        });
        let theirs: Vec<_> = theirs.collect();
        guard(before, &tests);
        guard(after, &theirs);
        Ok(())
    }
}

fn mark_noalias(function: &mut Function, input: Input) -> Option<()> {
    let ty = function.ty(function.params[input.position].value);
    let is_pointer = ty.kind() == Kind::Pointer && ty.bits() == input.bits;
    is_pointer.then(|| function.params[input.position].noalias = true)
}

/// Checks that `assumption`, the last of `tests`, fits its input and leaves it some value.
fn check(
    function: &Function,
    assumption: &Assumption,
    input: Input,
    tests: &[(Input, Test)],
) -> Result<(), String> {
    let (name, bits) = (&assumption.name, input.bits);
    let kind = function.ty(function.params[input.position].value).kind();
    if !matches!(kind, Kind::Int | Kind::Pointer) {
        return Err(format!("{name} is no integer"));
    }
    let number = match assumption.test {
        Test::Compare(_, number) => i128::from(number),
        Test::Congruent { modulus, .. } => modulus.into(),
    };
    if signed(number.cast_unsigned(), bits) != number {
        return Err(format!("{number} does not fit in {name}, a signed number of {bits} bits"));
    }
    let related = || tests.iter().filter(|it| it.0.position == input.position);
    if related().any(|it| it.0.bits != bits) {
        return Err(format!("another assumption is about {name} at another width: keep to one"));
    }
    match is_satisfiable(&related().map(|it| it.1).collect::<Vec<_>>(), bits) {
        true => Ok(()),
        false if related().count() == 1 => Err(format!("`{assumption}` is never true")),
        false => Err(format!("`{assumption}` contradicts the other assumptions about {name}")),
    }
}

/// Moves the entry's code behind a branch for each test. An ill-formed function is left as it is,
/// to be reported in its own terms.
fn guard(function: &mut Function, tests: &[(Input, Test)]) {
    if tests.is_empty() || verify(function).is_err() {
        return;
    }
    let mut out = Builder::resume(function.clone());
    let entry = out.function.entry();
    let line: Line = out.function.blocks[entry].line;
    out.line = line;
    let (body, excluded) = (out.block("contract"), out.block("excluded"));
    let empty = out.function.blocks[body].clone();
    out.function.blocks[body] = std::mem::replace(&mut out.function.blocks[entry], empty);
    let phis = out.function.blocks.values_mut().flat_map(|block| &mut block.phis);
    let sources = phis.flat_map(|phi| &mut phi.inputs).map(|(from, _)| from);
    let scopes = out.function.apart.iter_mut().filter_map(|it| it.within.as_mut());
    sources.chain(scopes).filter(|it| **it == entry).for_each(|it| *it = body);
    for (position, &(input, test)) in tests.iter().enumerate() {
        let condition = condition(&mut out, input, test);
        let is_last = position + 1 == tests.len();
        let then = if is_last { body } else { out.block(format!("contract{}", position + 1)) };
        out.terminate(Terminator::Branch { condition, then, otherwise: excluded });
        out.current = then;
    }
    *function = out.finish();
}

fn condition(out: &mut Builder, input: Input, test: Test) -> Value {
    let (ty, mut value) = (Type::int(input.bits), out.function.params[input.position].value);
    if out.function.bits(value) > input.bits {
        value = out.prim(Prim::Extract(0), ty, &[value]);
    }
    let mut with = |prim: Prim, value: Value, number: i64| {
        let number = out.constant(ty, i128::from(number).cast_unsigned());
        let ty = if matches!(prim, Prim::Compare(_)) { Type::BOOL } else { ty };
        out.prim(prim, ty, &[value, number])
    };
    let (modulus, remainder) = match test {
        Test::Compare(relation, number) => return with(Prim::Compare(relation), value, number),
        Test::Congruent { modulus, remainder } => (i64::from(modulus), i64::from(remainder)),
    };
    let equals = Prim::Compare(Relation::Eq);
    if modulus.count_ones() == 1 {
        let low = with(Prim::And, value, modulus - 1);
        return with(equals, low, remainder);
    }
    // The remainder of a negative number is negative.
    let left = with(Prim::SRem, value, modulus);
    let [above, below] = [remainder, remainder - modulus].map(|it| with(equals, left, it));
    out.binary(Prim::Or, above, below)
}
