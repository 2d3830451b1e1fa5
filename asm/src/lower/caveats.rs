//! What a function's lowering leaves out.

use std::fmt::Write;
use std::sync::Arc;

use pipeproof_contract::Contract;
use pipeproof_ir::{Caveat, CaveatKind, Function, Line, Rules, Source, Terminator};
use pipeproof_isa::pattern;
use pipeproof_isa::tables::SlotKind;

use super::graph::Graph;
use super::{Refusal, registers, start};
use crate::Module;
use crate::action::{Action, Operand};
use crate::entries::Entry;
use crate::image::{Address, Referent, Region};

/// What callers need of the symbol, and the opcodes that some processor may lack.
pub(super) fn of_entry(module: &Module, entry: &Entry, graph: &Graph) -> Vec<Caveat> {
    let machine = module.machine;
    let line = *entry.lines.start();
    let mut caveats = Vec::new();
    if entry.is_global {
        caveats.push(Caveat::new(CaveatKind::Required, "the function is global", line));
    }
    // Without that, a pointer to a Thumb function lacks its lowest bit.
    if entry.is_function && machine.is_thumb() {
        caveats.push(Caveat::new(CaveatKind::Required, "the symbol is marked as a function", line));
    }
    if module.image.sections[entry.start.section].is_writable {
        caveats.push(Caveat::new(CaveatKind::Setting, "the code is writable", line));
    }
    let attributes = module.image.sections[entry.start.section].attributes();
    caveats.push(Caveat::new(
        CaveatKind::Setting,
        format!("the code's section has {attributes}"),
        line,
    ));
    for (place, node) in &graph.nodes {
        let section = &module.image.sections[place.at.section];
        for relocation in section.relocations(&(place.at.offset..node.next.offset)) {
            if let (Referent::External(name, offset), scale @ 2..) =
                (&relocation.referent, relocation.scale())
            {
                let skew = offset.cast_unsigned().wrapping_neg() % scale;
                let cause = format!("{name} has to lie {skew} bytes past a multiple of {scale}");
                caveats.push(Caveat::new(CaveatKind::Unchecked, cause, node.line));
            }
        }
    }
    if let Some(Action::Effect(first)) = graph.nodes[&graph.start].actions.first()
        && pattern::matches("HINT PACI?SP", &first.opcode)
    {
        caveats.push(Caveat::new(
            CaveatKind::Required,
            "the function starts with a landing pad",
            line,
        ));
    }
    for (action, node) in graph.actions() {
        let (Action::Compute(operation) | Action::Branch(operation, _)) = action else { continue };
        let opcode = &operation.opcode;
        if ![machine.baseline, machine.spec().baseline]
            .iter()
            .any(|it| pattern::matches(it, opcode))
        {
            let cause = format!("there is {opcode}, which a processor may lack");
            let caveat = Caveat::new(CaveatKind::Unchecked, cause, node.line);
            caveats.push(caveat.known_as(family(opcode)));
        }
    }
    caveats
}

/// A processor that has one opcode of a family has them all.
fn family(opcode: &str) -> &str {
    let families = &[
        ("MVE_*f16* MVE_*f32* MVE_VCVT* MVE_VRINT*", None),
        ("MVE_*", Some("Helium")),
        ("t2LEUpdate", Some("loops")),
    ];
    pattern::look_up(families, opcode).flatten().unwrap_or(opcode)
}

/// `stray` is the line of a return that may go elsewhere than to the caller. What is there may read
/// any register, so two such functions have no proof, and if BEFORE is one there is no witness.
/// `unpopped` is that of an exit that may leave something on the stack, which also bars a proof.
pub(super) fn attach(
    function: &mut Function,
    module: &Module,
    graph: &Graph,
    mut caveats: Vec<Caveat>,
    stray: Option<Line>,
    unpopped: Option<Line>,
) {
    let mut listing = String::new();
    // Writing to a string cannot fail.
    graph.nodes.values().for_each(|node| _ = writeln!(listing, "{}", node.text));
    // The text of an instruction shows neither its literal nor its symbol.
    if stray.or(unpopped).is_some() {
        _ = writeln!(listing, "{} {:?}", module.image.digest(), graph.start.at);
    }
    if let Some(line) = stray {
        let cause = "a return may go elsewhere than to the caller";
        caveats.push(Caveat::new(CaveatKind::Unchecked, cause, line).known_as(&*listing));
        function.rules =
            Some(Box::new(Rules { unevaluated: Some((cause.into(), line)), ..<_>::default() }));
    }
    caveats.extend(unpopped.map(|line| Caveat {
        kind: CaveatKind::Unchecked,
        key: format!("unpopped {listing}").into(),
        cause: "an exit may leave these values on the stack".into(),
        line,
    }));
    function.source = Arc::new(Source { listing, caveats, ..Source::default() });
}

/// A function of which all that is known is its bytes.
pub(super) fn unread(
    module: &Module,
    entry: &Entry,
    contract: &Contract,
    Refusal { line, cause }: Refusal,
) -> Function {
    let mut out = start(module, entry);
    out.terminate(Terminator::Return(Vec::new()));
    let mut function = out.finish();
    registers::finish_params(&mut function, module, entry, contract);
    let whole_file = || format!("{} {:?}", module.image.digest(), entry.start);
    let digest = own_digest(module, entry).map_or_else(whole_file, |it| it.to_string());
    let listing = format!("{digest} {} {}", entry.is_global, entry.is_function);
    let caveats = vec![Caveat::new(CaveatKind::Unread, cause, line)];
    function.source = Arc::new(Source { listing, caveats, ..Source::default() });
    function
}

/// Stands for a function's bytes and data, if it has a `.size` and nothing in it leads out of that.
fn own_digest(module: &Module, entry: &Entry) -> Option<u64> {
    let (start, end) = (entry.start, entry.start.plus(entry.size));
    let is_inside = |at: &Address| (start..end).contains(at);
    // There is no graph if there is a computed jump.
    for (place, node) in &Graph::new(module, start).ok()?.nodes {
        let instruction = module.disassembly.get(&place.at)?;
        let description = module.machine.spec().tables.opcode(&instruction.opcode)?;
        let is_relative = description.operands.iter().any(|it| matches!(it.kind, SlotKind::Label));
        // An opcode with no known meaning may be a branch that the graph has not followed.
        let may_branch = matches!(&node.actions[..], [Action::Compute(operation)]
            if description.is_barrier
                || is_relative && !operation.operands.iter().any(|it| matches!(it, Operand::Symbol(..))));
        let stays = |action: &Action| match action {
            Action::Literal { from, bytes, registers, .. } => {
                is_inside(from) && is_inside(&from.plus(bytes * registers.len() as i64 - 1))
            }
            // An address among code may lead anywhere in its section.
            Action::Compute(operation) => !operation.operands.iter().any(|it| {
                matches!(it, Operand::Symbol(Referent::Local(at), _)
                    if module.image.sections[at.section].is_executable)
            }),
            Action::Enter(_) => false,
            Action::Leave(register) => ["lr", "pc"].contains(&register.as_str()),
            _ => true,
        };
        if !is_inside(&place.at) || node.next > end || may_branch || !node.actions.iter().all(stays)
        {
            return None;
        }
    }
    let region = Region { section: start.section, bytes: start.offset..end.offset };
    Some(module.image.digest_of(&region) ^ (start.offset.cast_unsigned() % 4))
}
