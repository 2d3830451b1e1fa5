//! The statements of an IR function, cut into words and no further.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::Accesses;
use super::integer::Ranges;
use super::{Metadata, Module, Signature, spelling};
use crate::text;

/// How many blocks a search for a short cycle may look at.
const MAX_CYCLE_BLOCKS: usize = 64;

#[derive(Debug)]
pub(super) struct Statement<'a> {
    pub(super) result: Option<&'a str>,
    pub(super) opcode: &'a str,
    pub(super) operands: &'a str,
    pub(super) block: &'a str,
    /// There is a `!` among its operands.
    pub(super) has_metadata: bool,
}

/// A direct call.
pub(super) struct Call<'a> {
    /// The attributes and the type of the result.
    pub(super) returns: &'a str,
    pub(super) callee: &'a str,
    pub(super) arguments: &'a str,
    /// The attributes, the bundles and the metadata.
    pub(super) rest: &'a str,
}

impl<'a> Statement<'a> {
    pub(super) fn is_call(&self) -> bool {
        matches!(self.opcode, "call" | "invoke")
    }

    pub(super) fn call(&self) -> Option<Call<'a>> {
        let at =
            self.is_call().then(|| text::find_outside(self.operands, |at| at[0] == b'@'))??;
        let (callee, rest) = text::name(&self.operands[at + 1..]);
        let (arguments, rest) = text::bracketed(rest)?;
        Some(Call { returns: &self.operands[..at], callee, arguments, rest })
    }

    /// The operands, without the metadata.
    pub(super) fn items(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        text::items(self.operands).filter(|item| !item.starts_with('!'))
    }

    /// The node that is attached as `kind`, such as `!range`.
    pub(super) fn attachment(&self, kind: &str) -> Option<&'a str> {
        let items = (self.has_metadata && self.operands.contains(kind))
            .then(|| text::items(self.operands))?;
        items.map(text::word).find(|&(word, _)| word == kind).map(|(_, node)| node)
    }

    /// Whether a flag such as `nsw` comes before its first operand.
    pub(super) fn has_flag(&self, flag: &str) -> bool {
        let words = self.operands.split_ascii_whitespace();
        words.take_while(|word| word.bytes().all(|it| it.is_ascii_lowercase())).any(|it| it == flag)
    }

    /// The inputs of a phi, each with the label that it comes from.
    pub(super) fn inputs(&self) -> Option<Vec<(&'a str, &'a str)>> {
        let input = |input: &'a str| {
            // The first input comes after the type, which may have brackets of its own.
            let start = text::find_outside(input, |at| at.starts_with(b" ["));
            let (inside, _) = text::bracketed(&input[start.map_or(0, |at| at + 1)..])?;
            let mut items = text::items(inside);
            items.next().zip(items.next())
        };
        (self.opcode == "phi").then(|| self.items().map(input).collect())?
    }

    /// The pointer operand of a load or a store.
    pub(super) fn address(&self) -> Option<&'a str> {
        let item = matches!(self.opcode, "load" | "store").then(|| self.items().nth(1))??;
        let orderings = [" unordered", " monotonic", " acquire", " release", " seq_cst"];
        Some(orderings.iter().fold(item, |item, it| item.strip_suffix(it).unwrap_or(item)))
    }
}

/// The name of the value that `operand` ends in, after its type.
pub(super) fn local(operand: &str) -> Option<&str> {
    let start = text::find_outside(operand, |at| at.starts_with(b" %")).map_or(0, |at| at + 1);
    let (name, rest) = text::name(operand[start..].strip_prefix('%')?);
    rest.is_empty().then_some(name)
}

/// The body of an IR function.
#[derive(Debug)]
pub(crate) struct Body<'a> {
    pub(super) module: &'a Module<'a>,
    pub(super) signature: &'a Signature<'a>,
    pub(crate) metadata: Metadata<'a>,
    pub(super) pointer_bits: u32,
    pub(super) arguments: FxHashMap<&'a str, usize>,
    pub(super) statements: Vec<Statement<'a>>,
    /// What the reader does not know in it. It then has no statements, and gives no facts.
    pub(crate) obstacle: Option<String>,
    definitions: FxHashMap<&'a str, usize>,
    successors: OnceCell<FxHashMap<&'a str, Vec<&'a str>>>,
    pub(super) accesses: OnceCell<Accesses<'a>>,
    pub(super) ranges: OnceCell<FxHashMap<&'a str, Ranges>>,
    pub(super) tested: OnceCell<FxHashSet<&'a str>>,
    pub(super) has_strange_bundle: OnceCell<bool>,
}

impl<'a> Body<'a> {
    pub(crate) fn new(
        module: &'a Module<'a>,
        signature: &'a Signature<'a>,
        metadata: Metadata<'a>,
        pointer_bits: u32,
    ) -> Self {
        let mut statements = statements(signature.body);
        let obstacle = spelling::obstacle(signature, &statements);
        statements.retain(|_| obstacle.is_none());
        let results = statements.iter().zip(0..).filter_map(|(it, at)| Some((it.result?, at)));
        let definitions = results.collect();
        let arguments =
            signature.arguments.iter().map(|argument| &*argument.name).zip(0..).collect();
        let (successors, accesses, ranges, tested, has_strange_bundle) = <_>::default();
        Self {
            module,
            signature,
            metadata,
            pointer_bits,
            arguments,
            statements,
            obstacle,
            definitions,
            successors,
            accesses,
            ranges,
            tested,
            has_strange_bundle,
        }
    }

    pub(super) fn definition(&self, name: &str) -> Option<&Statement<'a>> {
        Some(&self.statements[*self.definitions.get(name)?])
    }

    /// Whether `name` is a phi that starts at a number and is added to, as a loop's counter is.
    pub(crate) fn counts_from_constant(&self, name: &str) -> bool {
        let inputs = self.definition(name).and_then(Statement::inputs).unwrap_or_default();
        let goes_on = |next: &Statement| {
            next.opcode == "add" && text::names(next.operands, '%').any(|it| it == name)
        };
        inputs.iter().any(|it| it.0.parse::<i64>().is_ok())
            && inputs.iter().filter_map(|it| self.definition(local(it.0)?)).any(goes_on)
    }

    /// The label of the first block, which is empty if it has none.
    pub(crate) fn entry(&self) -> &'a str {
        self.statements.iter().find(|it| !it.opcode.is_empty()).map_or("", |it| it.block)
    }

    /// The label of the block that defines the value `name`.
    pub(crate) fn home(&self, name: &str) -> Option<&'a str> {
        let argument = || self.arguments.contains_key(name).then(|| self.entry());
        self.definition(name).map(|it| it.block).or_else(argument)
    }

    pub(super) fn successors(&self, block: &str) -> &[&'a str] {
        let successors = self.successors.get_or_init(|| {
            let mut successors = FxHashMap::<_, Vec<_>>::default();
            for statement in self.statements.iter().filter(|it| it.operands.contains("label")) {
                let tokens = || text::tokens(statement.operands);
                let after = tokens().zip(tokens().skip(1)).filter(|it| it.0 == "label");
                let labels = after.filter_map(|it| Some(text::name(it.1.strip_prefix('%')?).0));
                successors.entry(statement.block).or_default().extend(labels);
            }
            successors
        });
        successors.get(block).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_in_cycle(&self, block: &str) -> bool {
        self.comes_back(block, None, usize::MAX)
    }

    /// Whether a short way leads from `block` back to it, and not through `avoided`.
    pub(crate) fn loops_without(&self, block: &str, avoided: &str) -> bool {
        self.comes_back(block, Some(avoided), MAX_CYCLE_BLOCKS)
    }

    fn comes_back(&self, block: &str, avoided: Option<&str>, limit: usize) -> bool {
        let (mut seen, mut pending) =
            (FxHashSet::default(), std::collections::VecDeque::from([block]));
        while let Some(from) = pending.pop_front().filter(|_| seen.len() < limit) {
            let next = self.successors(from);
            if next.contains(&block) {
                return true;
            }
            pending.extend(next.iter().filter(|&&to| Some(to) != avoided && seen.insert(to)));
        }
        false
    }
}

fn statements(body: &str) -> Vec<Statement<'_>> {
    let (mut statements, mut block, mut start) = (Vec::new(), "", None);
    let mut lines = text::lines(body).peekable();
    while let Some((at, line)) = lines.next() {
        let first = *start.get_or_insert(at);
        let goes_on = |(_, next): &(usize, &str)| next.trim_ascii_start().starts_with([',', '[']);
        if line.trim_ascii_end().ends_with(',') || lines.peek().is_some_and(goes_on) {
            continue;
        }
        start = None;
        let whole = &body[first..at + line.len()];
        let mut rest = text::uncommented(whole);
        // A comment within a statement would hide the rest of it.
        if first < at
            && whole.lines().rev().skip(1).any(|it| text::uncommented(it) != it.trim_ascii())
        {
            rest = ";";
        }
        if let (label, after) = text::name(rest)
            && let Some(after) = after.strip_prefix(':')
            && spelling::is_canonical(&["%", &rest[..rest.len() - after.len() - 1]].concat())
        {
            (block, rest) = (label, after.trim_ascii_start());
        }
        let mut result = None;
        if let Some((name, after)) = rest.strip_prefix('%').map(text::name)
            && let Some(after) = after.trim_ascii_start().strip_prefix('=')
        {
            (result, rest) = (Some(name), after.trim_ascii_start());
        }
        let (opcode, operands) = match text::word(rest) {
            ("tail" | "musttail" | "notail", call) => text::word(call),
            plain => plain,
        };
        statements.push(Statement {
            result,
            opcode,
            operands,
            block,
            has_metadata: operands.contains('!'),
        });
    }
    statements
}
