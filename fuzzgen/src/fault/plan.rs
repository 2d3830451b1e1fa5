//! Chooses where and how to make each kind of fault.

use arbitrary::Unstructured;
use pipeproof_interp::{Limits, Pair, sample};
use pipeproof_ir::{Block, Builder, Inst, Kind, Op, Prim, Terminator, Value, signed};

use super::anatomy::{Anatomy, Read, Statement};
use super::edit::Editor;
use super::{FaultKind, one_of};
use crate::choose::Choose;
use crate::{Specimen, sizes};

pub(super) struct Planner<'a, 'u> {
    pub(super) specimen: &'a Specimen,
    pub(super) anatomy: Anatomy<'a>,
    pub(super) editor: Editor<'a>,
    pub(super) choices: &'a mut Unstructured<'u>,
    pub(super) reach: Option<u64>,
}

impl<'a> Planner<'a, '_> {
    pub(super) fn plan(&mut self, kind: FaultKind) -> Option<()> {
        let anatomy = &self.anatomy;
        match kind {
            FaultKind::Guard => self.off_by_one(&[&anatomy.earlier[..], &anatomy.later].concat()),
            FaultKind::KernelBound => self.off_by_one(&anatomy.kernel.blocks.clone()),
            FaultKind::WrongIteration => self.misread(&anatomy.pipeline(), |it| it.edge.is_none()),
            FaultKind::PhiInput => self.misread(&anatomy.pipeline(), |it| it.edge.is_some()),
            FaultKind::LostStage => self.lose_stage(),
            FaultKind::RepeatedStage => self.repeat_stage(),
            FaultKind::StaleLiveOut => self.stale_live_out(),
            FaultKind::RemainderRestarts => self.restart_remainder(),
            FaultKind::RemainderSkipped => self.skip_remainder(),
            FaultKind::SwappedAccesses => self.swap_accesses(),
            FaultKind::LoadPastEnd => self.load_past_end(),
            FaultKind::FarCounter => self.far_counter(),
        }
    }

    /// Changes the condition of a branch of one of `blocks`: by a constant, by strictness, or by
    /// looking at a neighbouring iteration's count.
    fn off_by_one(&mut self, blocks: &[Block]) -> Option<()> {
        let (anatomy, function) = (&self.anatomy, self.anatomy.function);
        let conditions =
            blocks.iter().filter_map(|&block| match function.blocks[block].terminator {
                Terminator::Branch { condition, .. } => Some((block, condition)),
                _ => None,
            });
        let (block, condition) = one_of(self.choices, conditions)?;
        let slice = anatomy.behind(&[condition]);
        // A hardware loop's count is set up in the block before it.
        let sets_up =
            |it: &Block| anatomy.cfg.predecessors(block).contains(it) && blocks.len() == 1;
        let mut statements = anatomy.statements(&anatomy.pipeline());
        statements.retain(|it| it.block == block || sets_up(&it.block));
        statements.retain(|it| it.results().any(|result| slice.contains(&result)));
        let compares = |it: &Statement| {
            it.insts.iter().any(|inst| matches!(inst.op, Op::Prim(Prim::Compare(_))))
        };
        statements.retain(|it| compares(it) || !anatomy.kernel.blocks.contains(&it.block));
        let statement = one_of(self.choices, statements.into_iter().rev().take(4))?;
        let Statement { block, line, .. } = statement;
        let value = one_of(self.choices, statement.operands())?;
        match function.constant(value).map(|bits| signed(bits, function.bits(value))) {
            Some(number) if self.editor.has_integer(line, number) => {
                self.editor.nudge(line, number, self.choices.pick(&[1, -1]))
            }
            _ => self.editor.relax(line).or_else(|| {
                let read = Read { value, line, block, edge: None };
                let nearest = anatomy.siblings(read).into_iter().rev().take(3);
                self.editor.replace(read, one_of(self.choices, nearest)?)
            }),
        }
    }

    fn misread(&mut self, blocks: &[Block], is_wanted: impl Fn(&Read) -> bool) -> Option<()> {
        let reads = self.anatomy.reads(blocks).into_iter().filter(is_wanted);
        let read = one_of(self.choices, reads)?;
        let mut others = self.anatomy.siblings(read);
        if others.is_empty() && read.edge.is_some() {
            others = self.anatomy.alternatives(read);
        }
        self.editor.replace(read, one_of(self.choices, others)?)
    }

    /// The operand of `statement` that is an earlier iteration's result of it, and its own result.
    fn recurrence(&self, statement: Statement) -> Option<(Value, Value)> {
        let anatomy = &self.anatomy;
        let result = statement.results().filter(|&it| anatomy.is_register(it)).last()?;
        let is_carried = |&it: &Value| anatomy.is_register(it) && anatomy.are_alike(it, result);
        let carried = statement.operands().find(is_carried)?;
        (statement.access().is_none()
            && anatomy.function.bits(carried) == anatomy.function.bits(result))
        .then_some((carried, result))
    }

    /// Drops a run of an epilog's statements: its stores go, and its recurrences take no step.
    fn lose_stage(&mut self) -> Option<()> {
        let epilog = self.anatomy.epilog();
        let first = one_of(self.choices, 0..epilog.len())?;
        let length = self.choices.between(sizes::LOST_STATEMENTS);
        let reads = self.anatomy.reads(self.anatomy.cfg.order());
        for &statement in epilog[first..].iter().take(length) {
            if statement.is_store() {
                self.editor.remove(statement)?;
            } else if let Some((carried, result)) = self.recurrence(statement) {
                for &read in reads.iter().filter(|read| read.value == result) {
                    self.editor.replace(read, carried);
                }
            }
        }
        Some(())
    }

    /// Takes a recurrence one step further, or makes a store again at the end of its block.
    fn repeat_stage(&mut self) -> Option<()> {
        let epilog = self.anatomy.epilog().into_iter();
        let repeatable: Vec<_> =
            epilog.filter(|&it| it.is_store() || self.recurrence(it).is_some()).collect();
        let statement = one_of(self.choices, repeatable)?;
        match self.recurrence(statement) {
            Some((carried, _)) => self.editor.repeat(statement, carried),
            None => {
                let last = self.anatomy.statements(&[statement.block]).pop()?;
                self.editor.copy(statement, last.line + 1, 0)
            }
        }
    }

    /// Gives an older value to something after the loop that is neither its work nor its remainder.
    fn stale_live_out(&mut self) -> Option<()> {
        let (anatomy, epilog) = (&self.anatomy, self.anatomy.epilog());
        let outer = anatomy.reads(anatomy.cfg.order()).into_iter().filter(|read| {
            anatomy.later.contains(&read.block)
                && epilog.iter().all(|it| it.line != read.line)
                && epilog.last().is_none_or(|it| {
                    anatomy.cfg.position(it.block) <= anatomy.cfg.position(read.block)
                })
                && anatomy
                    .remainder
                    .as_ref()
                    .is_none_or(|it| !anatomy.cfg.dominates(read.block, it.header))
        });
        let read = one_of(self.choices, outer)?;
        self.editor.replace(read, one_of(self.choices, anatomy.siblings(read))?)
    }

    /// The edge from the epilog towards the remainder.
    fn edge_to_remainder(&self) -> Option<(Block, Block)> {
        let (anatomy, header) = (&self.anatomy, self.anatomy.remainder.as_ref()?.header);
        let mut epilog =
            anatomy.later.iter().filter(|&&it| anatomy.cfg.dominates(anatomy.kernel.header, it));
        epilog.find_map(|&from| {
            let mut successors = anatomy.function.blocks[from].terminator.successors().into_iter();
            Some((from, successors.find(|&to| anatomy.cfg.dominates(to, header))?))
        })
    }

    fn restart_remainder(&mut self) -> Option<()> {
        let (from, block) = self.edge_to_remainder()?;
        let phis = &self.anatomy.function.blocks[block].phis;
        let (sole, is_all) = (one_of(self.choices, 0..phis.len())?, self.choices.percent(25));
        for (_, phi) in phis.iter().enumerate().filter(|&(at, _)| is_all || at == sole) {
            let read = Read { value: phi.input(from)?, line: phi.line, block, edge: Some(from) };
            self.editor.replace(read, phi.inputs.iter().find(|&&(other, _)| other != from)?.1)?;
        }
        Some(())
    }

    fn skip_remainder(&mut self) -> Option<()> {
        let (from, old) = self.edge_to_remainder()?;
        let successors = self.anatomy.function.blocks[from].terminator.successors();
        self.editor.retarget(from, old, successors.into_iter().find(|&to| to != old)?)
    }

    /// Moves a store down past a later access, or an access up past an earlier one.
    fn swap_accesses(&mut self) -> Option<()> {
        let mut accesses = self.anatomy.statements(&self.anatomy.pipeline());
        accesses.retain(|it| it.access().is_some());
        let at = one_of(self.choices, 0..accesses.len())?;
        let first = accesses[at];
        let later = accesses[at + 1..].iter().filter(|it| it.block == first.block);
        let second =
            *one_of(self.choices, later.filter(|it| first.is_store() || it.is_store()).take(4))?;
        match first.is_store() && self.choices.percent(70) {
            true => self.editor.shift(first, second.line + 1),
            false => self.editor.shift(second, first.line),
        }
    }

    fn load_past_end(&mut self) -> Option<()> {
        let anatomy = &self.anatomy;
        let mut loads = anatomy.statements(&anatomy.kernel.blocks);
        loads.extend(anatomy.epilog());
        loads.retain(|it| it.access().is_some() && !it.is_store());
        let load = one_of(self.choices, loads)?;
        let (address, loaded) = (load.access()?.args[0], load.access()?.accessed_value()?);
        let advances = |inst: &&Inst| inst.op == Op::Prim(Prim::Add) && inst.args[0] == address;
        if let Some(advance) = load.insts.iter().find(advances).map(|inst| inst.results[0])
            && let Some(next) = load.results().find(|&it| {
                anatomy.is_register(it)
                    && anatomy.definitions.original(anatomy.function, it) == advance
            })
        {
            return self.editor.copy_with(load, address, next);
        }
        let size = anatomy.function.ty(loaded).bytes();
        self.editor.copy(
            load,
            load.line + 1,
            i64::from(size) * self.choices.pick(&[1, 2, 4, 8, -1]),
        )
    }

    fn far_counter(&mut self) -> Option<()> {
        let (anatomy, function) = (&self.anatomy, self.anatomy.function);
        let ends =
            anatomy.kernel.blocks.iter().flat_map(|&it| function.blocks[it].terminator.args());
        let slice = anatomy.behind(&ends.copied().collect::<Vec<_>>());
        let counters = function.blocks[anatomy.kernel.header].phis.iter().map(|phi| phi.result);
        let counters =
            counters.filter(|&it| slice.contains(&it) && function.ty(it).kind() == Kind::Int);
        let counter = one_of(self.choices, counters)?;
        let stores =
            anatomy.statements(&anatomy.kernel.blocks).into_iter().filter(|it| it.is_store());
        let store = one_of(self.choices, stores)?;
        let (value, reach) = (store.access()?.args[1], self.choices.between(sizes::FAR_TRIPS));
        let far = self.value_halfway(counter, reach)?;
        let is_far = signed(far, function.bits(counter)).unsigned_abs() >= sizes::LEAST_FAR_COUNT;
        is_far.then_some(())?;
        self.reach = Some(reach);
        self.editor.trigger(
            Read { value, line: store.line, block: store.block, edge: None },
            counter,
            far,
        )
    }

    /// What the kernel's `counter` holds halfway through a run of about `trips` iterations.
    fn value_halfway(&self, counter: Value, trips: u64) -> Option<u128> {
        let [before, after] = self.specimen.functions();
        let mut builder = Builder::resume(after.clone());
        builder.current = self.anatomy.kernel.header;
        builder.define(&[], Op::Call("probe".into()), &[counter]);
        let probed = builder.finish();
        let limits = Limits::steps(sizes::FAR_STEPS);
        let run = Pair::new(before, &probed).after().run(&sample(before, trips, 0), &limits);
        let is_probe = |site| probed.inst(site).op == Op::Call("probe".into());
        let seen: Vec<u128> =
            run.calls.iter().filter(|it| is_probe(it.site)).map(|it| it.args[0].bits).collect();
        seen.get(seen.len() / 2).copied()
    }
}
