//! Where the pointers of an IR function come from, and where they go.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::Operand;
use super::body::{Body, Call, Statement, local};
use super::function::attribute;
use crate::{pattern, text};

/// The intrinsics that give a pointer into the same object as their first argument.
const FORWARDING: &[&str] = &[
    "llvm.ptrmask.",
    "llvm.launder.invariant.group",
    "llvm.strip.invariant.group",
    "llvm.threadlocal.address.",
];

/// The start of a chain of pointer arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Origin<'a> {
    /// The argument at this position.
    Argument(usize),
    Global(&'a str),
    /// The `alloca` with this name, which has a stack object.
    Local(&'a str),
    /// Any other `alloca`, or a call whose result is `noalias`.
    Allocation(&'a str),
    /// It was loaded, returned or made from an integer.
    Escaped,
}

/// Whether a chain of pointer arithmetic starts from anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Start {
    Real,
    Null,
    Undefined,
}

/// How a pointer that may or may not escape is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Escape {
    /// It does, as a proof has to allow for.
    Perhaps,
    /// It does not, as a witness has to allow for.
    Surely,
}

/// An [`Origin`], as the IR has it.
#[derive(Clone, Copy)]
pub(super) enum Root<'b, 'a> {
    Argument(usize),
    Result(&'a str, &'b Statement<'a>),
    Constant(&'a str),
}

/// All that a pointer is computed from.
pub(super) struct Ancestry<'b, 'a> {
    pub(super) roots: Vec<Root<'b, 'a>>,
    /// The phis and selects on the way to them.
    pub(super) forks: Vec<&'b Statement<'a>>,
    /// The pointers through which there is no access, such as null, that a phi or a select may give.
    pub(super) nothings: Vec<&'a str>,
    pub(super) has_inbounds_index: bool,
    /// Some step may go backwards, and need not stay in the object.
    pub(super) may_stray: bool,
    /// Some step may lead to another object, though the IR says that it cannot.
    pub(super) may_change_object: bool,
}

/// The global that `constant` is, or is a `getelementptr` of by numbers.
pub(super) fn global_behind(constant: &str) -> Option<&str> {
    const WORDS: &str = "ptr getelementptr bitcast to inbounds nusw nuw inrange x align \
        half bfloat float double";
    let is_known = |token: &str| {
        !token.starts_with(|it: char| it.is_ascii_alphabetic())
            || pattern::matches(WORDS, token)
            || token.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
    };
    let mut names = text::names(constant, '@');
    names.next().filter(|_| names.next().is_none() && text::tokens(constant).all(is_known))
}

impl<'a> Statement<'a> {
    pub(super) fn is_fork(&self) -> bool {
        matches!(self.opcode, "phi" | "select")
    }

    /// The operands that the result is a pointer into the same object as, if it is one.
    pub(super) fn sources(&self) -> Option<SmallVec<[&'a str; 2]>> {
        let mut items = self.items();
        match self.opcode {
            "getelementptr" => Some(smallvec![items.nth(1)?]),
            "select" => Some(items.skip(1).collect()),
            "freeze" => Some(smallvec![items.next()?]),
            "bitcast" => Some(smallvec![items.next()?.rsplit_once(" to ")?.0]),
            "phi" => Some(self.inputs()?.into_iter().map(|(value, _)| value).collect()),
            _ => {
                let call = self.call()?;
                let forwards = FORWARDING.iter().any(|name| call.callee.starts_with(name));
                Some(smallvec![text::items(call.arguments).next().filter(|_| forwards)?])
            }
        }
    }
}

impl<'a> Body<'a> {
    /// What the value `name` may be computed from, through every input of every phi and select.
    pub(super) fn ancestry(&self, name: &'a str) -> Option<Ancestry<'_, 'a>> {
        self.ancestry_with_or_without_roots(name).filter(|it| !it.roots.is_empty())
    }

    /// The sorts of pointer that `operand` may be computed from, in order.
    pub(crate) fn starts(&self, operand: Operand<'a>) -> Option<Vec<Start>> {
        let of_constant = |constant: &str| {
            let has = |word| text::tokens(constant).any(|it| it == word);
            match () {
                _ if constant.contains('@') => Start::Real,
                _ if has("undef") || has("poison") => Start::Undefined,
                _ if has("null") && !self.is_null_valid() => Start::Null,
                _ => Start::Real,
            }
        };
        let ancestry = match operand {
            _ if self.obstacle.is_some() => return None,
            Operand::Constant(text) => return Some(vec![of_constant(text)]),
            Operand::Value(name) => self.ancestry_with_or_without_roots(name)?,
        };
        let roots = ancestry.roots.iter().map(|root| match root {
            Root::Constant(text) => of_constant(text),
            Root::Argument(_) | Root::Result(..) => Start::Real,
        });
        let all: BTreeSet<_> =
            roots.chain(ancestry.nothings.iter().map(|it| of_constant(it))).collect();
        (!all.is_empty()).then(|| all.into_iter().collect())
    }

    fn ancestry_with_or_without_roots(&self, name: &'a str) -> Option<Ancestry<'_, 'a>> {
        let (mut nothings, mut has_inbounds_index, mut may_stray) = (Vec::new(), false, false);
        let (mut roots, mut forks, mut pending) = (Vec::new(), Vec::new(), vec![name]);
        let (mut seen, mut may_change_object) = (FxHashSet::from_iter([name]), false);
        while let Some(name) = pending.pop() {
            if let Some(&position) = self.arguments.get(name) {
                roots.push(Root::Argument(position));
                continue;
            }
            let statement = self.definition(name)?;
            let Some(sources) = statement.sources() else {
                match statement.opcode {
                    "phi" | "select" | "getelementptr" | "bitcast" => {
                        return None;
                    }
                    _ => roots.push(Root::Result(name, statement)),
                }
                continue;
            };
            forks.extend(statement.is_fork().then_some(statement));
            has_inbounds_index |= statement.opcode == "getelementptr"
                && statement.has_flag("inbounds")
                && statement.items().skip(2).any(|index| index.contains('%'));
            // Hexagon's pass for common steps gives a whole chain the flag of its first.
            let stays = || {
                !name.starts_with("cgep")
                    && ["inbounds", "nuw"].iter().any(|it| statement.has_flag(it))
            };
            may_stray |= statement.opcode == "getelementptr"
                && !stays()
                && statement.items().skip(2).any(|index| index.contains(['%', '-']));
            may_change_object |=
                statement.opcode == "getelementptr" && self.may_change_object(statement);
            for source in sources {
                let is_nothing =
                    matches!(source.rsplit(' ').next(), Some("null" | "undef" | "poison"))
                        && statement.is_fork()
                        && !self.is_null_valid();
                match local(source) {
                    Some(name) => pending.extend(seen.insert(name).then_some(name)),
                    None if is_nothing => nothings.push(source),
                    None => {
                        may_stray |= source.contains(" -");
                        roots.push(Root::Constant(source))
                    }
                }
            }
        }
        Some(Ancestry { roots, forks, nothings, has_inbounds_index, may_stray, may_change_object })
    }

    /// Whether there may be an object at address 0.
    pub(super) fn is_null_valid(&self) -> bool {
        attribute(self.signature.attributes.text, "null_pointer_is_valid").is_some()
    }

    pub(super) fn origins(&self, roots: &[Root<'_, 'a>]) -> BTreeSet<Origin<'a>> {
        let mut origins = BTreeSet::new();
        for &root in roots {
            match root {
                Root::Argument(position) => origins.extend([Origin::Argument(position)]),
                Root::Result(name, statement) => origins.extend([self.origin(name, statement)]),
                Root::Constant(constant) => {
                    origins.extend(text::names(constant, '@').map(Origin::Global));
                    if global_behind(constant).is_none() {
                        origins.insert(Origin::Escaped);
                    }
                }
            }
        }
        origins
    }

    pub(super) fn origin(&self, name: &'a str, statement: &Statement) -> Origin<'a> {
        let before_callee =
            statement.operands.split(['@', '%', '(', '"']).next().unwrap_or_default();
        let returns_fresh = |call: Call| {
            let callee = self.module.signature(&text::unescaped(call.callee));
            let mut texts = callee.map(|it| it.returns).into_iter().chain([call.returns]);
            texts.any(|text| attribute(text, "noalias").is_some())
        };
        match statement.opcode {
            "alloca" => self.allocated(name, statement),
            _ if statement.is_call() && before_callee.contains("noalias ")
                || statement.call().is_some_and(returns_fresh) =>
            {
                Origin::Allocation(name)
            }
            _ => Origin::Escaped,
        }
    }

    /// An `alloca` has a stack object if it has a fixed size and runs once.
    fn allocated(&self, name: &'a str, alloca: &Statement) -> Origin<'a> {
        let is_fixed = text::items(alloca.operands).skip(1).all(|item| local(item).is_none());
        let is_in_entry = alloca.block == self.entry();
        if is_fixed && is_in_entry { Origin::Local(name) } else { Origin::Allocation(name) }
    }

    /// Whether any pointer is made from an integer, which needs no copy in memory.
    pub(crate) fn forges(&self) -> bool {
        let is_from_null = |it: &Statement| {
            it.operands.contains("inttoptr")
                || it.operands.contains("null") && it.sources().is_some()
        };
        let is_forged =
            |it: &Statement| matches!(it.opcode, "inttoptr" | "extractelement" | "extractvalue");
        let masks = |it: &Statement| it.is_call() && it.operands.contains("ptr @llvm.");
        self.statements.iter().any(|it| is_forged(it) || is_from_null(it) || masks(it))
    }

    /// The origins that a pointer which is loaded, returned by a call or made from an integer
    /// may have. To return a pointer does not count, since nothing here runs afterwards.
    pub(crate) fn escaping(&self, escape: Escape) -> BTreeSet<Origin<'a>> {
        let mut pending: Vec<&str> =
            self.statements.iter().flat_map(|it| self.leaks(it, escape)).collect();
        let mut leaked = FxHashSet::default();
        let mut origins = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !leaked.insert(name) {
                continue;
            }
            origins.extend(self.arguments.get(name).copied().map(Origin::Argument));
            let Some(statement) = self.definition(name) else { continue };
            match statement.sources() {
                Some(sources) => pending.extend(sources.into_iter().filter_map(local)),
                None if statement.opcode == "alloca" => {
                    origins.extend([self.allocated(name, statement)])
                }
                None if statement.is_call() => origins.extend([Origin::Allocation(name)]),
                None => {}
            }
        }
        origins
    }

    /// The values that `statement` may keep a copy of, with the right to access memory through it.
    fn leaks(&self, statement: &Statement<'a>, escape: Escape) -> Vec<&'a str> {
        let stored = |position| {
            let values = statement.items().enumerate().filter(move |&(at, _)| at != position);
            values.flat_map(|(_, item)| text::names(item, '%')).collect()
        };
        match statement.opcode {
            "load" | "icmp" | "ret" | "ptrtoaddr" => Vec::new(),
            _ if statement.opcode.starts_with("#dbg") || !statement.operands.contains('%') => {
                Vec::new()
            }
            "store" => stored(1),
            "atomicrmw" | "cmpxchg" => stored(0),
            _ if statement.result.is_some() && statement.sources().is_some() => Vec::new(),
            _ => match statement.call().and_then(|call| self.passed(&call, escape)) {
                Some(kept) => kept,
                // The attributes of a call through a pointer are not read.
                None if escape == Escape::Surely && statement.operands.contains("capture") => {
                    Vec::new()
                }
                None => text::names(statement.operands, '%').collect(),
            },
        }
    }

    /// The arguments of `call` that the callee may keep.
    fn passed(&self, call: &Call<'a>, escape: Escape) -> Option<Vec<&'a str>> {
        let callee = self.module.signature(&text::unescaped(call.callee))?;
        let forgets = |text: &str| {
            ["nocapture", "metadata", "byval"].iter().any(|it| attribute(text, it).is_some())
                || attribute(text, "captures").is_some_and(|parts| {
                    // LLVM follows a pointer that is only given back through the result.
                    let is_kept = |it: &&str| escape == Escape::Perhaps || !it.starts_with("ret: ");
                    let parts = text::items(parts).take_while(is_kept);
                    let mut parts = parts.map(|it| it.trim_start_matches("ret: "));
                    parts.all(|part| matches!(part, "none" | "address" | "address_is_null"))
                })
        };
        // With no write, no result and no exception, there is nowhere to leave a copy.
        let is_mute = callee.returns.trim_ascii_end().ends_with(" void")
            && callee.never_writes()
            && ["nounwind", "willreturn"]
                .iter()
                .all(|it| attribute(callee.attributes.text, it).is_some());
        let keeps = |&(position, item): &(usize, &str)| {
            let declared = callee.arguments.get(position);
            !(is_mute || forgets(item) || declared.is_some_and(|it| forgets(it.text)))
        };
        let kept = text::items(call.arguments).enumerate().filter(keeps).map(|(_, item)| item);
        Some(kept.chain([call.rest]).flat_map(|item| text::names(item, '%')).collect())
    }
}
