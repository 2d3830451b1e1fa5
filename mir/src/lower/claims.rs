//! Says of each access what its memory operands tell later passes.
//!
//! A claim that is missed here is never checked, so a doubt leaves an access with more. An operand
//! that no access stands for is a caveat.

use std::collections::BTreeSet;
use std::sync::Arc;

use pipeproof_ir::{Caveat, CaveatKind, Claim, Function, Line, Location, Name, Op};

use super::described::{Described, Descriptions, access_mut, operand_of};
use super::tags::Classes;
use crate::body::{Atomicity, Inst, MemoryOperand, Pointee};
use crate::llvm::Origin;
use crate::text;

pub(super) fn attach<'e>(all: &Descriptions<'e>, classes: &Classes<'e>, function: &mut Function) {
    let claims = Claims { all, classes };
    let (caveats, beside_effects) = claims.caveats(function);
    Arc::make_mut(&mut function.source).caveats.extend(caveats);
    for pieces in all.accesses.chunk_by(Described::has_operands_of) {
        let first = &pieces[0];
        if first.operands.is_empty() {
            continue;
        }
        let is_exact = first.is_one_of_its_block() && !first.may_leave_its_object;
        let mut claim = claims.claim(first.source, &first.operands, is_exact);
        let home = first.label.filter(|_| first.is_one_of_its_block());
        for location in &mut claim.locations {
            (location.is_masked, location.home) = (all.may_overhang(first), home.map(Name::from));
            location.may_leave_its_object = first.may_leave_its_object;
        }
        // Passes differ on which of several operands they go by, and no proof follows an effect.
        if first.operands.len() > 1 || beside_effects.contains(&first.source.line) {
            claim.assumptions.push(format!("is `{}`", claim.text).into());
        }
        // Each piece may have had that size before the pieces became one access.
        let values = pieces.iter().filter_map(|it| function.inst(it.site).accessed_value());
        let bytes: u64 = values.map(|it| u64::from(function.ty(it).bytes())).sum();
        let stated = first.operand().and_then(|it| it.size).filter(|it| !it.is_scalable);
        if !first.is_opaque && stated.is_some_and(|it| it.bytes(all.pointer_bits()) < bytes) {
            claim.assumptions.push(format!("is of fewer than its {bytes} bytes").into());
        }
        let claim = Arc::new(claim);
        for piece in pieces {
            access_mut(function, piece.site).claim = Some(claim.clone());
        }
        if let Some(operand) = first.operand().filter(|it| operand_of(it.pointee).is_some()) {
            let access = access_mut(function, first.site);
            access.alignment = access.alignment.max(operand.alignment(all.pointer_bits()));
        }
    }
}

struct Claims<'c, 'e> {
    all: &'c Descriptions<'e>,
    classes: &'c Classes<'e>,
}

impl<'e> Claims<'_, 'e> {
    fn claim(&self, inst: &Inst<'e>, operands: &[MemoryOperand<'e>], is_exact: bool) -> Claim {
        let location = |operand| Location {
            is_exact,
            classes: self.classes.of(operand).flatten().collect(),
            has_unread_class: self.classes.of(operand).any(|class| class.is_none()),
            fingerprints: self.fingerprints(operand),
            ..self.all.location(operand)
        };
        let texts: Vec<_> = inst.memory_operands().map(|it| it.text).collect();
        let mut assumptions = self.assumptions(&operands[0]);
        for operand in &operands[1..] {
            let others = self.assumptions(operand);
            assumptions.retain(|it| others.contains(it));
        }
        Claim {
            text: texts.join(", ").into(),
            assumptions: assumptions.into_iter().map(Name::from).collect(),
            locations: operands.iter().map(location).collect(),
        }
    }

    fn fingerprints(&self, operand: &MemoryOperand<'e>) -> Vec<u64> {
        let metadata = &self.all.ir.metadata;
        let nodes = [operand.tbaa, operand.scopes, operand.noalias].into_iter().enumerate();
        let nodes = nodes.filter_map(|(kind, node)| Some((kind, metadata.fingerprint(node?))));
        nodes.map(text::digest).chain([self.all.trace(operand.pointee).fingerprint]).collect()
    }

    fn alignment(&self, operand: &MemoryOperand) -> String {
        format!("is aligned to {} bytes", 1u64 << operand.alignment(self.all.pointer_bits()))
    }

    /// Shrink-wrapping lets the frame end before an access whose pointer it traces to elsewhere.
    fn of_frame(&self, operand: &MemoryOperand<'e>) -> Option<String> {
        let (pointer, traced) = (operand_of(operand.pointee)?, self.all.trace(operand.pointee));
        let is_outside = |origin: &Origin| match *origin {
            Origin::Argument(at) => !self.all.lowering.signature.arguments[at].has("byval"),
            _ => matches!(origin, Origin::Global(_)),
        };
        // LLVM may trace such a pointer further than the reader does, or take it to alias nothing.
        let through = || Some(format!("is through {}", pointer.name()));
        match &traced.origins {
            _ if traced.pointer.roots.is_empty() => through(),
            Some(origins) if origins.iter().all(is_outside) => Some("is outside the frame".into()),
            Some(origins) if !origins.contains(&Origin::Escaped) => None,
            _ => through(),
        }
    }

    /// What `operand` says of its access alone, but for the alignment of a pointer of the IR.
    fn assumptions(&self, operand: &MemoryOperand<'e>) -> Vec<String> {
        let flags = [
            (!operand.is_volatile, "is not volatile"),
            (operand.atomicity < Atomicity::Unordered, "is not atomic"),
            (operand.atomicity < Atomicity::Monotonic, "is not ordered"),
            (operand.atomicity < Atomicity::Synchronizing, "is not a fence"),
            (operand.is_invariant, "is invariant"),
            (operand.is_dereferenceable, "is dereferenceable"),
            (operand.pointee == Pointee::Got, "is to `got`"),
            (
                operand_of(operand.pointee).is_some_and(|it| self.all.is_placeholder(it)),
                "is through `undef` or `null`",
            ),
        ];
        let mut all: Vec<String> = flags.iter().filter(|it| it.0).map(|it| it.1.into()).collect();
        all.extend(self.of_frame(operand));
        if let Some(size) = operand.size {
            let scale = if size.is_scalable { "vscale times " } else { "" };
            all.push(format!("is of {scale}{} bytes", size.bytes(self.all.pointer_bits())));
        }
        if let Pointee::Pseudo(place) = operand.pointee {
            all.push(format!("is to `{place}`"));
        }
        if operand_of(operand.pointee).is_none() {
            all.push(self.alignment(operand));
        }
        if let Some(node) = operand.range {
            let ends = self.all.ir.metadata.integers(node);
            let unread = || format!("{node} ({:x})", self.all.ir.metadata.fingerprint(node));
            all.push(format!("has the range {}", ends.map_or_else(unread, |it| format!("{it:?}"))));
        }
        if self.classes.of(operand).any(|class| class.is_none()) {
            all.push(format!("has the metadata {}", nodes(operand)));
        }
        all.extend(operand.remarks.iter().map(|remark| format!("is `{remark}`")));
        all
    }

    /// Also gives the lines that share a block with an effect which has a memory operand.
    fn caveats(&self, function: &Function) -> (Vec<Caveat>, BTreeSet<Line>) {
        let body = self.all.lowering.body;
        let mut lines = [(); 3].map(|()| Vec::new());
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            match inst.op {
                Op::Load(_) => lines[0].push(inst.line),
                Op::Store(_) => lines[1].push(inst.line),
                Op::Call(_) | Op::Effect(_) => lines[2].push(inst.line),
                Op::Prim(_) | Op::Opaque(_) => {}
            }
        }
        let [loads, stores, effects] = lines.map(BTreeSet::from_iter);
        let (mut caveats, mut beside_effects) = (Vec::new(), BTreeSet::new());
        for block in &body.blocks {
            let mut described = Vec::new();
            for inst in block.insts.iter().filter(|it| !it.memory.is_empty()) {
                let operands = inst.memory_operands().as_slice();
                let (opcode, line) = (body.opcodes[inst.opcode], inst.line);
                if let Some(word) = operands.iter().find_map(|it| it.unread) {
                    let cause = format!("`{word}` in a memory operand is not known");
                    caveats.push(Caveat::new(CaveatKind::Unread, cause, line));
                    continue;
                }
                let done = [&loads, &stores].map(|lines| lines.contains(&line));
                let said =
                    [operands.iter().any(|it| it.loads), operands.iter().any(|it| it.stores)];
                let is_effect = effects.contains(&line);
                if said != [false; 2] && done != said && !is_effect {
                    let kinds = ["a load", "a store"].into_iter().zip(said).filter(|it| it.1);
                    let kinds: Vec<_> = kinds.map(|it| it.0).collect();
                    let cause =
                        format!("{opcode} has the memory operand of {}", kinds.join(" and "));
                    caveats.push(unchecked(cause, line));
                }
                described.extend((!operands.is_empty()).then_some((inst, operands, is_effect)));
            }
            if described.iter().any(|&(.., is_effect)| is_effect) {
                self.around_effects(&described, &mut caveats);
                beside_effects.extend(described.iter().map(|(inst, ..)| inst.line));
            }
        }
        (caveats, beside_effects)
    }

    /// No proof follows the bytes of an effect. So in a block that has one with a memory operand, each
    /// operand must be one of BEFORE's, and any that holds for only one iteration must keep its place.
    fn around_effects(
        &self,
        block: &[(&Inst<'e>, &[MemoryOperand<'e>], bool)],
        caveats: &mut Vec<Caveat>,
    ) {
        let claims: Vec<_> =
            block.iter().map(|(inst, operands, _)| self.claim(inst, operands, false)).collect();
        for ((inst, operands, is_effect), claim) in block.iter().zip(&claims) {
            let opcode = self.all.lowering.body.opcodes[inst.opcode];
            for operand in *operands {
                let place = operand_of(operand.pointee).map_or("memory".into(), |it| it.name());
                let kind = ["reads", "writes", "updates"]
                    [usize::from(operand.stores) + usize::from(operand.stores && operand.loads)];
                let subject = format!("{opcode} is said to be an access that {kind} {place}");
                let cause = format!("{subject} and has the metadata {}", nodes(operand));
                let key = format!("{subject} {:?}", self.fingerprints(operand));
                caveats.push(unchecked(cause, inst.line).known_as(key));
                let mut sayings = Vec::new();
                if *is_effect {
                    sayings.extend(self.assumptions(operand));
                    sayings.push(self.alignment(operand));
                }
                caveats.extend(
                    sayings.iter().map(|it| unchecked(format!("{subject} and {it}"), inst.line)),
                );
            }
            let is_fleeting = |other: &Claim| {
                let is_doubted =
                    |a: &Location| other.locations.iter().any(|b| a.may_be_apart_at_times(b));
                claim.locations.iter().any(is_doubted)
            };
            let mut others =
                block.iter().zip(&claims).filter(|((other, ..), _)| other.line != inst.line);
            let stores = |operands: &[MemoryOperand]| operands.iter().any(|it| it.stores);
            if *is_effect
                && others.any(|((_, theirs, _), other)| {
                    (stores(operands) || stores(theirs)) && is_fleeting(other)
                })
            {
                let cause =
                    format!("{opcode} may be said to be apart from another access of its block");
                let key: String = claims.iter().map(|it| &*it.text).collect();
                caveats.push(unchecked(cause, inst.line).known_as(key));
            }
        }
    }
}

fn nodes(operand: &MemoryOperand) -> String {
    let all =
        [("!tbaa", operand.tbaa), ("!alias.scope", operand.scopes), ("!noalias", operand.noalias)];
    let all: Vec<_> =
        all.iter().filter_map(|&(kind, node)| Some(format!("{kind} {}", node?))).collect();
    format!("({})", all.join(", "))
}

fn unchecked(cause: String, line: Line) -> Caveat {
    Caveat::new(CaveatKind::Unchecked, cause, line)
}
