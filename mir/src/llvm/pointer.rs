//! Where the pointers of an IR function come from, and where they go.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{Module, Signature};
use crate::text;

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

/// Where an alias scope begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Declared<'a> {
    /// At most once in a call.
    Once,
    /// Anew on each visit to the block with this label, before any access in the scope.
    EachVisit(&'a str),
    /// Repeatedly, in some other way.
    Unclear,
}

#[derive(Debug)]
struct Statement<'a> {
    result: Option<&'a str>,
    opcode: &'a str,
    operands: &'a str,
    block: &'a str,
}

impl<'a> Statement<'a> {
    /// The operands that the result is a pointer into the same object as, if it is one.
    fn sources(&self) -> Option<SmallVec<[&'a str; 2]>> {
        let mut items = text::items(self.operands).filter(|item| !item.starts_with('!'));
        match self.opcode {
            "getelementptr" => Some(smallvec![items.nth(1)?]),
            "select" => Some(items.skip(1).collect()),
            "freeze" => Some(smallvec![items.next()?]),
            "bitcast" | "addrspacecast" => Some(smallvec![items.next()?.rsplit_once(" to ")?.0]),
            "phi" => {
                let value = |input: &'a str| {
                    // The first input comes after the type, which may have brackets of its own.
                    let start = text::find_outside(input, |at| at.starts_with(b" ["));
                    let (inside, _) = text::bracketed(&input[start.map_or(0, |at| at + 1)..])?;
                    text::items(inside).next()
                };
                items.map(value).collect()
            }
            _ => None,
        }
    }

    fn is_call(&self) -> bool {
        matches!(self.opcode, "call" | "invoke")
    }
}

/// The name of the value that `operand` ends in, after its type.
fn local(operand: &str) -> Option<&str> {
    let start = text::find_outside(operand, |at| at.starts_with(b" %")).map_or(0, |at| at + 1);
    let (name, rest) = text::name(operand[start..].strip_prefix('%')?);
    rest.is_empty().then_some(name)
}

/// The body of an IR function.
#[derive(Debug)]
pub(crate) struct Pointers<'a> {
    module: &'a Module<'a>,
    arguments: FxHashMap<&'a str, usize>,
    statements: Vec<Statement<'a>>,
    definitions: FxHashMap<&'a str, usize>,
}

impl<'a> Pointers<'a> {
    pub(crate) fn new(module: &'a Module<'a>, signature: &'a Signature<'a>) -> Self {
        let (mut statements, mut definitions) = (Vec::new(), FxHashMap::default());
        let (mut block, mut start) = ("", None);
        let mut lines = text::lines(signature.body).peekable();
        while let Some((at, line)) = lines.next() {
            let first = *start.get_or_insert(at);
            let goes_on =
                |(_, next): &(usize, &str)| next.trim_ascii_start().starts_with([',', '[']);
            if line.trim_ascii_end().ends_with(',') || lines.peek().is_some_and(goes_on) {
                continue;
            }
            start = None;
            let mut rest = text::uncommented(&signature.body[first..at + line.len()]);
            if let (label, after) = text::name(rest)
                && let Some(after) = after.strip_prefix(':')
            {
                (block, rest) = (label, after.trim_ascii_start());
            }
            let mut result = None;
            if let Some((name, after)) = rest.strip_prefix('%').map(text::name)
                && let Some(after) = after.trim_ascii_start().strip_prefix('=')
            {
                definitions.insert(name, statements.len());
                (result, rest) = (Some(name), after.trim_ascii_start());
            }
            let (opcode, operands) = match text::word(rest) {
                ("tail" | "musttail" | "notail", call) => text::word(call),
                plain => plain,
            };
            statements.push(Statement { result, opcode, operands, block });
        }
        let arguments =
            signature.arguments.iter().map(|argument| &*argument.name).zip(0..).collect();
        Self { module, arguments, statements, definitions }
    }

    /// Where the value `name` may come from, through every input of every phi and select.
    pub(crate) fn origins(&self, name: &'a str) -> Option<BTreeSet<Origin<'a>>> {
        let (mut origins, mut pending) = (BTreeSet::new(), vec![name]);
        let mut seen = FxHashSet::from_iter([name]);
        while let Some(name) = pending.pop() {
            if let Some(&position) = self.arguments.get(name) {
                origins.insert(Origin::Argument(position));
                continue;
            }
            let statement = &self.statements[*self.definitions.get(name)?];
            let Some(sources) = statement.sources() else {
                let before_callee = statement.operands.split(['@', '%', '(']).next()?;
                origins.insert(match statement.opcode {
                    "alloca" => self.allocated(name, statement),
                    "phi" | "select" | "getelementptr" | "bitcast" | "addrspacecast" => {
                        return None;
                    }
                    _ if statement.is_call() && before_callee.contains("noalias ") => {
                        Origin::Allocation(name)
                    }
                    _ => Origin::Escaped,
                });
                continue;
            };
            for source in sources {
                let is_nothing =
                    matches!(source.rsplit(' ').next(), Some("null" | "undef" | "poison"));
                match local(source) {
                    Some(name) => pending.extend(seen.insert(name).then_some(name)),
                    // An offset from null is an integer made into a pointer.
                    None if is_nothing && statement.opcode != "getelementptr" => {}
                    None => origins.extend(Self::constant_origins(source)),
                }
            }
        }
        (!origins.is_empty()).then_some(origins)
    }

    /// An `alloca` has a stack object if it has a fixed size and runs once.
    fn allocated(&self, name: &'a str, alloca: &Statement) -> Origin<'a> {
        let is_fixed = text::items(alloca.operands).skip(1).all(|item| local(item).is_none());
        let is_in_entry = self
            .statements
            .iter()
            .find(|it| !it.opcode.is_empty())
            .is_some_and(|it| it.block == alloca.block);
        if is_fixed && is_in_entry { Origin::Local(name) } else { Origin::Allocation(name) }
    }

    /// Whether any pointer is made from an integer, which needs no copy in memory.
    pub(crate) fn forges(&self) -> bool {
        let is_from_null =
            |it: &Statement| it.opcode == "getelementptr" && it.operands.contains(" null,");
        let is_forged =
            |it: &Statement| matches!(it.opcode, "inttoptr" | "extractelement" | "extractvalue");
        let masks = |it: &Statement| it.is_call() && it.operands.contains("ptr @llvm.");
        self.statements.iter().any(|it| is_forged(it) || is_from_null(it) || masks(it))
    }

    /// Where a constant pointer comes from.
    pub(crate) fn constant_origins(constant: &'a str) -> BTreeSet<Origin<'a>> {
        let mut origins: BTreeSet<_> = text::names(constant, '@').map(Origin::Global).collect();
        if origins.is_empty() || constant.contains("inttoptr") {
            origins.insert(Origin::Escaped);
        }
        origins
    }

    /// The origins that a pointer which is loaded, returned by a call or made from an integer
    /// may have. To return a pointer does not count, since nothing here runs afterwards.
    pub(crate) fn escaping(&self) -> BTreeSet<Origin<'a>> {
        let mut pending: Vec<&str> = self.statements.iter().flat_map(|it| self.leaks(it)).collect();
        let mut leaked = FxHashSet::default();
        let mut origins = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !leaked.insert(name) {
                continue;
            }
            origins.extend(self.arguments.get(name).copied().map(Origin::Argument));
            let Some(&position) = self.definitions.get(name) else { continue };
            let statement = &self.statements[position];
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

    /// The values that `statement` may keep a copy of.
    fn leaks(&self, statement: &Statement<'a>) -> Vec<&'a str> {
        let operands = match statement.opcode {
            "load" | "icmp" | "ret" => "",
            _ if statement.opcode.starts_with("#dbg") => "",
            "store" => text::items(statement.operands).next().unwrap_or_default(),
            _ if statement.result.is_some() && statement.sources().is_some() => "",
            _ => statement.operands,
        };
        let direct_call = || {
            let at =
                text::find_outside(operands, |at| at[0] == b'@').filter(|_| statement.is_call())?;
            let (callee, rest) = text::name(&operands[at + 1..]);
            let (list, bundles) = text::bracketed(rest)?;
            Some((self.module.signature(&text::unescaped(callee))?, list, bundles))
        };
        let Some((callee, list, bundles)) = operands.contains('%').then(direct_call).flatten()
        else {
            return text::names(operands, '%').collect();
        };
        let keeps = |&(position, _): &(usize, &str)| {
            let argument = callee.arguments.get(position);
            !argument.is_some_and(|it| {
                it.has("nocapture") || it.has("captures(none)") || it.has("metadata")
            })
        };
        let kept = text::items(list).enumerate().filter(keeps).map(|(_, item)| item);
        kept.chain([bundles]).flat_map(|item| text::names(item, '%')).collect()
    }

    /// Where each scope that has a declaration begins.
    pub(crate) fn declarations(&self) -> FxHashMap<&'a str, Declared<'a>> {
        const INTRINSIC: &str = "@llvm.experimental.noalias.scope.decl(metadata ";
        let scopes = |list: &str| self.module.scopes(list).unwrap_or_default().into_iter();
        let mut successors = FxHashMap::<_, Vec<_>>::default();
        for statement in &self.statements {
            let labels = statement.operands.split("label %").skip(1).map(|it| text::name(it).0);
            successors.entry(statement.block).or_default().extend(labels);
        }
        let (mut declared, mut in_cycle) = (FxHashMap::default(), FxHashMap::default());
        let mut used_in = FxHashMap::default();
        for &Statement { operands, block, .. } in &self.statements {
            if let Some((_, list)) = operands.split_once(INTRINSIC) {
                let repeats =
                    *in_cycle.entry(block).or_insert_with(|| is_in_cycle(block, &successors));
                for (scope, _) in scopes(list.split(')').next().unwrap_or_default()) {
                    let is_first = !declared.contains_key(scope);
                    declared.insert(
                        scope,
                        match repeats {
                            false if is_first => Declared::Once,
                            true if is_first && used_in.get(scope) != Some(&block) => {
                                Declared::EachVisit(block)
                            }
                            _ => Declared::Unclear,
                        },
                    );
                }
            } else if operands.contains("!alias.scope") || operands.contains("!noalias") {
                for item in text::items(operands) {
                    if let ("!alias.scope" | "!noalias", list) = text::word(item) {
                        used_in.extend(scopes(list).map(|(scope, _)| (scope, block)));
                    }
                }
            }
        }
        declared
    }
}

fn is_in_cycle(block: &str, successors: &FxHashMap<&str, Vec<&str>>) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
    while let Some(from) = pending.pop() {
        pending.extend(successors.get(from).into_iter().flatten().filter(|&&to| seen.insert(to)));
    }
    seen.contains(block)
}
