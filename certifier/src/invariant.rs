//! An invariant with nothing left unsaid.
//!
//! The Rust checker takes for granted what follows from SSA form: the definitions and branches that
//! dominate a cut, and the closed forms of induction variables. Here they are equations and
//! conditions like any other, which each path to the cut has to show.

use std::fmt::{self, Display, Formatter, Write};

use pipeproof_checker::{Certificate, Invariant, Meaning, Part, Pin, Reloads};
use pipeproof_ir::{Block, Induction, Prim, Value, mask};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::outcome::Feature;
use crate::program::Program;
use crate::syntax::{Equation, Expr, Inst, Kind, List, Op, Register};
use crate::window::{Step, Window, say};

/// The width of an iteration count.
pub(crate) const COUNT_BITS: u32 = 64;

/// The most registers that are looked up to say what a value would be past the known visits.
const MAX_LOOKUPS: u32 = 500;

/// How much is said at a cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// The invariant, and the definitions that dominate the cut.
    Plain,
    /// Closed forms too, and the dominating branches if the certificate asks for them.
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Before(Step, Register),
    After(Register),
    /// The iteration count of the cut's loop at this position.
    Ghost(usize),
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Before(step, register) => write!(f, "before {step} {register}"),
            Self::After(register) => write!(f, "after {register}"),
            Self::Ghost(index) => write!(f, "ghost {index}"),
        }
    }
}

fn at_step(step: Step, value: &Expr) -> Expr<Place> {
    value.substitute(|register| Expr::Var(Place::Before(step, register)))
}

fn in_after(value: &Expr) -> Expr<Place> {
    value.substitute(|register| Expr::Var(Place::After(register)))
}

/// Whether some invariant of `certificate` makes no sense without closed forms.
pub(crate) fn counts_iterations(certificate: &Certificate) -> bool {
    certificate.cuts.values().any(|(invariant, _)| {
        invariant.bindings.iter().any(|(_, meaning)| matches!(meaning, Meaning::Counter { .. }))
            || invariant.pins.iter().any(|(part, _)| matches!(part, Part::Count(_)))
    })
}

pub(crate) struct Cut<'p> {
    before: &'p Program<'p>,
    after: &'p Program<'p>,
    pub(crate) block: Block,
    anchor: Block,
    /// The known visits.
    pub(crate) window: Window,
    /// The headers of the loops that dominate the anchor, each with its iteration count.
    pub(crate) counts: Vec<(Block, Expr<Place>)>,
    done: Vec<Step>,
    equations: Vec<Equation<Place>>,
    conditions: Vec<Expr<Place>>,
    /// How many of the equations have been put to use.
    used: usize,
    /// The moves that take all of it for granted.
    pub(crate) moves: String,
}

impl<'p> Cut<'p> {
    pub(crate) fn new(
        [before, after]: [&'p Program<'p>; 2],
        (block, invariant, reloads): (Block, &Invariant, &Reloads),
        detail: Detail,
        background: bool,
    ) -> Result<Self, Feature> {
        let &Invariant { anchor, known, ref done, ref bindings, ref pins, stride: _, facts: _ } =
            invariant;
        let (window, counts, equations, conditions, used, moves) = <_>::default();
        let mut this = Self {
            before,
            after,
            block,
            anchor,
            window,
            counts,
            done: Vec::new(),
            equations,
            conditions,
            used,
            moves,
        };
        if detail == Detail::Full {
            this.add_counts(pins)?;
        }
        this.add_lane_sums(bindings);
        this.add_anchor_state(pins)?;
        this.use_equations();
        if background && detail == Detail::Full {
            this.add_dominating_branches();
        }
        this.add_known_visits(known, reloads);
        let changes_something = |&(_, site): &(Step, _)| {
            let inst = &before.code[before.actions[&site]];
            !matches!(inst, Inst::Act { kind: Kind::Load { volatile: false, .. }, .. })
        };
        let events = done.iter().map(|position| this.window.events[position.0]);
        this.done = events.filter(changes_something).map(|(step, _)| step).collect();
        this.add_after_state(bindings)?;
        this.use_equations();
        Ok(this)
    }

    fn add_counts(&mut self, pins: &[(Part, Pin)]) -> Result<(), Feature> {
        let is_header = |&block: &Block| self.before.side.loops.headed_by(block).is_some();
        for header in dominators(self.before, self.anchor).into_iter().filter(is_header) {
            let count = match pins.iter().find(|(part, _)| *part == Part::Count(header)) {
                None => Expr::Var(Place::Ghost(self.counts.len())),
                Some(&(_, Pin::Constant(count))) => Expr::Const(count),
                Some(_) => return Err(Feature::PinnedCounts),
            };
            self.counts.push((header, count));
        }
        Ok(())
    }

    fn count(&self, header: Block) -> Option<Expr<Place>> {
        self.counts.iter().find(|(block, _)| *block == header).map(|(_, count)| count.clone())
    }

    /// Of a vector and the sum of its lanes, it is the sum that can be put in terms of the other.
    fn add_lane_sums(&mut self, bindings: &[(Value, Meaning)]) {
        for &(vector, meaning) in bindings {
            let Meaning::LaneSum { value, lanes } = meaning else { continue };
            let (sum, vector) = (self.before.register(value), self.after.register(vector));
            let width = sum.width;
            let lane = |lane| {
                Op::Extract { low: lane * width, width }.of([Expr::Var(Place::After(vector))])
            };
            let add = |total, lane| Op::Plain("add", width).of([total, lane]);
            let total = (0..lanes).map(lane).fold(Expr::Const(0), add);
            self.equations.push(Equation(Place::Before(0, sum), total));
        }
    }

    fn add_anchor_state(&mut self, pins: &[(Part, Pin)]) -> Result<(), Feature> {
        let before = self.before;
        let part = |part| match part {
            Part::Value(value) => Ok(at_step(0, &before.value(value).unwrap_or(Expr::Const(0)))),
            Part::Count(_) => Err(Feature::PinnedCounts),
            Part::Cell(_) => Err(Feature::HiddenArrays),
        };
        for &(pinned, pin) in pins.iter().filter(|(part, _)| !matches!(part, Part::Count(_))) {
            let value = match pin {
                Pin::Constant(value) => Expr::Const(value),
                Pin::Part(other) => part(other)?,
                Pin::Defined => return Err(Feature::UndefinedBits),
            };
            match (part(pinned)?, pinned) {
                (Expr::Var(place), _) => self.equations.push(Equation(place, value)),
                (input, Part::Value(it)) => {
                    self.assume(Op::Plain("eq", before.register(it).width).of([input, value]));
                }
                _ => {}
            }
        }
        for block in dominators(before, self.anchor) {
            let phis = before.side.function.blocks[block].phis.iter();
            let closed: Vec<_> =
                phis.filter_map(|phi| self.closed_form(block, phi.result)).collect();
            self.equations.extend(closed);
            for inst in body(before, block).iter().filter(|_| block != self.anchor) {
                self.equations.push(match inst {
                    Inst::Assign(Equation(it, value)) => {
                        Equation(Place::Before(0, *it), at_step(0, value))
                    }
                    Inst::Undefined(it) => Equation(Place::Before(0, *it), Expr::Const(0)),
                    _ => continue,
                });
            }
        }
        Ok(())
    }

    fn closed_form(&self, header: Block, phi: Value) -> Option<Equation<Place>> {
        let (count, register) = (self.count(header)?, self.before.register(phi));
        let Induction { start, changes } = self.before.side.induction(phi)?;
        let mut step = Expr::Const(0);
        for (prim, change) in changes {
            let op = Op::Plain(if prim == Prim::Add { "add" } else { "sub" }, register.width);
            step = op.of([step, self.loop_invariant(header, &self.before.value(change)?)]);
        }
        let start = at_step(0, &self.before.value(start?)?);
        let value = progression(register.width, start, step, count);
        (register.width <= COUNT_BITS).then_some(Equation(Place::Before(0, register), value))
    }

    /// `value`, with what the loop of `header` computes from invariants written out.
    fn loop_invariant(&self, header: Block, value: &Expr) -> Expr<Place> {
        let side = self.before.side;
        value.substitute(|register| {
            let it = Value::from_u32(register.number);
            let home = side.function.values.get(it).and_then(|_| side.definitions.block(it));
            let inside = home.filter(|_| !side.is_defined_above(it, header));
            match inside.and_then(|home| definition(self.before, home, register)) {
                Some(Inst::Assign(Equation(_, value))) => self.loop_invariant(header, value),
                _ => Expr::Var(Place::Before(0, register)),
            }
        })
    }

    fn add_dominating_branches(&mut self) {
        let (before, cfg) = (self.before, &self.before.side.cfg);
        for block in dominators(before, self.anchor) {
            let entries =
                cfg.predecessors(block).iter().filter(|&&from| !cfg.dominates(block, from));
            if let [&from] = Vec::from_iter(entries)[..] {
                let conditions =
                    before.route(from, block).filter_map(|(pc, way)| before.condition(pc, way));
                conditions.for_each(|condition| self.assume(at_step(0, &condition)));
            }
        }
    }

    fn assume(&mut self, condition: Expr<Place>) {
        say!(self.moves, "assume {}", self.conditions.len());
        self.conditions.push(condition);
    }

    /// The block of each visit, if BEFORE stays in the anchor's loop.
    fn block_of(&self, visit: usize) -> Block {
        let ring = self.before.side.ring(self.anchor);
        ring.map_or(self.anchor, |ring| ring.blocks[visit % ring.blocks.len()])
    }

    fn add_known_visits(&mut self, known: usize, reloads: &Reloads) {
        self.window.visit(self.before, self.anchor, reloads, &mut self.moves);
        for visit in 1..=known {
            let block = self.block_of(visit);
            for (pc, taken) in self.before.route(self.window.last_block(), block) {
                if let Some(condition) = self.before.condition(pc, taken) {
                    self.assume(at_step(self.window.steps, &condition));
                }
                self.window.extend(taken, &mut self.moves);
            }
            self.window.visit(self.before, block, reloads, &mut self.moves);
        }
    }

    fn add_after_state(&mut self, bindings: &[(Value, Meaning)]) -> Result<(), Feature> {
        for &(value, meaning) in bindings {
            let register = self.after.register(value);
            let bound = self.meaning(register, meaning)?;
            self.equations.extend(bound.map(|bound| Equation(Place::After(register), bound)));
        }
        let above = dominators(self.after, self.block).into_iter().filter(|&it| it != self.block);
        for inst in above.flat_map(|block| body(self.after, block)) {
            if let Inst::Assign(Equation(register, value)) = inst {
                self.equations.push(Equation(Place::After(*register), in_after(value)));
            }
        }
        Ok(())
    }

    /// What AFTER's `register` is, unless `meaning` says nothing.
    fn meaning(
        &self,
        register: Register,
        meaning: Meaning,
    ) -> Result<Option<Expr<Place>>, Feature> {
        let width = register.width;
        match meaning {
            Meaning::Before { value, visit } => {
                let Some(theirs) = self.before.value(value) else { return Ok(None) };
                let theirs = self.at_visit(visit.0, &theirs, &mut { MAX_LOOKUPS })?;
                // Above the bits that BEFORE surely defines, AFTER's are whatever they are.
                let low = self.before.side.undefined[value].trailing_zeros();
                Ok(Some(if (1..width).contains(&low) {
                    let (ours, high) = (Expr::Var(Place::After(register)), width - low);
                    Op::Concat { high, low }
                        .of([Op::Extract { low, width: high }.of([ours]), theirs])
                } else {
                    theirs
                }))
            }
            Meaning::Counter { start, step } => {
                let known = self.after.value(start).zip(self.count(self.anchor));
                let step = Expr::Const(step & mask(width));
                Ok(known.map(|(start, count)| progression(width, in_after(&start), step, count)))
            }
            Meaning::LaneSum { .. } => Ok(None),
            Meaning::Cell(_) => Err(Feature::HiddenArrays),
        }
    }

    /// `value` at the end of `visit`. Past the known ones, that is written out from the last.
    fn at_visit(
        &self,
        visit: usize,
        value: &Expr,
        lookups: &mut u32,
    ) -> Result<Expr<Place>, Feature> {
        if let Some(known) = self.window.visits.get(visit) {
            return Ok(at_step(known.end, value));
        }
        let (before, block) = (self.before, self.block_of(visit));
        let entry =
            before.route(self.block_of(visit - 1), block).last().map(|(pc, _)| &before.code[pc]);
        let Some(Inst::Branch { moves, .. }) = entry else { return Err(Feature::FarBindings) };
        value.try_substitute(&mut |register| {
            *lookups = lookups.checked_sub(1).ok_or(Feature::FarBindings)?;
            match (definition(before, block, register), moves.iter().find(|it| it.0 == register)) {
                (Some(Inst::Assign(Equation(_, value))), _) => self.at_visit(visit, value, lookups),
                (Some(Inst::Undefined(_)), _) => Ok(Expr::Const(0)),
                (Some(_), _) => Err(Feature::FarBindings),
                (None, Some(Equation(_, input))) => self.at_visit(visit - 1, input, lookups),
                (None, None) => self.at_visit(visit - 1, &Expr::Var(register), lookups),
            }
        })
    }

    /// Puts each new equation's value in its place, after those that it reads. A second equation
    /// for one place is only noted.
    fn use_equations(&mut self) {
        let new = self.used..self.equations.len();
        let first: FxHashMap<Place, usize> =
            new.clone().rev().map(|index| (self.equations[index].0, index)).collect();
        let (defining, others): (Vec<_>, Vec<_>) =
            new.partition(|&index| first[&self.equations[index].0] == index);
        let mut pending: Vec<_> = defining.into_iter().rev().map(|index| (index, false)).collect();
        let mut seen = FxHashSet::default();
        while let Some((index, is_ready)) = pending.pop() {
            if is_ready {
                say!(self.moves, "define {index}");
            } else if seen.insert(index) {
                pending.push((index, true));
                let read = self.equations[index].1.variables();
                pending.extend(read.iter().filter_map(|place| Some((*first.get(place)?, false))));
            }
        }
        others.into_iter().for_each(|index| say!(self.moves, "recall {index}"));
        self.used = self.equations.len();
    }
}

impl Display for Cut<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (pc, anchor) =
            (self.after.spans[self.block].start, self.before.spans[self.anchor].start);
        // Blocks are laid out in reverse postorder, so an edge that goes forward lowers this.
        let rank = self.after.code.len() - pc;
        let (equations, conditions) = (List(&self.equations), List(&self.conditions));
        write!(f, "{pc} {anchor} {rank} {} {equations} {conditions}", List(&self.done))
    }
}

/// From the entry down to `block` itself.
fn dominators(program: &Program, block: Block) -> Vec<Block> {
    let upward = std::iter::successors(Some(block), |&block| program.side.cfg.dominator(block));
    Vec::from_iter(upward).into_iter().rev().collect()
}

fn body<'p>(program: &'p Program, block: Block) -> &'p [Inst] {
    &program.code[program.spans[block].start..program.spans[block].terminator]
}

/// The instruction of `block` that writes `register`.
fn definition<'p>(program: &'p Program, block: Block, register: Register) -> Option<&'p Inst> {
    body(program, block).iter().find(|inst| match inst {
        Inst::Assign(Equation(result, _)) | Inst::Undefined(result) | Inst::Act { result, .. } => {
            *result == register
        }
        Inst::Branch { .. } | Inst::Unreachable => false,
    })
}

fn progression(
    width: u32,
    start: Expr<Place>,
    step: Expr<Place>,
    count: Expr<Place>,
) -> Expr<Place> {
    Op::Plain("add", width).of([start, Op::Plain("mul", width).of([step, count])])
}
