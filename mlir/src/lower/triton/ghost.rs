//! Shared memory in a run. Beside its tile's first lane, a slot says which copy and which dot last
//! had it, so that a race traps as it happens.

use pipeproof_ir::{
    self as ir, Access, Object, ObjectData, ObjectKind, Prim, Relation, Value, ValueKind,
};

use crate::Trap;
use crate::lower::{Lowerer, WORD};
use crate::rings::{Event, Queue, SLOT_BYTES};

// The fields of a slot. Each queue has a group's number, from 1, and then a line.
const LANE: i64 = 0;
const SOURCE: i64 = 16;
const GROUPS: [i64; 2] = [24, 40];
const LINE: i64 = 8;

// The fields of the counters. Each queue has how many groups are committed, and then complete.
const COMMITTED: [i64; 2] = [0, 16];
const COMPLETE: [i64; 2] = [8, 24];
const COUNTER_BYTES: u64 = 32;

#[derive(Default)]
pub(super) struct Ghosts {
    counters: Option<Value>,
    /// Each buffer, with the addresses of itself and its slots.
    buffers: Vec<(Object, Vec<Value>)>,
}

fn field(offset: i64) -> Access {
    Access { offset, ..Access::default() }
}

impl Lowerer<'_> {
    /// A private object, which is zeroed at the function's entry.
    fn zeroed(&mut self, size: u64) -> Object {
        let name = format!("shared.{}", self.out.function.objects.len()).into();
        let object =
            self.out.object(ObjectData { name, kind: ObjectKind::Private, size: Some(size) });
        let (start, zero, entry) =
            (self.out.address(object), self.number(WORD, 0), self.out.function.entry());
        let current = std::mem::replace(&mut self.out.current, entry);
        let is_tracking =
            |&offset: &i64| size == COUNTER_BYTES || offset % i64::from(SLOT_BYTES) >= SOURCE;
        for offset in (0..size as i64).step_by(8).filter(is_tracking) {
            self.out.store(start, zero, field(offset));
        }
        self.out.current = current;
        object
    }

    pub(super) fn declare_ghosts(&mut self, slots: usize) -> Value {
        let object = self.zeroed((slots as u64 + 1) * u64::from(SLOT_BYTES));
        let (start, entry) = (self.out.address(object), self.out.function.entry());
        let current = std::mem::replace(&mut self.out.current, entry);
        let offsets = (0..=slots as i128).map(|it| it * i128::from(SLOT_BYTES));
        let cells = offsets.map(|it| self.binary_with(Prim::Add, start, it)).collect();
        self.out.current = current;
        self.shared.ghosts.buffers.push((object, cells));
        start
    }

    fn counters(&mut self) -> Value {
        if let Some(known) = self.shared.ghosts.counters {
            return known;
        }
        let object = self.zeroed(COUNTER_BYTES);
        *self.shared.ghosts.counters.insert(self.out.address(object))
    }

    fn get(&mut self, address: Value, offset: i64) -> Value {
        self.out.load(WORD, address, field(offset))
    }

    /// Traps if `condition`, and the slot's latest operation in `queue` is in flight.
    fn forbid(&mut self, trap: Trap, slot: Value, queue: Queue, condition: Option<Value>) {
        let (counters, at) = (self.counters(), queue as usize);
        let (group, complete) = (self.get(slot, GROUPS[at]), self.get(counters, COMPLETE[at]));
        let is_busy = self.compare(Relation::Sgt, group, complete);
        let races = condition.map_or(is_busy, |it| self.binary(Prim::And, is_busy, it));
        let line = self.get(slot, GROUPS[at] + LINE);
        trap.emit(&mut self.out, races, Some(line));
    }

    fn claim(&mut self, slot: Value) {
        self.forbid(Trap::EarlyReuse, slot, Queue::Copies, None);
        self.forbid(Trap::EarlyReuse, slot, Queue::Dots, None);
    }

    /// The number of the group that is committed next.
    fn open_group(&mut self, queue: Queue) -> Value {
        let counters = self.counters();
        let committed = self.get(counters, COMMITTED[queue as usize]);
        self.binary_with(Prim::Add, committed, 1)
    }

    fn occupy(&mut self, slot: Value, queue: Queue) {
        let (group, line) = (self.open_group(queue), self.number(WORD, self.op.line.into()));
        self.out.store(slot, group, field(GROUPS[queue as usize]));
        self.out.store(slot, line, field(GROUPS[queue as usize] + LINE));
    }

    fn commit(&mut self, queue: Queue) {
        let (counters, group) = (self.counters(), self.open_group(queue));
        self.out.store(counters, group, field(COMMITTED[queue as usize]));
    }

    pub(super) fn read_ghost(&mut self, slot: Value, ty: ir::Type) -> Value {
        self.forbid(Trap::EarlyRead, slot, Queue::Copies, None);
        self.out.load(ty, slot, field(LANE))
    }

    /// Traps if a store to global memory hits the source of a copy in flight.
    pub(super) fn check_sources(&mut self, address: Value, guard: Value) {
        for slot in
            self.shared.ghosts.buffers.iter().flat_map(|it| it.1.clone()).collect::<Vec<_>>()
        {
            let source = self.get(slot, SOURCE);
            let is_same = self.compare(Relation::Eq, source, address);
            let hits = self.binary(Prim::And, is_same, guard);
            self.forbid(Trap::SourceWritten, slot, Queue::Copies, Some(hits));
        }
    }

    pub(super) fn perform(&mut self, event: Event) {
        match event {
            Event::Write { slot, value, load } => {
                self.claim(slot);
                self.out.store(slot, value, field(LANE));
                if let Some(site) = load {
                    let load = self.out.function.inst(site);
                    let (address, guard) = (load.args[0], load.guard());
                    let nowhere = self.number(self.out.pointer(), -1);
                    let source = guard.map_or(address, |it| self.select(it, address, nowhere));
                    self.out.store(slot, source, field(SOURCE));
                    self.occupy(slot, Queue::Copies);
                }
            }
            Event::Commit => self.commit(Queue::Copies),
            Event::Dot { slots, .. } => {
                slots.into_iter().for_each(|it| self.occupy(it, Queue::Dots));
                self.commit(Queue::Dots);
            }
            Event::Wait(queue, newest) => {
                let (counters, at) = (self.counters(), queue as usize);
                let (committed, complete) =
                    (self.get(counters, COMMITTED[at]), self.get(counters, COMPLETE[at]));
                let covered = self.binary_with(Prim::Sub, committed, newest.into());
                let complete = self.binary(Prim::SMax, complete, covered);
                self.out.store(counters, complete, field(COMPLETE[at]));
            }
            Event::Free(buffer) => {
                let kind = self.out.function.values[buffer].kind;
                let buffers = &self.shared.ghosts.buffers;
                let cells = buffers
                    .iter()
                    .find(|it| ValueKind::Address(it.0) == kind)
                    .map(|it| it.1.clone());
                cells.into_iter().flatten().for_each(|it| self.claim(it));
            }
            Event::Allocate(_) | Event::Index { .. } | Event::Read(_) | Event::Use(_) => {}
        }
    }
}
