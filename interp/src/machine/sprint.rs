//! A fast way through a hot loop of one block, which leaves the machine just as single steps would.
//!
//! The loop's values are held as plain 64-bit numbers, and the checks on an access are made once for
//! a whole page. A sprint never reports anything. At whatever is out of the ordinary, such as a NaN
//! or an access that may break a promise, it stops short of that step and hands it back.

mod circuit;
mod stream;

use cranelift_entity::EntityRef;

use self::circuit::{Circuit, Kind, Op, Register, Registers};
use self::stream::Stream;
use super::Machine;
use crate::program::{Label, Step};
use crate::record::Keep;
use crate::rules::overflows;
use crate::word::{Taint, Word, makes_nans, quiet_nan};

/// Fewer iterations would not repay the start.
const WORTHWHILE_LAPS: u64 = 32;

/// After a sprint that ended early, so many iterations go by single steps.
const RESTING_LAPS: u64 = 256;

impl<'a> Machine<'a> {
    /// If the run has paused on the back edge of a suitable loop, goes round it as far as the step
    /// `until`. It stops sooner if the slots that steer may again hold what is in `watched`.
    pub(super) fn sprint(&mut self, until: u64, watched: Option<&[Word]>) {
        let Step::Enter { block, again: true, cost } = self.program.steps[self.next as usize]
        else {
            return;
        };
        let cost = u64::from(cost);
        if block != self.block
            || self.steps < self.rests_until
            || until < self.steps + WORTHWHILE_LAPS * cost
            || self.trips_of(block) < WORTHWHILE_LAPS
            || self.looks_at_each_step()
        {
            return;
        }
        if let Some(mut circuit) = Circuit::new(self)
            && let Some(mut registers) = self.registers_of(&circuit)
        {
            let steering = self.program.steering.iter().zip(watched.unwrap_or_default());
            let wanted = steering.filter_map(|(&slot, old)| Some((circuit.find(slot)?, old.bits)));
            let wanted: Option<Vec<_>> = watched.map(|_| wanted.collect());
            let start = self.steps;
            self.next = self.laps(&mut circuit, &mut registers, [cost, until], wanted.as_deref());
            self.hand_back(circuit, &registers, (self.steps - start) / cost);
        }
        if self.steps < until {
            self.rests_until = self.steps + RESTING_LAPS * cost;
        }
    }

    fn looks_at_each_step(&self) -> bool {
        let keeps_accesses = match self.keep {
            Keep::Volatile => false,
            Keep::First(limit) => self.accesses.len() < limit,
            Keep::All | Keep::Covering(_) => true,
        };
        keeps_accesses || self.values.is_some() || self.mender.is_some() || self.effect.is_some()
    }

    /// The circuit's values, if all are exact.
    fn registers_of(&self, circuit: &Circuit) -> Option<Registers> {
        let mut registers = Registers::new();
        for (register, slot) in circuit.slots() {
            let word = Some(self.word(slot)).filter(|word| word.taint == Taint::NONE)?;
            registers[register] = word.bits.try_into().ok()?;
        }
        Some(registers)
    }

    /// Gives the first step that it has not run.
    fn laps(
        &mut self,
        circuit: &mut Circuit<'a>,
        registers: &mut Registers,
        [cost, until]: [u64; 2],
        wanted: Option<&[(Register, u128)]>,
    ) -> Label {
        let Circuit { ops, streams, moves, .. } = circuit;
        while self.steps < until {
            self.steps += cost;
            for op in &*ops {
                match self.perform(op, registers, streams) {
                    Some(result) => registers[op.to] = result,
                    None => return op.label,
                }
            }
            for &(to, from) in &*moves {
                registers[to] = registers[from];
            }
            let holds = |&(register, bits): &(_, u128)| u128::from(registers[register]) == bits;
            if wanted.is_some_and(|wanted| wanted.iter().all(holds)) {
                break;
            }
        }
        self.next
    }

    /// The result of `op`, or `None` if it has done nothing and must be run as a single step.
    #[inline(always)]
    fn perform(&mut self, op: &Op, registers: &Registers, streams: &mut [Stream]) -> Option<u64> {
        let [a, b, c] = [0, 1, 2].map(|position| move || registers[op.args[position]]);
        let single = |bits: u64| f32::from_bits(bits as u32);
        let from_single = |it: f32| (!it.is_nan()).then(|| it.to_bits().into());
        let double = f64::from_bits;
        let from_double = |it: f64| (!it.is_nan()).then(|| it.to_bits());
        Some(match op.kind {
            Kind::Add => a().wrapping_add(b()) & op.mask,
            Kind::Sub => a().wrapping_sub(b()) & op.mask,
            Kind::Mul => a().wrapping_mul(b()) & op.mask,
            Kind::And => a() & b(),
            Kind::Or => a() | b(),
            Kind::Xor => a() ^ b(),
            Kind::Resize => a() & op.mask,
            Kind::Shl if b() < 64 => a() << b() & op.mask,
            Kind::Shl => 0,
            Kind::Eq => (a() == b()).into(),
            Kind::Ne => (a() != b()).into(),
            Kind::Ult => (a() < b()).into(),
            Kind::Select if a() == 1 => b(),
            Kind::Select => c(),
            Kind::Add32 => from_single(single(a()) + single(b()))?,
            Kind::Mul32 => from_single(single(a()) * single(b()))?,
            Kind::Fma32 => from_single(single(a()).mul_add(single(b()), single(c())))?,
            Kind::Add64 => from_double(double(a()) + double(b()))?,
            Kind::Mul64 => from_double(double(a()) * double(b()))?,
            Kind::Other => evaluate(op, [a(), b(), c()])?,
            Kind::NoWrap | Kind::NoSignedWrap => {
                let (operands, is_signed) = ([a().into(), b().into()], op.kind != Kind::NoWrap);
                (!overflows(op.prim, operands, op.first_bits.into(), is_signed)).then_some(0)?
            }
            Kind::Load => {
                let (page, address) = self.approach(op, a(), streams)?;
                self.memory.get_aligned(page, address) & op.mask
            }
            Kind::Store => {
                let (page, address) = self.approach(op, a(), streams)?;
                self.memory.set_aligned(page, address, b(), op.mask);
                0
            }
            Kind::Stay => (a() == op.mask).then_some(0)?,
        })
    }

    /// Records `laps` entries to the block, of which the last may be unfinished.
    fn hand_back(&mut self, circuit: Circuit, registers: &Registers, laps: u64) {
        for (register, slot) in circuit.slots() {
            self.set(slot, Word::exact(registers[register].into()));
        }
        self.visits += laps;
        let state = &mut self.blocks[self.block.index()];
        (state.trips, state.total) = (state.trips + laps, state.total + laps);
        state.entered = self.steps;
        self.trail.repeat(laps);
        for mut stream in circuit.streams {
            self.release(&mut stream);
            if stream.label < self.next && stream.step.has_claim {
                // It was clear of those before it, and those after it may not be.
                self.claims.note(self.program.function, self.visits, stream.latest);
            }
        }
    }
}

#[inline(never)]
fn evaluate(op: &Op, operands: [u64; 3]) -> Option<u64> {
    let bits = op.bits.into();
    let result = op.prim.evaluate(operands.map(u128::from), op.first_bits.into(), bits);
    (!(makes_nans(op.prim) && result == quiet_nan(bits))).then_some(result as u64)
}
