//! What an IR function requires of its arguments, of what it loads, and of what it and its callees return.

use pipeproof_ir::{Constraint, Value, mask};

use super::address::dereferenceable;
use super::body::{Body, Statement};
use super::function::{alignment, attribute};
use super::integer::{stated_range, width};
use super::{Argument, Operand};
use crate::{pattern, text};

/// The intrinsics that promise something which is not worked out.
const PROMISES: &[&str] = &["llvm.assume", "llvm.invariant.start"];

/// The metadata of an instruction that is evaluated, or that promises nothing of a run. Any other
/// may be a promise, as `!llvm.access.group` is that no two iterations of a loop depend on each other.
const KNOWN_METADATA: &str = "!tbaa !tbaa.struct !alias.scope !noalias !range !nonnull !align \
    !dereferenceable !dereferenceable_or_null !nofpclass !noundef !invariant.load !llvm.loop \
    !dbg !DIAssignID !srcloc !heapallocsite !annotation !pcsections !nosanitize !prof !irr_loop \
    !unpredictable !nontemporal !fpmath !memprof !callsite !callee_type !inline_history \
    !falkor.strided.access";

/// Some bits of a value lie in a range, as in a [`Constraint`].
#[derive(Clone)]
pub(crate) struct Requirement {
    mask: u128,
    start: u128,
    span: u128,
    pub(crate) text: String,
}

impl Requirement {
    /// The value is in the first of the ranges that `ends` list, which is to ask no less.
    pub(crate) fn range(ends: &[i128], bits: u32) -> Option<Self> {
        let &[start, end, ..] = ends else { return None };
        let (text, mask) = (format!("range({start}, {end})"), mask(bits));
        let span = end.wrapping_sub(start).wrapping_sub(1).cast_unsigned() & mask;
        Some(Self { mask, start: start.cast_unsigned() & mask, span, text })
    }

    fn nonnull(bits: u32) -> Self {
        Self { mask: mask(bits), start: 1, span: mask(bits) - 1, text: "nonnull".into() }
    }

    pub(crate) fn aligned(bytes: i128) -> Option<Self> {
        let text = format!("align {bytes}");
        let bytes = u128::try_from(bytes).ok().filter(|it| it.is_power_of_two())?;
        Some(Self { mask: bytes - 1, start: 0, span: 0, text })
    }

    /// The float is a normal number, which is to ask no less than any list of classes but one that
    /// has normal numbers in it.
    fn normal(classes: &str, bits: u32) -> Option<Self> {
        let start =
            1 << if bits == 32 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 };
        let (mask, text) = (mask(bits - 1), format!("nofpclass({classes})"));
        let is_special = !classes.contains("norm") && !classes.contains("all");
        is_special.then(|| Self { mask, start, span: mask - 2 * start, text })
    }

    pub(crate) fn of(self, value: Value) -> Constraint {
        let Self { mask, start, span, text } = self;
        Constraint { value, mask, start, span, text }
    }
}

/// A load of the IR function.
pub(crate) struct Load<'a> {
    pub(crate) result: &'a str,
    pub(crate) address: Operand<'a>,
    pub(crate) is_pointer: bool,
    /// Its width, if it is an integer or a pointer.
    pub(crate) bits: Option<u32>,
    /// `None` for one that cannot be read.
    pub(crate) requirements: Vec<Option<Requirement>>,
}

/// What a type and its attributes require of a value of `bits` bits.
fn stated(text: &str, bits: u32) -> Vec<Option<Requirement>> {
    let has = |name| attribute(text, name);
    let all = [
        has("range").map(|_| Requirement::range(&stated_range(text)?, width(text)?)),
        has("nonnull").or(has("dereferenceable")).map(|_| Some(Requirement::nonnull(bits))),
        has("align").map(|_| Requirement::aligned(alignment(text)?.into())),
        has("nofpclass").map(|it| Requirement::normal(it, Some(bits).filter(|&it| it >= 32)?)),
    ];
    all.into_iter().flatten().collect()
}

/// The same of an integer or a pointer that is returned in a register, of which the convention may
/// extend the low `extends_to` bits.
fn of_result(text: &str, pointer_bits: u32, extends_to: u32) -> Vec<Option<Requirement>> {
    let ty = text::words(text).filter(|it| !it.starts_with('(')).last().unwrap_or_default();
    let Some(bits) = width(ty).or((ty == "ptr").then_some(pointer_bits)) else { return Vec::new() };
    let extends_to = if bits > extends_to { 64 } else { extends_to };
    let has = |name| attribute(text, name).filter(|_| bits < extends_to);
    if extends_to > pointer_bits && (has("zeroext").is_some() || has("signext").is_some()) {
        return vec![None];
    }
    let half = 1 << (bits - 1);
    let all = [
        attribute(text, "range").map(|_| {
            Requirement::range(&stated_range(text)?, Some(bits).filter(|&it| it <= pointer_bits)?)
        }),
        has("zeroext").map(|_| Requirement::range(&[0, 2 * half], extends_to)),
        has("signext").map(|_| Requirement::range(&[-half, half], extends_to)),
    ];
    let of_pointer = if ty == "ptr" { stated(text, bits) } else { Vec::new() };
    all.into_iter().flatten().chain(of_pointer).collect()
}

impl Argument<'_> {
    /// What it must be, as a value of `bits` bits. `None` is a requirement that cannot be read.
    pub(crate) fn requirements(&self, bits: u32) -> Vec<Option<Requirement>> {
        stated(self.text, bits)
    }

    pub(crate) fn dereferenceable(&self) -> u64 {
        dereferenceable(self.text).unwrap_or(0)
    }
}

impl<'a> Body<'a> {
    pub(crate) fn loads(&self) -> impl Iterator<Item = Load<'a>> {
        self.statements.iter().filter(|it| it.opcode == "load").filter_map(|it| self.load(it))
    }

    /// What the function may return.
    pub(crate) fn result(&self) -> Vec<Option<Requirement>> {
        of_result(self.signature.returns, self.pointer_bits, 0)
    }

    /// What each call may return, by the name of its callee if it has one.
    pub(crate) fn call_results(
        &self,
        extends_to: u32,
    ) -> impl Iterator<Item = (Option<&'a str>, Vec<Option<Requirement>>)> {
        let calls = self.statements.iter().filter(|it| it.is_call() && it.result.is_some());
        calls.filter_map(move |statement| {
            let callee = statement.call().map(|it| it.callee);
            let end = text::find_outside(statement.operands, |at| matches!(at[0], b'@' | b'%'))?;
            let is_called = callee.is_none_or(|it| !it.starts_with("llvm."));
            let declared = callee
                .filter(|_| is_called)
                .and_then(|it| self.module.signature(&text::unescaped(it)));
            let texts =
                declared.map(|it| it.returns).into_iter().chain([&statement.operands[..end]]);
            let all = texts.flat_map(|it| of_result(it, self.pointer_bits, extends_to));
            is_called.then(|| (callee, all.collect()))
        })
    }

    fn load(&self, statement: &Statement<'a>) -> Option<Load<'a>> {
        let is_pointer = statement.items().next()?.split(' ').next_back() == Some("ptr");
        let bits = if is_pointer { Some(self.pointer_bits) } else { statement.width() };
        let (has, numbers) =
            (|kind| statement.attachment(kind), |node| self.metadata.integers(node));
        let all = [
            has("!range").map(|node| Requirement::range(&numbers(node)?, bits?)),
            has("!nonnull").or(has("!dereferenceable")).map(|_| Some(Requirement::nonnull(bits?))),
            has("!align").map(|node| Requirement::aligned(*numbers(node)?.first()?)),
            has("!nofpclass").map(|_| None),
        ];
        let (result, address) = (statement.result?, Operand::new(statement.address()?));
        Some(Load {
            result,
            address,
            is_pointer,
            bits,
            requirements: all.into_iter().flatten().collect(),
        })
    }

    /// A promise that the function may make, and that a run cannot be held to.
    pub(crate) fn unevaluated(&self) -> Option<String> {
        self.obstacle
            .clone()
            .or_else(|| self.unevaluated_call())
            .or_else(|| self.unknown_metadata())
            .or_else(|| self.unchecked_in_address())
    }

    fn unknown_metadata(&self) -> Option<String> {
        let attached = |it: &&Statement| it.has_metadata && !it.opcode.starts_with('#');
        let items = self.statements.iter().filter(attached).flat_map(|it| text::items(it.operands));
        let mut kinds = items.map(|it| text::word(it).0).filter(|it| it.starts_with('!'));
        kinds.find(|it| !pattern::matches(KNOWN_METADATA, it)).map(|it| format!("`{it}`"))
    }

    fn unevaluated_call(&self) -> Option<String> {
        self.statements.iter().find_map(|statement| {
            let call = statement.call()?;
            let has_range = statement.attachment("!range");
            if PROMISES.iter().any(|name| call.callee.starts_with(name)) {
                Some(format!("@{}", call.callee))
            } else {
                // What an intrinsic gives is computed, and so is in range anyway.
                let is_free = !call.callee.starts_with("llvm.");
                has_range.filter(|_| is_free).map(|_| format!("the range of @{}", call.callee))
            }
        })
    }

    /// Whether it is undefined for the function, or for some loop of it, to go on for ever.
    pub(crate) fn must_progress(&self) -> bool {
        let has = |name| attribute(self.signature.attributes.text, name).is_some();
        let mut loops = self.statements.iter().filter_map(|it| it.attachment("!llvm.loop"));
        has("mustprogress")
            || has("willreturn")
            || loops.any(|node| self.metadata.has_flag(node, "llvm.loop.mustprogress"))
    }
}
