//! Checks what the text says about which registers are live. A lowering goes by the definitions
//! and the uses alone, but later passes may reuse a register that is said to be free.

use cranelift_entity::SecondaryMap;
use pipeproof_isa::Role;
use rustc_hash::FxHashSet;

use crate::body::{Inst, Physical, Register, RegisterName, Virtual};
use crate::document::Document;
use crate::lower::Lowering;

/// Where a virtual register is named: the position of a block, and a line.
type Mention = Option<(usize, u32)>;

impl Lowering<'_> {
    pub(super) fn check_liveness(&self, document: &Document) {
        self.check_virtuals();
        let lists_inputs = document.value("tracksRegLiveness") == Some("true");
        (0..self.body.blocks.len()).for_each(|it| self.check_physicals(it, lists_inputs));
        self.check_dead_writes();
    }

    fn check_virtuals(&self) {
        let is_last = |it: &Register| it.is_last && matches!(it.name, RegisterName::Virtual(_));
        if !self.shapes.firsts.iter().any(|inst| inst.registers().any(is_last)) {
            return;
        }
        // For each, the block that defines it, and its last use if all are there and in no phi.
        let mut homes = SecondaryMap::<Virtual, usize>::new();
        let mut last_uses = SecondaryMap::<Virtual, Option<Mention>>::new();
        let mentions = || {
            self.body.blocks.iter().enumerate().flat_map(|(position, block)| {
                let registers =
                    block.insts.iter().flat_map(|inst| inst.registers().map(move |it| (inst, it)));
                registers.filter_map(move |(inst, register)| match register.name {
                    RegisterName::Virtual(name) => Some((position, inst, register, name)),
                    RegisterName::Physical(_) => None,
                })
            })
        };
        for (position, inst, register, name) in mentions() {
            let is_phi = self.is_phi(inst);
            match last_uses[name] {
                _ if register.is_def => homes[name] = position,
                Some(earlier) if earlier.is_none_or(|(block, _)| block != position) => {
                    last_uses[name] = Some(None);
                }
                _ => last_uses[name] = Some((!is_phi).then_some((position, inst.line))),
            }
        }
        let mut killed = SecondaryMap::<Virtual, Mention>::new();
        for (position, inst, register, name) in mentions().filter(|it| !it.2.is_def) {
            if killed[name].is_some_and(|(block, line)| block == position && line < inst.line) {
                self.doubt(inst.line, format_args!("a register is read after it is `killed`"));
            }
            if register.is_last && !self.is_phi(inst) {
                killed[name] = Some((position, inst.line));
            }
        }
        for (_, inst, register, name) in mentions().filter(|it| it.2.is_last) {
            if register.is_def && last_uses[name].is_some() {
                self.doubt(inst.line, format_args!("a result that is `dead` is read"));
            } else if !register.is_def && last_uses[name] != Some(Some((homes[name], inst.line))) {
                // Only the verifier reads this flag, which the next pass works out again.
                let opcode = self.body.opcodes[inst.opcode];
                self.remark(
                    inst.line,
                    format_args!("{opcode} has a `killed` operand that may live on"),
                );
            }
        }
    }

    /// The smallest registers that some operand writes.
    fn written_roots(&self) -> &FxHashSet<&'static str> {
        self.written_roots.get_or_init(|| {
            let written = self.body.insts().flat_map(Inst::registers).filter(|it| it.is_def);
            let facts = written.filter_map(|register| match register.name {
                RegisterName::Physical(it) => self.physicals[it].facts,
                RegisterName::Virtual(_) => None,
            });
            facts.flat_map(|it| it.roots()).collect()
        })
    }

    fn reads_class(&self, inst: &Inst, class: &str) -> bool {
        inst.registers().any(|register| match register.name {
            RegisterName::Virtual(it) => !register.is_def && self.classes[it].name == class,
            RegisterName::Physical(_) => false,
        })
    }

    /// Unless the function `lists_inputs`, any register may be live at its entry.
    fn check_physicals(&self, position: usize, lists_inputs: bool) {
        let (block, is_entry) = (&self.body.blocks[position], position == 0);
        let roots = |it: Physical| self.physicals[it].facts.into_iter().flat_map(|it| it.roots());
        let is_allocatable = |it: Physical| {
            let allocates = |class| self.spec.class(class).is_some_and(|it| it.is_allocatable);
            self.physicals[it].facts.is_none_or(|it| !is_entry && it.classes().any(allocates))
        };
        for &register in block.live_ins.iter().filter(|&&it| is_allocatable(it)) {
            let name = self.body.physicals[register];
            let cause = format_args!("${name} is live into a block");
            self.doubt_unless(is_entry || block.is_landing_pad, block.line, cause);
        }
        let is_followed = |it: Physical| self.physicals[it].facts.is_some_and(|it| !it.is_reserved);
        let mut live: FxHashSet<&str> = block.live_ins.iter().flat_map(|&it| roots(it)).collect();
        if is_entry && !lists_inputs {
            live.extend(self.physicals.keys().flat_map(roots));
        }
        // A part that nothing writes holds nothing that could be lost.
        let is_live = |it: Physical, live: &FxHashSet<&str>| {
            let is_lost = |root| !live.contains(root) && self.written_roots().contains(root);
            roots(it).any(|root| live.contains(root)) && !roots(it).any(is_lost)
        };
        let matters = |inst: &&Inst| {
            let is_followed =
                |it: &Register| matches!(it.name, RegisterName::Physical(it) if is_followed(it));
            inst.registers().any(is_followed)
                || inst.has_mask()
                || self.body.opcodes[inst.opcode].starts_with("PseudoV")
        };
        for inst in block.insts.iter().filter(matters) {
            let followed = |is_def: bool| {
                inst.registers().filter_map(move |register| match register.name {
                    RegisterName::Physical(it) if register.is_def == is_def => {
                        is_followed(it).then_some((register, it))
                    }
                    _ => None,
                })
            };
            for (register, it) in followed(false) {
                if !register.is_undef && !is_live(it, &live) {
                    let name = self.body.physicals[it];
                    // A system or a feature may reserve a register that the tables do not.
                    let is_routine = self.physicals[it].role != Role::Ordinary
                        || !register.is_implicit
                            && !self.is_flags(register)
                            && !self.is_ever_set(register);
                    let cause = format_args!("${name} is read where it is not live");
                    self.doubt_unless(is_routine, inst.line, cause);
                }
            }
            // The next pass copies a RISC-V mask to `$v0`, whatever that holds.
            if self.body.opcodes[inst.opcode].starts_with("PseudoV")
                && self.reads_class(inst, "vmv0")
            {
                live.remove("v0");
            }
            let killed = followed(false).filter(|(register, _)| register.is_last);
            killed.flat_map(|(_, it)| roots(it)).for_each(|root| _ = live.remove(root));
            if let Some(mask) = inst.mask().filter(|_| !live.is_empty()) {
                let preserved = self.preserved_registers(mask);
                live.retain(|root| preserved.contains(root));
            }
            for (register, it) in followed(true) {
                for root in roots(it) {
                    _ = if register.is_last { live.remove(root) } else { live.insert(root) };
                }
            }
        }
        let successors = self.successors[position].iter().map(|&it| &self.body.blocks[it]);
        for &it in successors.filter(|it| !it.is_landing_pad).flat_map(|it| &it.live_ins) {
            if is_followed(it) && !is_live(it, &live) {
                let name = self.body.physicals[it];
                self.doubt(
                    block.line,
                    format_args!("${name} is live into a successor, and not out"),
                );
            }
        }
    }
}
