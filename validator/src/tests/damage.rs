//! No certificate, however damaged, makes the checker accept a wrong pair, panic or hang.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cranelift_entity::EntityRef;
use fastrand::Rng;
use pipeproof_checker::{
    Cell, Certificate, Formula, Invariant, Meaning, Part, Paths, Pin, Position, Rejection, Reloads,
    Step, Visit, check,
};
use pipeproof_interp::{Comparison, Limits, Pair, Sampler};
use pipeproof_ir::{Function, Op, text, verify};
use pipeproof_ir::{Prim, Relation};

use super::state::{PROMOTED, UNROLLED, VECTORISED};
use super::{PIPELINED, certified, guess};

/// Has a case split, an access that is disabled, and a repeated load.
const PREDICATED: &str = "
func @before(%p: ptr, %q: ptr, %x: i32, %y: i32, %c: i1) {
  %old = load i32 [%p]
  store [%p + 4], %y
  %again = load i32 [%p]
  br %c, then, join
then:
  store [%q], %x
  jump join
join:
  ret %again
}
func @after(%p: ptr, %q: ptr, %x: i32, %y: i32, %c: i1) {
  %old = load i32 [%p]
  store [%p + 4], %y
  store [%q], %x if %c
  ret %old
}";

const WRONG_PAIRS_EACH: usize = 20;
const CERTIFICATES_EACH: usize = 20;

/// Makes one change to AFTER that keeps the numbers of its values and blocks.
fn mutate(after: &mut Function, rng: &mut Rng) {
    let value = EntityRef::new(rng.usize(..after.values.len()));
    let block = EntityRef::new(rng.usize(..after.blocks.len()));
    let data = &mut after.blocks[block];
    let at = rng.usize(..data.insts.len().max(1));
    let operands: Vec<_> = match rng.u8(..6) {
        0 if at > 0 => return data.insts.swap(at - 1, at),
        1 if !data.insts.is_empty() => return drop(data.insts.remove(at)),
        2 => {
            if let Some(Op::Load(it) | Op::Store(it)) = data.insts.get_mut(at).map(|it| &mut it.op)
            {
                it.offset += rng.i64(-8..8);
            }
            return;
        }
        3 => data.phis.iter_mut().flat_map(|phi| &mut phi.inputs).map(|it| &mut it.1).collect(),
        4 => data.terminator.args_mut().iter_mut().collect(),
        _ => data.insts.iter_mut().flat_map(|inst| &mut inst.args).collect(),
    };
    rng.choice(operands).into_iter().for_each(|operand| *operand = value);
}

/// Whether the interpreter tells the two apart.
fn differ(before: &Function, after: &Function) -> bool {
    let differs_on = |inputs| {
        matches!(
            Pair::new(before, after).compare(&inputs, &Limits::steps(2000)),
            Comparison::Differs(_)
        )
    };
    verify(after).is_ok() && (0..8).map(|it| Sampler::new(before).sample(it, it)).any(differs_on)
}

/// Draws the parts of certificates: mostly with numbers that could be right, and now and then not.
struct Vandal(Rng);

impl Vandal {
    fn number(&mut self, plausible: usize) -> usize {
        match self.0.u8(..16) {
            0 => self.0.choice([64, 4096, 4097, 1 << 31, usize::MAX - 1, usize::MAX]).unwrap(),
            _ => self.0.usize(..plausible),
        }
    }

    fn entity<E: EntityRef>(&mut self, plausible: usize) -> E {
        E::new(self.number(plausible).min(u32::MAX as usize - 1))
    }

    fn position(&mut self) -> Position {
        Position(self.number(5))
    }

    fn several<T, C: FromIterator<T>>(&mut self, mut draw: impl FnMut(&mut Self) -> T) -> C {
        (0..self.0.u8(..3)).map(|_| draw(self)).collect()
    }

    fn reloads(&mut self) -> Reloads {
        self.several(|this| (this.position(), this.position()))
    }

    fn cell(&mut self) -> Cell {
        Cell { object: self.entity(1), offset: self.number(9) as u64, bytes: self.number(6) as u32 }
    }

    fn part(&mut self) -> Part {
        [Part::Value(self.entity(20)), Part::Count(self.entity(4)), Part::Cell(self.cell())]
            [self.0.usize(..3)]
    }

    fn meaning(&mut self) -> Meaning {
        match self.0.u8(..6) {
            0 => Meaning::LaneSum { value: self.entity(20), lanes: self.number(5) as u32 },
            1 => Meaning::Cell(self.cell()),
            2 => Meaning::Counter { start: self.entity(20), step: self.number(5) as u128 },
            _ => Meaning::Before { value: self.entity(20), visit: Visit(self.number(3)) },
        }
    }

    fn formula(&mut self) -> Formula {
        let bits = [0, 1, 1, 32, 64, 64, 129][self.0.usize(..7)];
        let prims = [Prim::Add, Prim::Select, Prim::Extract(60), Prim::Compare(Relation::Ult)];
        match self.0.u8(..6) {
            0 | 1 => Formula::Constant(bits, self.number(2) as u128),
            2 => Formula::Before(self.part()),
            3 => Formula::After(self.entity(20)),
            4 => Formula::Trips,
            _ => Formula::Apply(prims[self.0.usize(..4)], bits, self.several(Self::formula)),
        }
    }

    fn step(&mut self) -> Step {
        match self.0.u8(..15) {
            10 => Step::Cases(self.entity(20)),
            11 => Step::Rewrite(self.entity(20), self.formula()),
            12 => Step::Recompute(self.entity(20)),
            13 => Step::Divide(self.entity(20), self.formula()),
            14 => Step::Pass,
            0 => Step::Extend(self.entity(4), Reloads::new()),
            1 => Step::Extend(self.entity(4), self.reloads()),
            2 => Step::Match(self.position()),
            3 => Step::Pieces(self.several(Self::position)),
            4 => Step::Disabled,
            5 => Step::Split,
            6 => Step::Branch(self.several(|this| this.entity(4))),
            7 => Step::Arrive(Visit(self.number(4))),
            8 => Step::Exit,
            _ => Step::Infeasible,
        }
    }

    fn damage_paths(&mut self, Paths { reloads, steps }: &mut Paths) {
        let at = self.0.usize(..=steps.len());
        match (self.0.u8(..8), steps.get_mut(at)) {
            (0, _) => *reloads = self.reloads(),
            (1, Some(_)) => drop(steps.remove(at)),
            (2, _) => drop(steps.splice(at.., [self.step()])),
            (3, Some(step)) => *step = self.step(),
            (4..7, Some(Step::Match(position))) => *position = self.position(),
            (4..7, Some(Step::Arrive(shift))) => *shift = Visit(self.number(4)),
            (4..7, Some(Step::Branch(taken))) => taken.retain(|_| self.0.bool()),
            _ => steps.insert(at, self.step()),
        }
    }

    fn damage_invariant(&mut self, invariant: &mut Invariant) {
        let at = self.0.usize(..invariant.bindings.len().max(1));
        match (self.0.u8(..12), invariant.bindings.get_mut(at)) {
            (9, _) => invariant.stride = Some(self.number(4) as u32),
            (10, _) => invariant.facts.push(self.formula()),
            (11, _) => invariant.pins.push((self.part(), Pin::Defined)),
            (0, _) => invariant.anchor = self.entity(4),
            (1, _) => invariant.known = self.number(3),
            (2, _) => invariant.done = self.several(Self::position),
            (3, _) => invariant.pins.push((self.part(), Pin::Constant(self.number(3) as u128))),
            (4, _) => invariant.pins = self.several(|this| (this.part(), Pin::Part(this.part()))),
            (5, Some(_)) => drop(invariant.bindings.remove(at)),
            (6 | 7, Some(binding)) => binding.1 = self.meaning(),
            _ => invariant.bindings.push((self.entity(30), self.meaning())),
        }
    }

    fn damage(&mut self, certificate: &mut Certificate) {
        let block = self.0.choice(certificate.cuts.keys().copied());
        match (self.0.u8(..10), block.and_then(|block| certificate.cuts.get_mut(&block))) {
            (0, _) => {
                let moved = block.and_then(|block| certificate.cuts.remove(&block));
                certificate
                    .cuts
                    .extend(moved.filter(|_| self.0.bool()).map(|it| (self.entity(4), it)));
            }
            (1..5, Some((invariant, _))) => self.damage_invariant(invariant),
            (5..8, Some((_, paths))) => self.damage_paths(paths),
            _ => self.damage_paths(&mut certificate.entry),
        }
    }
}

#[test]
fn no_damaged_certificate_of_a_wrong_pair_is_accepted() {
    let (mut vandal, mut refusals) = (Vandal(Rng::with_seed(1)), BTreeMap::<String, usize>::new());
    for text in [PIPELINED, VECTORISED, PROMOTED, UNROLLED, PREDICATED] {
        let right = text::parse(text).unwrap();
        let sound = certified(&right, &guess(&right)).unwrap();
        let mut rng = vandal.0.fork();
        let mutants = std::iter::repeat_with(|| {
            let mut after = right[1].clone();
            mutate(&mut after, &mut rng);
            after
        });
        for wrong in mutants.filter(|after| differ(&right[0], after)).take(WRONG_PAIRS_EACH) {
            for round in 0..CERTIFICATES_EACH {
                let mut certificate = sound.clone();
                (0..1 + round % 3).for_each(|_| vandal.damage(&mut certificate));
                let started = Instant::now();
                let kind = match check(&right[0], &wrong, &certificate) {
                    Ok(_) => panic!("accepted:\n{wrong}\n{certificate:?}"),
                    Err(Rejection::Unproved(rule, _)) => format!("{rule:?}"),
                    Err(other) => format!("{other:?}"),
                };
                *refusals.entry(kind).or_default() += 1;
                // The right pair lets the checker get as far as the damage.
                drop(check(&right[0], &right[1], &certificate));
                assert!(started.elapsed() < Duration::from_secs(30), "{certificate:?}");
            }
        }
    }
    println!("{refusals:?}");
    for kind in "Malformed Infeasible Follows Access Operand Order Finished Binding Progress Result"
        .split(' ')
    {
        assert!(refusals.contains_key(kind), "no certificate got as far as {kind}");
    }
}
