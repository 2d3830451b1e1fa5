//! What the arithmetic behind a pointer says of it: how far it is from the pointers that it is
//! computed from, and how large its object is.

use std::collections::BTreeSet;

use pipeproof_ir::{Bound, Index, Interval, Pointer, Sum};

use super::body::{Body, Statement, local};
use super::function::{self, attribute};
use super::integer::{Integer, Linear, Sign};
use super::pointer::{Ancestry, Root, global_behind};
use super::{Origin, Resolved};
use crate::text;

/// How many steps of a chain are followed. LLVM stops sooner.
const MAX_STEPS: usize = 12;

/// A pointer operand of the IR function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand<'a> {
    Value(&'a str),
    Constant(&'a str),
}

impl<'a> Operand<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        local(text).map_or(Self::Constant(text), Self::Value)
    }

    /// A name that starts with `%` is that of a value. Any other stands for a constant.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Value(name) => ["%", name].concat(),
            Self::Constant(text) => text.trim_start_matches("ptr ").to_owned(),
        }
    }
}

/// All that is known of a pointer.
#[derive(Default)]
pub(crate) struct Traced<'a> {
    pub(crate) origins: Option<BTreeSet<Origin<'a>>>,
    /// It has no regions yet.
    pub(crate) pointer: Pointer,
    /// A step that may not wrap around has an index that could not be read.
    pub(crate) has_unread_step: bool,
    /// It may be in another object than any of its origins.
    pub(crate) may_change_object: bool,
}

/// One `getelementptr`.
struct Step<'a> {
    from: Operand<'a>,
    offset: Linear,
    distance: Interval,
    flags: Flags,
}

/// What holds of a step, or of each in a chain.
#[derive(Clone, Copy)]
struct Flags {
    is_inbounds: bool,
    is_signed: bool,
    is_unsigned: bool,
}

impl Flags {
    const ALL: Self = Self { is_inbounds: true, is_signed: true, is_unsigned: true };

    fn new(words: &str) -> Self {
        let has = |flag| words.split_ascii_whitespace().any(|it| it == flag);
        let is_inbounds = has("inbounds");
        Self { is_inbounds, is_signed: is_inbounds || has("nusw"), is_unsigned: has("nuw") }
    }

    fn and(self, other: Self) -> Self {
        Self {
            is_inbounds: self.is_inbounds && other.is_inbounds,
            is_signed: self.is_signed && other.is_signed,
            is_unsigned: self.is_unsigned && other.is_unsigned,
        }
    }
}

impl<'a> Body<'a> {
    pub(crate) fn trace(&self, operand: Operand<'a>) -> Traced<'a> {
        let name = Some(operand.name().into());
        let mut pointer = Pointer { name, bits: self.pointer_bits, ..Pointer::default() };
        let ancestry = match operand {
            _ if self.obstacle.is_some() => return Traced { pointer, ..Traced::default() },
            Operand::Value(name) => self.ancestry(name),
            Operand::Constant(text) => Some(Ancestry {
                roots: vec![Root::Constant(text)],
                forks: Vec::new(),
                nothings: Vec::new(),
                has_inbounds_index: false,
                may_stray: false,
                may_change_object: false,
            }),
        };
        let all = || ancestry.iter().flat_map(|it| &it.roots).copied();
        pointer.least_size = all().map(|root| self.dereferenceable(root)).min().unwrap_or(0);
        let sizes: Option<Vec<u64>> = all().map(|root| self.object_size(root)).collect();
        pointer.greatest_size = sizes.and_then(|sizes| sizes.into_iter().max());
        pointer.roots = ancestry.as_ref().and_then(|it| self.known_roots(it)).unwrap_or_default();
        if let (Operand::Value(name), Some(ancestry), 2..) =
            (operand, &ancestry, pointer.roots.len())
        {
            pointer.choice = self.choice(name, ancestry);
        }
        pointer.has_inbounds_index = ancestry.as_ref().is_none_or(|it| it.has_inbounds_index);
        // A masked access may start before its object, and llc may give each lane an `inbounds` step.
        pointer.may_stray =
            ancestry.as_ref().is_none_or(|it| it.may_stray) || self.module.has_masked_accesses();
        let has_unread_step = self.follow(operand, &mut pointer).is_err();
        let may_change_object = ancestry.as_ref().is_some_and(|it| it.may_change_object);
        let origins = ancestry.map(|it| self.origins(&it.roots));
        Traced { origins, pointer, has_unread_step, may_change_object }
    }

    /// Goes up the chain of steps that ends in `at`.
    fn follow(&self, mut at: Operand<'a>, pointer: &mut Pointer) -> Result<(), Unread> {
        let (mut offset, mut distance, mut flags) =
            (Linear::default(), Interval::of(0), Flags::ALL);
        let mut outcome = Ok(());
        for steps in 0.. {
            if let Some(distance) = self.clamp(distance, flags) {
                self.add_bound(pointer, at, distance, flags);
            }
            let step = match self.step(at).filter(|_| steps < MAX_STEPS) {
                Some(Ok(step)) => step,
                unread => {
                    outcome = unread.map_or(Ok(()), |it| it.map(drop));
                    break;
                }
            };
            offset.add(step.offset, 1).ok_or(Unread)?;
            (at, distance, flags) =
                (step.from, distance.plus(step.distance), flags.and(step.flags));
        }
        let (mut is_exact, mut is_unsigned) = (flags.is_signed, flags.is_unsigned);
        if let Some((start, stride)) = self.induction(at) {
            offset.add(stride, 1).ok_or(Unread)?;
            (at, is_exact, is_unsigned) = (start, false, false);
            for step in std::iter::successors(self.step(at), |it| self.step(it.as_ref().ok()?.from))
                .take(MAX_STEPS)
            {
                let Ok(step) = step else { break };
                offset.add(step.offset, 1).ok_or(Unread)?;
                at = step.from;
            }
        }
        let Linear { constant, indices } = offset;
        pointer.sum =
            Some(Sum { base: at.name().into(), constant, indices, is_exact, is_unsigned });
        outcome
    }

    /// The distance that a chain with `flags` covers, unless it may go so far as to wrap around.
    fn clamp(&self, distance: Interval, flags: Flags) -> Option<Interval> {
        let bits = self.pointer_bits;
        match flags {
            Flags { is_inbounds: true, .. } => Some(distance.meet(Sign::Signed.all(bits))),
            Flags { is_unsigned: true, .. } => Some(distance.meet(Sign::Unsigned.all(bits))),
            _ => Some(distance).filter(|it| it.is_within(Sign::Signed.all(bits - 1))),
        }
    }

    fn add_bound(
        &self,
        pointer: &mut Pointer,
        from: Operand<'a>,
        distance: Interval,
        flags: Flags,
    ) {
        if flags.is_inbounds {
            pointer.least_offset = pointer.least_offset.max(distance.least.try_into().unwrap_or(0));
        }
        if let Some(start) = self.offset_in_object(from) {
            pointer.greatest_offset = (distance.greatest + i128::from(start)).try_into().ok();
        }
        let param = match from {
            Operand::Value(name) => self.arguments.get(name).copied(),
            Operand::Constant(_) => None,
        };
        pointer.bounds.push(Bound { from: from.name().into(), param, distance });
    }

    /// Where in its object a global or an `alloca` points.
    fn offset_in_object(&self, operand: Operand<'a>) -> Option<i64> {
        match operand {
            Operand::Value(name) => (self.definition(name)?.opcode == "alloca").then_some(0),
            Operand::Constant(text) => {
                let (name, _) = text::name(text.trim_start_matches("ptr ").strip_prefix('@')?);
                match self.module.resolve(name, self.pointer_bits) {
                    Resolved::Into(_, offset) => Some(offset),
                    Resolved::Anywhere => None,
                }
            }
        }
    }

    /// The step that gives `operand`, if one does and anything follows from it.
    fn step(&self, operand: Operand<'a>) -> Option<Result<Step<'a>, Unread>> {
        let (flags, list) = match operand {
            Operand::Value(name) => {
                let statement = self.definition(name).filter(|it| it.opcode == "getelementptr")?;
                let mut list = statement.operands;
                while let ("inbounds" | "nusw" | "nuw", rest) = text::word(list) {
                    list = rest;
                }
                (&statement.operands[..statement.operands.len() - list.len()], list)
            }
            Operand::Constant(text) => {
                let rest = text.trim_start_matches("ptr ").strip_prefix("getelementptr")?;
                let open = rest.find(" (")? + 1;
                (&rest[..open], text::bracketed(&rest[open..])?.0)
            }
        };
        let flags = Flags::new(flags);
        let step = self.read_step(list, flags);
        let matters = (flags.is_signed || flags.is_unsigned)
            && text::items(list).skip(2).any(|index| local(index).is_some());
        (step.is_some() || matters).then(|| step.ok_or(Unread))
    }

    fn read_step(&self, list: &'a str, flags: Flags) -> Option<Step<'a>> {
        let mut items = text::items(list).filter(|item| !item.starts_with('!'));
        let (ty, from) = (items.next()?, Operand::new(items.next()?));
        let mut step = Step { from, offset: Linear::default(), distance: Interval::of(0), flags };
        let mut indices = items.map(Integer::typed);
        let Some(first) = indices.next() else { return Some(step) };
        if let Some(fixed) = ty.strip_prefix("<vscale x ") {
            let least = self.module.layout(&format!("<{fixed}"), self.pointer_bits)?.0;
            let bytes = first?.constant()?.checked_mul(least.size.into())?;
            step.offset.add(self.vscale_index(), bytes)?;
            step.distance = self.vscale().times(bytes);
            return indices.next().is_none().then_some(step);
        }
        // An array of no elements stands for one of unknown length.
        let open_ended = ty.strip_prefix("[0 x ").and_then(|it| it.strip_suffix(']'));
        let first = if open_ended.is_some() { indices.next()? } else { first };
        let (outer, _) = self.module.layout(open_ended.unwrap_or(ty), self.pointer_bits)?;
        self.add_index(&mut step, first?, outer.size)?;
        let mut layout = &outer;
        for index in indices {
            let position = index?.constant().and_then(|it| it.try_into().ok());
            if let Some((offset, member)) = position.and_then(|it| layout.member(it)) {
                step.offset.add(Linear::of(offset.into()), 1)?;
                (step.distance, layout) = (step.distance.plus(Interval::of(offset.into())), member);
            } else {
                layout = layout.member(0)?.1;
                self.add_index(&mut step, index?, layout.size)?;
            }
        }
        Some(step)
    }

    fn add_index(&self, step: &mut Step, index: Integer, stride: u64) -> Option<()> {
        let bits = Some(self.pointer_bits).filter(|&bits| index.bits <= bits)?;
        let mut range = self.range(index, Sign::Signed);
        if step.flags.is_unsigned && index.bits == bits {
            range = self.range(index, Sign::Unsigned);
        } else if step.flags.is_unsigned && range.least < 0 {
            range = Sign::Unsigned.all(bits);
        }
        let mut distance = range.times(stride.into());
        if step.flags.is_signed {
            distance = distance.meet(Sign::Signed.all(bits));
        }
        step.distance = step.distance.plus(distance);
        step.offset.add(self.linear(index, Sign::Signed)?, stride.into())
    }

    /// If `operand` is a phi that a loop moves on by a constant: its start, and what is added.
    fn induction(&self, operand: Operand<'a>) -> Option<(Operand<'a>, Linear)> {
        let Operand::Value(name) = operand else { return None };
        let phi = self.definition(name)?;
        let stride = |text| {
            let (mut at, mut stride) = (Operand::new(text), 0i128);
            for _ in 0..MAX_STEPS {
                let step = self.step(at)?.ok().filter(|it| it.offset.indices.is_empty())?;
                (at, stride) = (step.from, stride.checked_add(step.offset.constant)?);
                if matches!(at, Operand::Value(from) if from == name) {
                    return Some(stride);
                }
            }
            None
        };
        let &[a, b] = &phi.inputs()?[..] else { return None };
        let with_latch = |((next, latch), (start, _))| Some((stride(next)?, latch, start));
        let (scale, latch, start) = [(a, b), (b, a)].into_iter().find_map(with_latch)?;
        let name = Some(format!("{} from {latch}{}", phi.block, Index::ITERATIONS).into());
        let count = Index { name, scale, range: Sign::Unsigned.all(64), is_understood: true };
        Some((Operand::new(start), Linear { constant: 0, indices: vec![count] }))
    }

    /// How many bytes are said to follow `root` in its object.
    fn dereferenceable(&self, root: Root) -> u64 {
        let of_result = |statement: &Statement| {
            let kinds = ["!dereferenceable", "!dereferenceable_or_null"];
            match kinds.iter().find_map(|kind| statement.attachment(kind)) {
                Some(node) => (*self.metadata.integers(node)?.first()?).try_into().ok(),
                None => dereferenceable(statement.call()?.returns),
            }
        };
        let bytes = match root {
            _ if self.is_null_valid() => None,
            Root::Argument(position) => dereferenceable(self.signature.arguments[position].text),
            Root::Result(_, statement) => of_result(statement),
            Root::Constant(_) => None,
        };
        bytes.unwrap_or(0)
    }

    /// The size of the object that `root` is, with the padding into which a load may be widened.
    pub(super) fn object_size(&self, root: Root) -> Option<u64> {
        let size = |ty| Some(self.module.layout(ty, self.pointer_bits)?.0.size);
        let (size, alignment) = match root {
            Root::Argument(position) => {
                let text = self.signature.arguments[position].text;
                (size(attribute(text, "byval")?)?, function::alignment(text)?)
            }
            Root::Result(_, statement) if statement.opcode == "alloca" => {
                let &[ty, alignment] = &statement.items().collect::<Vec<_>>()[..] else {
                    return None;
                };
                (size(ty)?, function::alignment(alignment)?)
            }
            Root::Constant(text) => {
                let name = global_behind(text)?;
                let Resolved::Into(global, _) = self.module.resolve(name, self.pointer_bits) else {
                    return None;
                };
                (global.object.size?, global.alignment)
            }
            _ => return None,
        };
        size.checked_next_multiple_of(alignment)
    }
}

struct Unread;

/// How many bytes a pointer with these attributes has after it, unless it is null.
pub(super) fn dereferenceable(attributes: &str) -> Option<u64> {
    let kinds = ["dereferenceable", "dereferenceable_or_null"].iter();
    kinds.filter_map(|kind| attribute(attributes, kind)?.parse().ok()).max()
}
