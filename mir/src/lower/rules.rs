//! Finds the rules of the IR that a witness must keep, beyond the alias facts.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use pipeproof_ir::{
    Function, Inst, Kind, Line, ObjectKind, Op, Param, Pointer, Prim, RootKind, Rules, Terminator,
    Value, signed,
};
use pipeproof_isa::Role;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::described::{Described, Descriptions, operand_of};
use super::{overlaps, runs};
use crate::body::RegisterName;
use crate::llvm::{Argument, Escape, Origin, Requirement, value_behind};
use crate::pattern;

/// The most that any target's convention asks for, in bytes.
const STACK_ALIGNMENT: i128 = 16;

pub(super) fn find(all: &Descriptions, function: &Function) -> Rules {
    let is_unread = |name: &str| !all.lowering.module.may_have_any_contents(name);
    let objects = function.objects.iter();
    let unread =
        objects.filter(|(_, it)| it.kind == ObjectKind::Constant(None) && is_unread(&it.name));
    let unshared = (function.objects.iter()).filter(|(_, it)| {
        it.kind == ObjectKind::Global && all.lowering.module.is_unshared(&it.name)
    });
    let rules = Rules {
        unshared: unshared.map(|(object, _)| object).collect(),
        unread: unread.map(|(object, _)| object).collect(),
        no_wrap: no_wrap(all, function),
        must_progress: all.ir.must_progress(),
        unevaluated: all.ir.unevaluated().map(|rule| (rule, function.line)),
        ..Rules::default()
    };
    let mut finder =
        Finder { all, function, rules, values: FxHashMap::default(), limits: BTreeMap::new() };
    finder.arguments();
    finder.linkage();
    finder.loads();
    finder.results();
    finder.objects();
    finder.rules.unevaluated_overlaps.extend(overlaps::unevaluated(all));
    all.accesses.iter().for_each(|access| finder.access(access));
    finder.finish()
}

/// The operations that instructions with `nsw` or `nuw` have become.
fn no_wrap(all: &Descriptions, function: &Function) -> Vec<(Value, bool)> {
    let (body, mut found) = (all.lowering.body, Vec::new());
    let flagged = body.insts().filter(|inst| !inst.flags.is_empty());
    let mut flags = FxHashMap::with_capacity_and_hasher(body.virtuals.len(), FxBuildHasher);
    flags.extend(flagged.map(|inst| (inst.line, inst.flags)));
    for steps in function.blocks.values().flat_map(|it| it.insts.chunk_by(|a, b| a.line == b.line))
    {
        let Some(flags) = flags.get(&steps[0].line) else { continue };
        let Some(inst) = last_arithmetic(function, steps) else { continue };
        // Selection turns the addition of a constant into a subtraction and back, flags and all.
        let is_turned = function.constant(inst.args[1]).is_some_and(|it| {
            inst.op == Op::Prim(Prim::Sub) || signed(it, function.bits(inst.args[1])) < 0
        });
        for flag in flags.split_ascii_whitespace() {
            if flag == "nsw" || flag == "nuw" && !is_turned {
                found.push((inst.results[0], flag == "nsw"));
            }
        }
    }
    found
}

/// The sum, difference, product or shift that `steps` put in a virtual register.
fn last_arithmetic<'i>(function: &Function, steps: &'i [Inst]) -> Option<&'i Inst> {
    let is_virtual =
        |it: &&Value| function.values[**it].name.as_ref().is_some_and(|it| !it.starts_with('$'));
    let mut value = *steps.iter().flat_map(|inst| &inst.results).find(is_virtual)?;
    for inst in steps.iter().rev() {
        match inst.op {
            _ if !inst.results.contains(&value) => {}
            Op::Prim(Prim::Copy | Prim::SExt | Prim::ZExt) => value = inst.args[0],
            Op::Prim(Prim::Add | Prim::Sub | Prim::Mul | Prim::Shl) => {
                return Some(inst).filter(|_| function.bits(value) <= 64);
            }
            _ => return None,
        }
    }
    None
}

struct Finder<'f, 'e> {
    all: &'f Descriptions<'e>,
    function: &'f Function,
    rules: Rules,
    /// The values that hold each argument and load of the IR.
    values: FxHashMap<&'e str, Vec<Value>>,
    /// How far from zero each of those that is an index may be.
    limits: BTreeMap<Value, i128>,
}

impl<'e> Finder<'_, 'e> {
    fn give_up(&mut self, line: Line, rule: impl FnOnce() -> String) {
        self.rules.unevaluated.get_or_insert_with(|| (rule(), line));
    }

    fn require(
        &mut self,
        name: impl Display,
        values: &[Value],
        requirements: Vec<Option<Requirement>>,
    ) {
        for requirement in requirements {
            match requirement.filter(|_| !values.is_empty()) {
                Some(it) => {
                    self.rules.constraints.extend(values.iter().map(|&value| it.clone().of(value)))
                }
                None => self.give_up(self.function.line, || format!("what {name} may be")),
            }
        }
    }

    fn arguments(&mut self) {
        for (argument, param) in
            self.all.lowering.signature.arguments.iter().zip(&self.function.params)
        {
            let (value, ty) = (param.value, self.function.ty(param.value));
            let requirements = argument.requirements(ty.bits());
            let is_placed = param.register.as_ref().is_some_and(|it| !it.starts_with("argument"));
            let values = Vec::from_iter(is_placed.then_some(value));
            self.require(format_args!("%{}", argument.name), &values, requirements);
            if is_placed {
                self.values.insert(&*argument.name, values);
                let is_pointer = ty.kind() == Kind::Pointer;
                self.rules.pointers.extend(is_pointer.then(|| (value, argument.dereferenceable())));
            }
            // The reader extends none beyond this, though a caller may.
            let widest = self.all.lowering.spec.convention.extends_to;
            let is_extended = is_placed && (ty.bits() <= widest || ty.bits() == 64);
            if !is_extended && (argument.has("signext") || argument.has("zeroext")) {
                self.give_up(self.function.line, || format!("how %{} is extended", argument.name));
            }
        }
    }

    /// The pointers that no argument accounts for, such as those to the stack and the frame, are aligned.
    fn linkage(&mut self) {
        let further = &self.function.params[self.all.lowering.signature.arguments.len()..];
        // The frame's pointer may be any register that calls preserve.
        let is_preserved =
            |name: &str| pattern::matches(self.all.lowering.spec.preserved, &name[1..]);
        let is_pointer = |it: &&Param| {
            self.function.ty(it.value).kind() == Kind::Pointer
                || it.register.as_deref().is_some_and(is_preserved)
        };
        for param in Vec::from_iter(further.iter().filter(is_pointer)) {
            self.require("the stack", &[param.value], vec![Requirement::aligned(STACK_ALIGNMENT)]);
        }
    }

    fn loads(&mut self) {
        let mut by_pointer = FxHashMap::<_, Vec<_>>::default();
        for access in self.all.accesses.iter().filter(|it| !it.stores) {
            let Some(operand) = access.operand() else { continue };
            let Some(pointer) = operand_of(operand.pointee) else { continue };
            let value = self.function.inst(access.site).results[0];
            let bytes = operand.size.map(|it| it.bytes(self.all.pointer_bits()));
            let is_whole = access.has_stated_size
                && operand.offset == 0
                && bytes == Some(self.function.ty(value).bytes().into());
            by_pointer.entry(pointer.name()).or_default().extend(is_whole.then_some(value));
        }
        let has_bare_load = self.all.accesses.iter().any(|it| !it.stores && it.operands.is_empty());
        for load in self.all.ir.loads() {
            let Some(values) = by_pointer.get(&load.address.name()) else {
                // It has been deleted, unless it is one of those that have lost their operands.
                if has_bare_load {
                    self.require(format_args!("%{}", load.result), &[], load.requirements);
                }
                continue;
            };
            let has_width = |&it: &Value| Some(self.function.bits(it)) == load.bits;
            let values: Vec<_> = values.iter().copied().filter(has_width).collect();
            self.require(format_args!("%{}", load.result), &values, load.requirements);
            if load.is_pointer {
                self.rules.loaded_pointers.extend(&values);
            }
            self.values.insert(load.result, values);
        }
    }

    /// What the function and its callees return.
    fn results(&mut self) {
        let (lowering, function) = (self.all.lowering, self.function);
        let returned = function.blocks.values().filter_map(|it| match &it.terminator {
            Terminator::Return(values) => values.first().copied(),
            _ => None,
        });
        self.require("the result", &Vec::from_iter(returned), self.all.ir.result());
        let mut given = FxHashMap::<_, Vec<Value>>::default();
        for call in function
            .blocks
            .values()
            .flat_map(|it| &it.insts)
            .filter(|it| matches!(it.op, Op::Call(_)))
        {
            let source = lowering.body.inst_on(call.line).map(|it| it.1).filter(|it| it.has_mask());
            let Some(source) = source else { continue };
            let register = source.registers().find_map(|it| match it.name {
                RegisterName::Physical(name)
                    if it.is_def && lowering.role(it) == Role::Ordinary =>
                {
                    Some(lowering.body.physicals[name])
                }
                _ => None,
            });
            let holds_it = |&&it: &&Value| {
                let name = function.values[it].name.as_deref();
                register.is_some() && name.and_then(|it| it.strip_prefix('$')) == register
            };
            given
                .entry(runs::callee(source))
                .or_default()
                .extend(call.results.iter().find(holds_it));
        }
        for (callee, requirements) in self.all.ir.call_results(lowering.spec.convention.extends_to)
        {
            // A call through a register may be to any callee.
            let values = given.get(&callee).or(given.get(&None)).filter(|it| !it.is_empty());
            if let Some(values) = values {
                self.require("the result of a call", values, requirements);
            }
        }
    }

    /// LLVM may know that no other pointer leads to an object, where the reader cannot tell.
    fn objects(&mut self) {
        let all = self.all;
        let operands = all.accesses.iter().flat_map(|it| it.operands.iter());
        let traced = Vec::from_iter(operands.map(|it| all.trace(it.pointee)));
        let mut roots = traced.iter().flat_map(|it| &it.pointer.roots);
        if let Some(object) = roots.find(|it| it.kind == RootKind::Object { is_measured: false }) {
            let needs_room = |it: &Pointer| it.least_size.max(it.least_offset) > 0;
            if traced.iter().any(|it| needs_room(&it.pointer) && !it.pointer.roots.contains(object))
            {
                self.give_up(self.function.line, || format!("the size of {}", object.name));
            }
        }
        let origins = || traced.iter().flat_map(|it| it.origins.iter().flatten());
        for origin in origins() {
            if let Origin::Global(name) = origin
                && all.lowering.module.is_thread_local(name)
            {
                self.give_up(self.function.line, || format!("where the thread's @{name} lies"));
            }
        }
        let is_own = |origin: &&Origin| match **origin {
            Origin::Argument(at) => all.lowering.signature.arguments[at].has("noalias"),
            _ => matches!(origin, Origin::Local(_) | Origin::Allocation(_)),
        };
        let sure = LazyCell::new(|| all.ir.escaping(Escape::Surely));
        if origins().any(|it| *it == Origin::Escaped)
            && origins().filter(is_own).any(|it| all.escaping().contains(it) && !sure.contains(it))
        {
            self.give_up(self.function.line, || "what a callee keeps of a pointer".into());
        }
    }

    fn access(&mut self, access: &Described<'e>) {
        let line = access.source.line;
        if access.may_leave_its_object {
            self.give_up(line, || "which object an access is to".into());
        }
        if self.all.lowering.may_hide_ordering(access.source) {
            self.give_up(line, || "whether an access is volatile".into());
        }
        for operand in access.operands.iter() {
            let traced = self.all.trace(operand.pointee);
            if traced.has_unread_step {
                self.give_up(line, || "the flags of a getelementptr".into());
            }
            if access.operands.len() > 1
                && operand.tbaa.or(operand.scopes).or(operand.noalias).is_some()
            {
                self.give_up(line, || "the metadata of merged accesses".into());
            }
            if !self.limit_indices(&traced.pointer) {
                self.rules.unevaluated_overlaps.push(("how large its index may be".into(), line));
            }
            let signature = self.all.lowering.signature;
            let forbids = |argument: &Argument| {
                argument.has("readnone")
                    || argument.has(if access.stores { "readonly" } else { "writeonly" })
            };
            let is_forbidden = |origin: &Origin| match *origin {
                Origin::Argument(at) if forbids(&signature.arguments[at]) => true,
                Origin::Argument(at) if signature.arguments[at].has("byval") => false,
                Origin::Local(_) | Origin::Allocation(_) => false,
                _ => access.stores && signature.never_writes(),
            };
            if traced.origins.iter().flatten().any(is_forbidden) {
                self.give_up(line, || "what the function's attributes let it access".into());
            }
        }
    }

    /// An index that is scaled with no overflow allowed is small enough for that. Says whether each is held to it.
    fn limit_indices(&mut self, pointer: &Pointer) -> bool {
        let mut is_held = true;
        for index in pointer.sum.iter().filter(|sum| sum.is_exact).flat_map(|sum| &sum.indices) {
            let limit = (1 << (pointer.bits - 1)) / index.scale.saturating_abs().max(1);
            let name = index.name.as_deref().and_then(value_behind);
            let values = name.and_then(|name| self.values.get(name)).map_or(&[][..], |it| it);
            let is_small = -limit <= index.range.least && index.range.greatest < limit;
            is_held &= !values.is_empty()
                || is_small
                || name.is_some_and(|it| self.all.ir.counts_from_constant(it));
            for &value in values.iter().filter(|_| limit > 0 && index.range.greatest >= limit) {
                let least = self.limits.entry(value).or_insert(limit);
                *least = limit.min(*least);
            }
        }
        is_held
    }

    fn finish(mut self) -> Rules {
        for (value, limit) in self.limits {
            let bits = self.function.bits(value);
            let range =
                Requirement::range(&[-limit, limit], bits).filter(|_| limit < 1 << (bits - 1));
            self.rules.constraints.extend(range.map(|it| it.of(value)));
        }
        self.rules
    }
}
