//! What a call depends on and does beyond its operands: its frame, its labels and its mask.

use std::fmt::Write;
use std::rc::Rc;

use pipeproof_isa::{PhysicalRegister, Role, Unit};

use super::registers::Preserved;
use super::{Expr, Lowering};
use crate::body::{Inst, Physical, RegisterName};
use crate::text;

const FRAME_SETUP: &str = "ADJCALLSTACKDOWN";
const FRAME_DESTROY: &str = "ADJCALLSTACKUP";

/// The source has no name by which to say that inline assembly changes these.
const UNLISTED_CLOBBERS: [&str; 2] = ["fpscr_nzcv", "vxrm"];

/// The instruction that has set up the call frame which is open, if one is.
pub(super) type Frame<'e> = Option<&'e Inst<'e>>;

fn sizes(inst: &Inst) -> Vec<i64> {
    inst.immediates().collect()
}

impl<'e> Lowering<'e> {
    /// The frame that is open after `inst`.
    pub(super) fn frame_after(&self, inst: &'e Inst<'e>, open: Frame<'e>) -> Frame<'e> {
        match self.body.opcodes[inst.opcode] {
            FRAME_SETUP => Some(inst),
            FRAME_DESTROY => None,
            _ => open,
        }
    }

    /// The frame that is open on entry to each block. Frames do not nest, and all paths agree.
    pub(super) fn frames(&self) -> Vec<Frame<'e>> {
        let mut frames = vec![None; self.body.blocks.len()];
        let mut pending = vec![(0, None::<&Inst>)];
        while let Some((position, mut open)) = pending.pop() {
            let block = &self.body.blocks[position];
            let unbalanced = |line| self.doubt(line, format_args!("call frames are not balanced"));
            if let Some(known) = frames[position] {
                if Option::map(known, sizes) != open.map(sizes) {
                    unbalanced(block.line);
                }
                continue;
            }
            frames[position] = Some(open);
            // The frame's layout goes by this, to tell how far the stack pointer has moved.
            let mut attributes = text::items(block.attributes).map(text::word);
            let stated = attributes.find(|it| it.0 == "call-frame-size").map_or("0", |it| it.1);
            let size = open.map_or(0, |it| it.immediates().take(2).fold(0, i64::wrapping_add));
            if text::decimal(stated) != Some(size) {
                let cause = format_args!("a block in a call frame of {size} bytes says {stated}");
                self.doubt(block.line, cause);
            }
            for inst in &block.insts {
                let returns = self.rules[inst.opcode].description.is_some_and(|it| it.is_return);
                match (self.body.opcodes[inst.opcode], open) {
                    (FRAME_DESTROY, Some(setup)) => {
                        let [up, down] = [inst, setup].map(sizes);
                        // llc makes up for what one callee pops, however many there are, and only here.
                        let within = block
                            .insts
                            .iter()
                            .filter(|it| (setup.line..inst.line).contains(&it.line));
                        let is_routine = up.get(1).is_none_or(|&popped| popped <= 0)
                            || setup.line > block.line
                                && within.skip_while(|it| !it.has_mask()).count() == 1;
                        let cause = format_args!("a call frame of {down:?} ends with {up:?}");
                        self.doubt_unless(is_routine, inst.line, cause);
                    }
                    (FRAME_DESTROY, None) | (FRAME_SETUP, Some(_)) => unbalanced(inst.line),
                    (_, Some(_)) if returns => unbalanced(inst.line),
                    _ => {}
                }
                open = self.frame_after(inst, open);
            }
            pending.extend(self.successors[position].iter().map(|&next| (next, open)));
        }
        frames.into_iter().map(Option::flatten).collect()
    }

    /// The stack pointer. To set up a frame moves it, unless the prolog has made room for all.
    pub(super) fn in_frame<'x>(&self, stack_pointer: Expr<'x>) -> Expr<'x> {
        self.frame.get().map_or(stack_pointer, |_| stack_pointer.barrier(&self.open_frame()))
    }

    /// The sizes of the frame that is open, in words. Its two ends may move the stack pointer.
    pub(super) fn open_frame(&self) -> String {
        self.frame.get().map(|setup| format!("{:?}", sizes(setup))).unwrap_or_default()
    }

    /// All that has a bearing on a call or an effect, and is neither its name nor its operands.
    pub(super) fn surroundings(&self, inst: &Inst) -> String {
        let mut said: String = inst
            .mask()
            .into_iter()
            .chain(inst.label)
            .chain(inst.annotations.iter().copied())
            .collect();
        // With this flag, a later pass may move it past a read of the exception flags.
        said.extend(inst.flags.split_ascii_whitespace().filter(|&it| it == "nofpexcept"));
        said += &self.open_frame();
        // Writing to a string cannot fail.
        for (position, register) in inst.registers().enumerate() {
            if register.is_early_clobber || register.tied_to.is_some() {
                _ = write!(said, "{position}{}{:?}", register.is_early_clobber, register.tied_to);
            }
        }
        let block = self.source_block();
        // The end of its frame says how much of that the callee pops.
        if inst.has_mask() && self.frame.get().is_some() {
            let later = &block.insts[block.insts.partition_point(|it| it.line <= inst.line)..];
            let end = later.iter().find(|it| self.body.opcodes[it.opcode] == FRAME_DESTROY);
            if end.is_none() {
                self.doubt(inst.line, format_args!("the frame of a call outlasts its block"));
            }
            let popped = end.and_then(|it| it.immediates().nth(1)).filter(|&bytes| bytes > 0);
            said.extend(popped.map(|bytes| format!("pops {bytes}")));
        }
        // The labels around a call say where it unwinds to. llc prints them with no names.
        let labels = &self.unwind_labels;
        let next = labels.partition_point(|label| label.line < inst.line);
        let passed = next - labels.partition_point(|label| label.line < block.line);
        let last_line = block.insts.last().map_or(0, |last| last.line);
        for (side, label) in [("after", next.wrapping_sub(1)), ("before", next)] {
            let label = labels.get(label).filter(|it| (block.line..=last_line).contains(&it.line));
            label
                .iter()
                .flat_map(|it| it.symbols())
                .for_each(|it| _ = write!(said, "{side} {passed} {:?}", it.name));
        }
        said
    }

    /// The names of the registers that a call with `mask` leaves alone.
    pub(super) fn preserved_registers<'m>(&self, mask: &'m str) -> Vec<&'m str> {
        let listed = mask.strip_prefix("CustomRegMask").and_then(text::bracketed);
        match listed {
            Some((list, _)) => text::names(list, '$').collect(),
            None => self
                .spec
                .tables
                .preserved(mask)
                .unwrap_or_default()
                .split_ascii_whitespace()
                .collect(),
        }
    }

    fn preserved_units(&self, mask: &'e str) -> Preserved {
        let find = || {
            let [mut whole, mut partial] = [Vec::new(), Vec::new()];
            let names = self.preserved_registers(mask).into_iter();
            for register in names.filter_map(|name| PhysicalRegister::described(name, self.spec)) {
                for field in register.fields {
                    let list =
                        if field.bits == field.unit.bits() { &mut whole } else { &mut partial };
                    list.push(field.unit);
                }
            }
            partial.retain(|unit| !whole.contains(unit));
            Rc::new([whole, partial])
        };
        self.masks.borrow_mut().entry(mask).or_insert_with(find).clone()
    }

    /// Carries out what `call` does to the registers that it has no result for. `token` is a result
    /// of this call and of no other.
    pub(super) fn clobber(&'e self, call: &Inst, mask: &'e str, token: Expr<'e>) {
        let preserved = self.preserved_units(mask);
        let [whole, partial] = &*preserved;
        // No mask speaks for all of these, so that each may keep its value or not.
        let mut uncertain = Vec::new();
        for &name in &self.read_physicals {
            let register = &self.physicals[name];
            let is_variable = !self.is_stack_pointer(name)
                && self.may_be_variable(self.body.physicals[name], register);
            for unit in register.fields.iter().map(|field| &field.unit) {
                let may_change = match register.role {
                    Role::Ordinary | Role::Linkage if is_variable => true,
                    Role::Linkage => !self.is_stack_pointer(name) && self.writes(call, unit),
                    Role::Ordinary if whole.contains(unit) => false,
                    Role::Ordinary => {
                        partial.contains(unit)
                            || !register.is_described
                            || register.facts.is_none_or(|it| it.is_reserved)
                    }
                    Role::Zero | Role::Status => false,
                };
                if may_change && !uncertain.iter().any(|(known, _)| known == unit) {
                    uncertain.push((unit.clone(), self.read_unit(unit).depending_on(token).value));
                }
            }
        }
        let registers = &mut *self.registers.borrow_mut();
        registers.clobber(self.current(), preserved.clone());
        uncertain
            .into_iter()
            .for_each(|(unit, value)| registers.write(self.current(), &unit, value));
    }

    /// Lets the inline assembly that gives `token` change the registers that no list of clobbers need name.
    pub(super) fn disturb(&'e self, token: Expr<'e>) {
        for &physical in self.read_physicals.iter().filter(|&&it| !self.is_stack_pointer(it)) {
            let (name, register) = (self.body.physicals[physical], &self.physicals[physical]);
            let may_change = matches!(register.role, Role::Ordinary | Role::Linkage)
                && (UNLISTED_CLOBBERS.contains(&name) || self.may_be_variable(name, register));
            for field in register.fields.iter().filter(|_| may_change) {
                let value = self.read_unit(&field.unit).depending_on(token).value;
                self.registers.borrow_mut().write(self.current(), &field.unit, value);
            }
        }
    }

    /// Whether `call` writes `unit`, under whatever name.
    fn writes(&self, call: &Inst, unit: &Unit) -> bool {
        call.registers().any(|register| match register.name {
            RegisterName::Physical(it) if register.is_def => {
                self.physicals[it].fields.iter().any(|field| field.unit == *unit)
            }
            _ => false,
        })
    }

    pub(super) fn is_stack_pointer(&self, register: Physical) -> bool {
        self.physicals[register].is_stack_pointer
    }
}
