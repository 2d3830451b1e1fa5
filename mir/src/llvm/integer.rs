//! What the integers of an IR function may be, and how they are sums of others.
//!
//! A value that breaks a flag or a range is poison, and an access through that is undefined. So all
//! this is true of whatever an address is computed from.

use pipeproof_ir::{Index, Interval, signed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Statement, local};
use super::function::attribute;
use crate::text;

/// How many operations of an index are looked through.
const MAX_DEPTH: u32 = 8;

/// The longest vector of any target, in units of the shortest.
const MAX_VSCALE: i128 = 1024;

/// How the bits of an integer are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    /// All the numbers of `bits` bits.
    pub(super) fn all(self, bits: u32) -> Interval {
        let least = if self == Self::Signed { -(1 << (bits - 1)) } else { 0 };
        Interval::new(least, least + (1 << bits) - 1)
    }

    /// The same bits as the numbers of `interval`, read in this way.
    fn read(self, interval: Interval, bits: u32) -> Interval {
        let all = self.all(bits);
        let mut shifted = [0, 1, -1].into_iter().map(|by| interval.plus(Interval::of(by << bits)));
        shifted.find(|it| it.is_within(all)).unwrap_or(all)
    }

    /// Whether `statement` has the flag which says that it does not overflow.
    fn is_kept_by(self, statement: &Statement) -> bool {
        statement.has_flag(self.word("nsw", "nuw"))
    }

    fn word(self, signed: &'static str, unsigned: &'static str) -> &'static str {
        if self == Self::Signed { signed } else { unsigned }
    }
}

/// What an integer may be, by [`Sign`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Ranges([Interval; 2]);

impl Ranges {
    /// Each way of reading the bits may bound the other.
    fn new(bits: u32, range: impl Fn(Sign) -> Option<Interval>) -> Self {
        let signs = [Sign::Signed, Sign::Unsigned];
        let [a, b] = signs.map(|sign| range(sign).map_or(sign.all(bits), |it| sign.read(it, bits)));
        Self([a.meet(Sign::Signed.read(b, bits)), b.meet(Sign::Unsigned.read(a, bits))])
    }
}

/// An operand of an integer type of at most 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Integer<'a> {
    pub(super) bits: u32,
    text: &'a str,
}

impl<'a> Integer<'a> {
    /// Reads `i64 %n`, after any flags and attributes.
    pub(super) fn typed(item: &'a str) -> Option<Self> {
        let bits = width(item)?;
        let start = text::find_outside(item, |at| at.starts_with(b" %")).or(item.rfind(' '))?;
        Some(Self { bits, text: &item[start + 1..] })
    }

    pub(super) fn constant(self) -> Option<i128> {
        let number: i128 = self.text.parse().ok()?;
        Some(signed(number.cast_unsigned() % (1 << self.bits), self.bits))
    }
}

/// The width of the first integer type in `text`, unless a bracket or a value comes first.
pub(super) fn width(mut text: &str) -> Option<u32> {
    loop {
        let end = text::find_outside(text, |at| at[0] == b' ').unwrap_or(text.len());
        let word = text[..end].trim_end_matches(',');
        match word.strip_prefix('i').and_then(|digits| digits.parse().ok()) {
            Some(_) if text[end..].trim_ascii_start().starts_with('*') => return None,
            Some(bits) => return (1..=64).contains(&bits).then_some(bits),
            None if word.starts_with(|it: char| it.is_ascii_lowercase()) && word != "ptr" => {
                text = text.get(end + 1..)?;
            }
            None => return None,
        }
    }
}

/// The ends of `range(i32 0, 8)`, of which the second is left out.
pub(super) fn stated_range(attributes: &str) -> Option<Vec<i128>> {
    let (start, end) = attribute(attributes, "range")?.split_once(", ")?;
    Some(vec![text::word(start).1.parse().ok()?, end.parse().ok()?])
}

/// The value on which the index with this name depends: `n` for `%n signed`.
pub(crate) fn value_behind(index: &str) -> Option<&str> {
    Some(index.strip_prefix('%')?.rsplit_once(' ')?.0)
}

/// A constant plus multiples of integers.
#[derive(Default)]
pub(super) struct Linear {
    pub(super) constant: i128,
    pub(super) indices: Vec<Index>,
}

impl Linear {
    fn variable(name: String, range: Interval, is_understood: bool) -> Self {
        let index = Index { name: Some(name.into()), scale: 1, range, is_understood };
        Self { constant: 0, indices: vec![index] }
    }

    pub(super) fn of(constant: i128) -> Self {
        Self { constant, indices: Vec::new() }
    }

    pub(super) fn add(&mut self, other: Self, factor: i128) -> Option<()> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        for index in other.indices {
            self.indices.push(Index { scale: index.scale.checked_mul(factor)?, ..index });
        }
        Some(())
    }

    fn range(&self) -> Interval {
        let parts = self.indices.iter().map(|it| it.range.times(it.scale));
        parts.fold(Interval::of(self.constant), Interval::plus)
    }
}

impl<'a> Statement<'a> {
    fn binary(&self) -> Option<(Integer<'a>, Integer<'a>)> {
        let mut items = self.items();
        let first = Integer::typed(items.next()?)?;
        Some((first, Integer { text: items.next()?, ..first }))
    }

    /// The operand of a cast, and the width of its result.
    fn cast(&self) -> Option<(Integer<'a>, u32)> {
        let (operand, ty) = self.items().next()?.rsplit_once(" to ")?;
        Integer::typed(operand).zip(width(ty))
    }

    /// The width of its result, if that is an integer.
    pub(super) fn width(&self) -> Option<u32> {
        match self.opcode {
            "zext" | "sext" | "trunc" => Some(self.cast()?.1),
            "select" => width(self.items().nth(1)?),
            "add" | "sub" | "mul" | "shl" | "lshr" | "ashr" | "and" | "or" | "xor" | "udiv"
            | "urem" | "srem" | "phi" | "load" | "call" | "invoke" => width(self.operands),
            _ => None,
        }
    }
}

type Known<'a> = FxHashMap<&'a str, Ranges>;

fn look_up(known: &Known, value: Integer, sign: Sign) -> Interval {
    let found = || Some(known.get(local(value.text)?)?.0[sign as usize]);
    let range = value.constant().map(Interval::of).or_else(found);
    range.map_or(sign.all(value.bits), |it| sign.read(it, value.bits))
}

/// The numbers from the first of `ends` up to the last, which may lie around the wrap.
fn between(ends: &[i128], bits: u32) -> Option<Interval> {
    let &[start, end] = ends else { return None };
    let more = end.checked_sub(start)?.checked_sub(1)?.rem_euclid(1 << bits);
    Some(Interval::new(start, start.checked_add(more)?))
}

impl<'a> Body<'a> {
    pub(super) fn range(&self, value: Integer, sign: Sign) -> Interval {
        look_up(self.ranges.get_or_init(|| self.find_ranges()), value, sign)
    }

    /// Goes over the function once. What is defined further down may be anything.
    fn find_ranges(&self) -> Known<'a> {
        let mut known = Known::default();
        for argument in &self.signature.arguments {
            if let Some((ends, bits)) = stated_range(argument.text).zip(width(argument.text)) {
                known.insert(&*argument.name, Ranges::new(bits, |_| between(&ends, bits)));
            }
        }
        for statement in &self.statements {
            if let Some((name, bits)) = statement.result.zip(statement.width()) {
                let ranges = Ranges::new(bits, |sign| self.derive(&known, statement, bits, sign));
                known.insert(name, ranges);
            }
        }
        known
    }

    /// Some numbers that have all the bits which `statement` may give.
    fn derive(
        &self,
        known: &Known,
        statement: &Statement,
        bits: u32,
        sign: Sign,
    ) -> Option<Interval> {
        let range = |value, sign| look_up(known, value, sign);
        match statement.opcode {
            "zext" if statement.has_flag("nneg") => {
                Some(range(statement.cast()?.0, Sign::Signed).meet(Sign::Unsigned.all(bits)))
            }
            "zext" => Some(range(statement.cast()?.0, Sign::Unsigned)),
            "sext" => Some(range(statement.cast()?.0, Sign::Signed)),
            "trunc" => Some(range(statement.cast()?.0, sign)),
            "select" => {
                let arms =
                    statement.items().skip(1).map(|it| Some(range(Integer::typed(it)?, sign)));
                arms.collect::<Option<Vec<_>>>()?.into_iter().reduce(Interval::join)
            }
            "phi" => self.derive_phi(known, statement, bits, sign),
            "load" | "call" | "invoke" => self.derive_result(known, statement, bits),
            _ => derive_binary(known, statement, sign),
        }
    }

    /// An input that only adds to the phi, and may not overflow, keeps it above the others.
    fn derive_phi(
        &self,
        known: &Known,
        phi: &Statement,
        bits: u32,
        sign: Sign,
    ) -> Option<Interval> {
        let counts_up = |text: &str| {
            let next = self.definition(local(text)?).filter(|it| it.opcode == "add")?;
            let (from, step) = next.binary().filter(|_| sign.is_kept_by(next))?;
            (local(from.text) == phi.result && step.constant()? >= 0).then_some(())
        };
        let range = |(text, _)| match counts_up(text) {
            Some(()) => Interval::of(sign.all(bits).greatest),
            None => look_up(known, Integer { bits, text }, sign),
        };
        phi.inputs()?.into_iter().map(range).reduce(Interval::join)
    }

    fn derive_result(&self, known: &Known, statement: &Statement, bits: u32) -> Option<Interval> {
        if let Some(node) = statement.attachment("!range") {
            return between(&self.metadata.integers(node)?, bits);
        }
        let call = statement.call()?;
        if let Some(ends) = stated_range(call.returns) {
            return between(&ends, bits);
        }
        let (sign, pick): (_, fn(i128, i128) -> i128) = match call.callee.rsplit_once('.')?.0 {
            "llvm.vscale" => return Some(self.vscale()),
            "llvm.umin" => (Sign::Unsigned, i128::min),
            "llvm.umax" => (Sign::Unsigned, i128::max),
            "llvm.smin" => (Sign::Signed, i128::min),
            "llvm.smax" => (Sign::Signed, i128::max),
            _ => return None,
        };
        let mut ranges =
            text::items(call.arguments).map(|it| Some(look_up(known, Integer::typed(it)?, sign)));
        let (a, b) = (ranges.next()??, ranges.next()??);
        Some(Interval::new(pick(a.least, b.least), pick(a.greatest, b.greatest)))
    }

    /// How many times longer than its least length a scalable vector may be.
    pub(crate) fn vscale(&self) -> Interval {
        let stated = self.signature.vscale().map(|it| [*it.start(), *it.end()].map(i128::from));
        let [least, greatest] = stated.filter(|it| it[1] <= MAX_VSCALE).unwrap_or([1, MAX_VSCALE]);
        Interval::new(least, greatest)
    }

    pub(super) fn vscale_index(&self) -> Linear {
        Linear::variable(Index::VSCALE.into(), self.vscale(), true)
    }

    /// `value` as a sum that is equal to it as an integer.
    pub(super) fn linear(&self, value: Integer, sign: Sign) -> Option<Linear> {
        self.linear_within(value, sign, MAX_DEPTH)
    }

    fn linear_within(&self, value: Integer, sign: Sign, depth: u32) -> Option<Linear> {
        let range = self.range(value, sign);
        if value.constant().is_some() {
            return Some(Linear::of(range.least));
        }
        let name = local(value.text)?;
        let is_unambiguous = range == self.range(value, Sign::Signed);
        let definition = self.definition(name).filter(|_| depth > 0);
        let Some((mut sum, is_exact)) = definition.and_then(|it| self.expand(it, sign, depth - 1))
        else {
            let read = if is_unambiguous { Sign::Signed } else { sign };
            return Some(Linear::variable(
                format!("%{name} {}", read.word("signed", "unsigned")),
                range,
                self.is_understood(name, MAX_DEPTH),
            ));
        };
        if !is_exact && !sum.range().is_within(sign.all(value.bits)) {
            let label = format!("%{name} {}", sign.word("wraps", "carries"));
            let wraps = Linear::variable(label, Sign::Signed.all(64), true);
            sum.add(wraps, 1 << value.bits)?;
        }
        Some(sum)
    }

    /// Whether the value `name` may be anything in its range. Of any other, LLVM may know some bits,
    /// or that it is not zero.
    fn is_understood(&self, name: &str, depth: u32) -> bool {
        let is_whole = |ends: Option<Vec<i128>>| matches!(ends.as_deref(), Some(&[..=0, (1..)]));
        let is_free =
            |it: Integer| local(it.text).is_some_and(|it| self.is_understood(it, depth / 2));
        if self.tested.get_or_init(|| self.find_tested()).contains(name) {
            return false;
        }
        let Some(statement) = self.definition(name) else {
            let argument = self.arguments.get(name).map(|&at| &self.signature.arguments[at]);
            return argument.is_some_and(|it| !it.has("range") || is_whole(stated_range(it.text)));
        };
        match statement.opcode {
            "load" => (statement.attachment("!range"))
                .is_none_or(|node| is_whole(self.metadata.integers(node))),
            "add" | "sub" if depth > 0 => statement
                .binary()
                .is_some_and(|(a, b)| a.text != b.text && is_free(a) && is_free(b)),
            _ => false,
        }
    }

    /// The values that a comparison, a division or an assumption tells something of.
    fn find_tested(&self) -> FxHashSet<&'a str> {
        let tests = |it: &&Statement| {
            matches!(it.opcode, "icmp" | "br" | "switch" | "udiv" | "sdiv" | "urem" | "srem")
                || it.call().is_some_and(|call| call.callee == "llvm.assume")
        };
        let operands = |it: &Statement<'a>| text::names(it.operands, '%');
        let mut pending: Vec<_> = self.statements.iter().filter(tests).flat_map(operands).collect();
        let mut tested = FxHashSet::default();
        while let Some(name) = pending.pop() {
            let is_computed = |it: &&Statement| !matches!(it.opcode, "load" | "getelementptr");
            if tested.insert(name) {
                pending.extend(
                    self.definition(name).filter(is_computed).into_iter().flat_map(operands),
                );
            }
        }
        tested
    }

    /// A sum with the bits of the result of `statement`, and whether it is sure not to overflow.
    fn expand(&self, statement: &Statement, sign: Sign, depth: u32) -> Option<(Linear, bool)> {
        let inner = |value, sign| self.linear_within(value, sign, depth);
        match statement.opcode {
            "zext" if statement.has_flag("nneg") => {
                Some((inner(statement.cast()?.0, Sign::Signed)?, true))
            }
            "zext" => Some((inner(statement.cast()?.0, Sign::Unsigned)?, true)),
            "sext" => Some((inner(statement.cast()?.0, Sign::Signed)?, sign == Sign::Signed)),
            "call" if statement.call()?.callee.starts_with("llvm.vscale.") => {
                Some((self.vscale_index(), false))
            }
            opcode => {
                let (a, b) = statement.binary()?;
                let constant = b.constant().map(|_| self.range(b, sign).least)?;
                let is_disjoint = opcode == "or" && statement.has_flag("disjoint");
                let (factor, addend) = match opcode {
                    "add" => (1, constant),
                    "or" if is_disjoint => (1, constant),
                    "sub" => (1, -constant),
                    "mul" => (constant, 0),
                    "shl" if (0..a.bits.into()).contains(&constant) => (1 << constant, 0),
                    _ => return None,
                };
                let mut sum = Linear::of(addend);
                sum.add(inner(a, sign)?, factor)?;
                Some((sum, is_disjoint || sign.is_kept_by(statement)))
            }
        }
    }
}

fn derive_binary(known: &Known, statement: &Statement, sign: Sign) -> Option<Interval> {
    let (a, b) = statement.binary()?;
    let [x, y] = [a, b].map(|it| look_up(known, it, sign));
    let [u, v] = [a, b].map(|it| look_up(known, it, Sign::Unsigned));
    let power = || Some(1 << b.constant().filter(|it| (0..a.bits.into()).contains(it))?);
    let divided =
        |it: Interval, by: i128| Interval::new(it.least.div_euclid(by), it.greatest.div_euclid(by));
    let ones = |number: i128| (1 << (i128::BITS - number.leading_zeros())) - 1;
    let unwrapped = match statement.opcode {
        "add" => x.plus(y),
        "sub" => x.plus(y.times(-1)),
        "mul" => x.times(y.least).join(x.times(y.greatest)),
        "shl" => x.times(power()?),
        "lshr" => divided(u, power()?),
        "ashr" => divided(look_up(known, a, Sign::Signed), power()?),
        "udiv" => Interval::new(0, u.greatest / v.least.max(1)),
        "urem" => Interval::new(0, u.greatest.min(v.greatest.max(1) - 1)),
        "srem" => {
            let most = b.constant()?.abs().max(1) - 1;
            Interval::new(look_up(known, a, Sign::Signed).least.clamp(-most, 0), most)
        }
        "and" => Interval::new(0, u.greatest.min(v.greatest)),
        "or" => Interval::new(u.least.max(v.least), ones(u.greatest | v.greatest)),
        "xor" => Interval::new(0, ones(u.greatest | v.greatest)),
        _ => return None,
    };
    let is_arithmetic = matches!(statement.opcode, "add" | "sub" | "mul" | "shl");
    Some(if is_arithmetic && sign.is_kept_by(statement) {
        unwrapped.meet(sign.all(a.bits))
    } else {
        unwrapped
    })
}
