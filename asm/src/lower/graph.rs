//! The instructions that an entry can reach.
//!
//! A function of the same file is followed into, once for each call, since it may keep to no
//! convention.

use std::collections::{BTreeMap, BTreeSet};

use pipeproof_ir::Line;

use super::Refusal;
use crate::Module;
use crate::action::{Action, Operation};
use crate::image::{Address, Content, Referent};
use crate::machine::Site;

const MAX_NODES: usize = 200_000;

/// An instruction, in one call of its function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// Where each of the calls that are under way returns to.
    pub(super) callers: Vec<Address>,
    pub(super) at: Address,
}

impl Place {
    pub(super) fn to(&self, at: Address) -> Self {
        Self { callers: self.callers.clone(), at }
    }

    pub(super) fn entering(&self, at: Address, back: Address) -> Self {
        Self { callers: [&self.callers[..], &[back]].concat(), at }
    }

    /// Where a return goes, unless it is out of the function that is being read.
    pub(super) fn returning(&self) -> Option<Self> {
        let (&at, callers) = self.callers.split_last()?;
        Some(Self { callers: callers.to_vec(), at })
    }
}

pub(super) struct Node<'m> {
    pub(super) actions: Vec<Action>,
    pub(super) next: Address,
    pub(super) line: Line,
    pub(super) text: &'m str,
}

pub(super) struct Graph<'m> {
    pub(super) start: Place,
    pub(super) nodes: BTreeMap<Place, Node<'m>>,
    /// The places that start a block.
    pub(super) leaders: BTreeSet<Place>,
}

/// The actions of the instruction at `at`, or why it has none.
pub(crate) fn decode(module: &Module, at: Address) -> Result<Vec<Action>, String> {
    let (section, spec) = (&module.image.sections[at.section], module.machine.spec());
    let Some(instruction) = module.disassembly.get(&at) else {
        return Err(match section.content(at.offset) {
            None if at.offset == section.size && section.is_executable => {
                return Ok(vec![Action::End]);
            }
            Some(Content::ArmCode) => "it runs into Arm code, and only Thumb is read",
            Some(Content::Data) => "it runs into data; write an instruction's bits with .inst",
            _ => "it goes to where no instruction starts",
        }
        .into());
    };
    let refuse = |cause: &str| format!("`{}` is not read: {cause}", instruction.text);
    let description = spec.tables.opcode(&instruction.opcode);
    let description = description.ok_or_else(|| refuse("it is undefined or unpredictable"))?;
    let operation = Operation::of(instruction, description);
    let operation = operation.ok_or_else(|| refuse("its operands are not as expected"))?;
    let mut written: Vec<_> = operation.operands.iter().filter(|it| it.is_written()).collect();
    written.retain(|it| it.register().is_some_and(|name| !name.ends_with("zr")));
    if (1..written.len()).any(|count| written[..count].contains(&written[count])) {
        return Err(refuse("it is undefined or unpredictable"));
    }
    // A relocation that starts in an earlier instruction is refused there.
    let relocation = match section.relocations(&(at.offset..at.offset + instruction.size)) {
        [] => None,
        [only] if only.offset == at.offset => Some(only),
        _ => return Err(refuse("its relocation is not modelled")),
    };
    if let Some(relocation) = relocation
        && let Referent::Local(to) = relocation.referent
        && (module.image.sections[to.section].alignment < relocation.scale()
            || !to.offset.cast_unsigned().is_multiple_of(relocation.scale()))
    {
        return Err(refuse("its symbol may not be aligned to the size of the access"));
    }
    let site = Site { at, instruction, description, relocation, alignment: section.alignment };
    (module.machine.decode)(&site, operation).map_err(refuse)
}

impl<'m> Graph<'m> {
    pub(super) fn new(module: &'m Module, start: Address) -> Result<Self, Refusal> {
        let start = Place { callers: Vec::new(), at: start };
        let mut pending = vec![(start.clone(), module.image.line(start.at), true)];
        let mut graph = Self { start, nodes: BTreeMap::new(), leaders: BTreeSet::new() };
        while let Some((place, from, is_leader)) = pending.pop() {
            let instruction = module.disassembly.get(&place.at);
            let line = if instruction.is_some() { module.image.line(place.at) } else { from };
            if is_leader && instruction.is_some_and(|it| it.block.is_some()) {
                return Err(Refusal::new(
                    from,
                    "it branches into or out of the middle of a conditional block",
                ));
            }
            if is_leader {
                graph.leaders.insert(place.clone());
            }
            if graph.nodes.contains_key(&place) {
                continue;
            }
            if graph.nodes.len() == MAX_NODES {
                return Err(Refusal::new(
                    line,
                    format_args!("it has over {MAX_NODES} instructions"),
                ));
            }
            let actions = decode(module, place.at).map_err(|cause| Refusal::new(line, cause))?;
            let next = place.at.plus(instruction.map_or(0, |it| it.size));
            for action in &actions {
                let to = match *action {
                    Action::Branch(_, to) | Action::Jump(to) => Some(place.to(to)),
                    Action::Enter(_) if place.callers.contains(&next) => {
                        return Err(Refusal::new(line, "a recursive call is not followed"));
                    }
                    Action::Enter(to) => Some(place.entering(to, next)),
                    Action::Leave(_) | Action::Call { is_tail: true, .. } => place.returning(),
                    _ => None,
                };
                pending.extend(to.map(|to| (to, line, true)));
            }
            if actions.last().is_none_or(Action::goes_on) {
                pending.push((
                    place.to(next),
                    line,
                    matches!(actions.last(), Some(Action::Branch(..))),
                ));
            }
            let text = instruction.map_or("", |it| &it.text);
            graph.nodes.insert(place, Node { actions, next, line, text });
        }
        Ok(graph)
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = (&Action, &Node<'m>)> {
        self.nodes.values().flat_map(|node| node.actions.iter().map(move |it| (it, node)))
    }
}
