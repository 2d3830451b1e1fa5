//! Arranges time steps as a prolog, a kernel and an epilog.

use std::fmt::Display;

use arbitrary::Unstructured;

use super::Shape;
use super::body::Body;
use super::step::{self, Registers, Work};
use crate::choose::Choose;
use crate::sizes;
use crate::source::{Operand, Source};

/// The text of the loop as it was.
pub(super) fn plain(body: &Body, choices: &mut Unstructured) -> String {
    let flat = body.flattened();
    let mut expander = Expander::new(&flat, choices);
    expander.run_plainly(&flat, body.range[0]);
    expander.finish()
}

/// The text of its pipeline.
pub(super) fn pipelined(body: &Body, choices: &mut Unstructured) -> String {
    let mut expander = Expander::new(body, choices);
    if expander.registers.turns.iter().any(Option::is_some) {
        expander.out.objects.push(format!("private @ring size {}", 4 * body.slots.1));
    }
    match body.layout {
        Shape::Masked => expander.mask(),
        Shape::Peeled => expander.peel(),
        _ => expander.count_trips(),
    }
    expander.finish()
}

struct Expander<'b, 'c, 'd> {
    out: Source<'c, 'd>,
    body: &'b Body,
    registers: Registers,
}

impl<'b, 'c, 'd> Expander<'b, 'c, 'd> {
    /// Starts with a test that no bound's arithmetic can overflow, as such an expander assumes.
    fn new(body: &'b Body, choices: &'c mut Unstructured<'d>) -> Self {
        let (mut out, ty) = (Source::new(choices), body.index);
        let numbers = ["%n", "%first", "%step"].into_iter().filter(|it| body.range.contains(it));
        let arrays = (0..body.operations.len()).map(|it| format!("%array{it}: ptr noalias"));
        out.index = "i64";
        out.params = numbers.clone().map(|it| format!("{it}: {ty}")).chain(arrays).collect();
        let bits = if ty == "i32" { 14 } else { 29 };
        for number in numbers {
            let (shift, span) =
                if number == "%step" { (-1, 1 << bits) } else { (1 << bits, 2 << bits) };
            let moved = out.value("moved", format_args!("add {number}, {shift}"));
            let (fits, next) =
                (out.value("sane", format_args!("ult {moved}, {span}")), out.name("start"));
            out.line(format_args!("br {fits}, {next}, refuse"));
            out.label(next);
        }
        Self { out, body, registers: Registers::new(body) }
    }

    fn finish(mut self) -> String {
        let carried = (0..self.body.operations.len()).filter(|&it| self.body.is_carried(it));
        let fold = |all, it: usize| {
            self.out
                .value("result", format_args!("xor i32 {all}, {}", self.registers.results[it][0]))
        };
        let result = carried.fold("0".to_owned(), fold);
        self.out.line(format_args!("ret i32 {result}\nrefuse:"));
        self.out.text(&["i32 0".into()])
    }

    /// An operation on indices.
    fn index(&mut self, operation: &str, a: impl Display, b: impl Display) -> Operand {
        self.out.value("index", format_args!("{operation} {} {a}, {b}", self.body.index))
    }

    fn test(&mut self, relation: &str, a: impl Display, b: impl Display) -> Operand {
        let a = self.out.value("index", format_args!("copy {} {a}", self.body.index));
        self.out.value("test", format_args!("{relation} {a}, {b}"))
    }

    /// The index so many iterations on from `index`.
    fn ahead(&mut self, index: &str, iterations: impl Display) -> Operand {
        let distance = self.index("mul", self.body.range[2], iterations);
        self.index("add", index, distance)
    }

    /// The number of iterations, or less than 1 if there is none.
    fn total(&mut self) -> Operand {
        let [first, bound, step] = self.body.range;
        let span = self.index("sub", bound, first);
        let over = self.index("add", span, step);
        let rounded = self.index("add", over, -1);
        self.index("sdiv", rounded, step)
    }

    /// A step in which `work` is asked about each stage, and how far it is ahead of the last.
    fn step(&mut self, mut work: impl FnMut(&mut Self, usize, usize) -> Work) {
        let stages = self.body.stages;
        let work: Vec<Work> = (0..stages).map(|it| work(self, it, stages - 1 - it)).collect();
        step::write(&mut self.out, self.body, &mut self.registers, &work);
    }

    /// A loop over `counters`, which gives them as they are after it. `stays` tests them, and `trip`
    /// writes the body and moves them on.
    fn repeat(
        &mut self,
        counters: &mut [Operand],
        stays: impl Fn(&mut Self, &[Operand]) -> Operand,
        trip: impl FnOnce(&mut Self, &mut [Operand]),
    ) {
        let (name, at_top) = (self.out.name("loop"), self.body.is_tested_at_top);
        let branch = |this: &mut Self, counters: &[Operand], to: &str| {
            let test = stays(this, counters);
            this.out.line(format_args!("br {test}, {name}{to}, {name}.end"));
        };
        if at_top {
            self.out.line(format_args!("jump {name}"))
        } else {
            branch(self, counters, "")
        }
        let (from, firsts) = (self.out.label(name.clone()), self.state(counters));
        let phis: Vec<_> =
            firsts.iter().map(|(ty, it)| self.out.phi("carried", ty, &from, it)).collect();
        self.set_state(counters, phis.iter().map(|phi| phi.value.clone()));
        if at_top {
            branch(self, counters, ".body");
            self.out.label(format!("{name}.body"));
        }
        trip(self, counters);
        let nexts = self.state(counters);
        phis.iter().zip(&nexts).for_each(|(phi, next)| self.out.close_phi(phi, &next.1));
        if at_top {
            self.out.line(format_args!("jump {name}"))
        } else {
            branch(self, counters, "")
        }
        let latch = self.out.label(format!("{name}.end"));
        let merge = |((ty, first), (_, next)): (&(&str, Operand), &(&str, Operand))| {
            self.out.value("after", format_args!("phi {ty} [{from}: {first}, {latch}: {next}]"))
        };
        let lasts: Vec<Operand> = match at_top {
            true => phis.into_iter().map(|phi| phi.value).collect(),
            false => firsts.iter().zip(&nexts).map(merge).collect(),
        };
        self.set_state(counters, lasts.into_iter());
    }

    fn state(&mut self, counters: &[Operand]) -> Vec<(&'static str, Operand)> {
        let counters = counters.iter().map(|it| (self.body.index, it.clone()));
        counters.chain(self.registers.all().map(|(ty, it)| (ty, it.clone()))).collect()
    }

    fn set_state(&mut self, counters: &mut [Operand], values: impl Iterator<Item = Operand>) {
        let places = counters.iter_mut().chain(self.registers.all().map(|it| it.1));
        places.zip(values).for_each(|(place, value)| *place = value);
    }

    /// Runs `flat`, which has one stage, from the index `first` on.
    fn run_plainly(&mut self, flat: &Body, first: &str) {
        let stays = |this: &mut Self, at: &[Operand]| this.test("slt", &at[0], flat.range[1]);
        self.repeat(&mut [first.into()], stays, |this, at| {
            step::write(&mut this.out, flat, &mut this.registers, &[Some((at[0].clone(), None))]);
            at[0] = this.index("add", &at[0], flat.range[2]);
        });
    }

    fn prolog(&mut self, is_guarded: bool) {
        let [first, bound, _] = self.body.range;
        for time in 0..self.body.stages - 1 {
            self.step(|this, stage, _| {
                let index = this.ahead(first, time.checked_sub(stage)?);
                let guard = is_guarded.then(|| this.test("slt", &index, bound));
                Some((index, guard))
            });
        }
    }

    /// The bound on the index, for the iteration that is `lead` ahead to exist.
    fn bound(&mut self, lead: usize) -> Operand {
        let distance = self.index("mul", self.body.range[2], lead);
        self.index("sub", self.body.range[1], distance)
    }

    fn mask(&mut self) {
        let ([first, bound, step], moves_bound) = (self.body.range, self.out.choices.percent(50));
        self.prolog(true);
        self.repeat(
            &mut [first.into()],
            |this, at| this.test("slt", &at[0], bound),
            |this, at| {
                this.step(|this, _, lead| {
                    let index = this.ahead(&at[0], lead);
                    let (tested, limit) = if moves_bound {
                        (&at[0], this.bound(lead))
                    } else {
                        (&index, bound.into())
                    };
                    let guard = (lead > 0).then(|| this.test("slt", tested, limit));
                    Some((index, guard))
                });
                at[0] = this.index("add", &at[0], step);
            },
        );
    }

    fn peel(&mut self) {
        let ([first, _, step], last) = (self.body.range, self.body.stages - 1);
        let hoisted = self.out.choices.percent(30).then(|| self.total());
        self.prolog(true);
        let end = self.bound(last);
        self.repeat(
            &mut [first.into()],
            |this, at| this.test("slt", &at[0], &end),
            |this, at| {
                this.step(|this, _, lead| Some((this.ahead(&at[0], lead), None)));
                at[0] = this.index("add", &at[0], step);
            },
        );
        let total = hoisted.unwrap_or_else(|| self.total());
        let trips = self.index("sub", &total, last);
        let trips = self.index("smax", trips, 0);
        for time in 0..last {
            self.step(|this, stage, lead| {
                let late = (stage > time).then_some(lead + time)?;
                let number = this.index("add", &trips, late);
                Some((this.ahead(first, number), Some(this.test("sge", &total, late + 1))))
            });
        }
    }

    fn count_trips(&mut self) {
        let (body, flat) = (self.body, self.body.flattened());
        let ([first, _, step], last) = (body.range, body.stages - 1);
        let (unroll, counts_down) =
            (self.out.choices.between(sizes::FOREIGN_UNROLL), self.out.choices.percent(50));
        let total = self.total();
        let (is_long, skipped) = (self.test("sge", &total, last + unroll), Registers::new(&flat));
        self.out.line(format_args!("br {is_long}, prolog, rest"));
        let from = self.out.label("prolog".into());
        self.prolog(false);
        let steady = self.index("sub", &total, last);
        let trips = self.index("udiv", steady, unroll);
        let (start, end, change) = if counts_down { (&*trips, "0", -1) } else { ("0", &*trips, 1) };
        let mut counters = [first.to_owned(), start.to_owned()];
        self.repeat(
            &mut counters,
            |this, at| this.test("ne", &at[1], end),
            |this, at| {
                for _ in 0..unroll {
                    this.step(|this, _, lead| Some((this.ahead(&at[0], lead), None)));
                    at[0] = this.index("add", &at[0], step);
                }
                at[1] = this.index("add", &at[1], change);
            },
        );
        for time in 0..last {
            self.step(|this, stage, lead| {
                (stage > time).then(|| (this.ahead(&counters[0], lead + time), None))
            });
        }
        let next = self.ahead(&counters[0], last);
        self.out.line("jump rest");
        let epilog = self.out.label("rest".into());
        let mut merge = |ty: &str, first: &str, then: &str| {
            self.out.value("after", format_args!("phi {ty} [{from}: {first}, {epilog}: {then}]"))
        };
        let (index, mut merged) = (merge(body.index, first, &next), skipped);
        for (merged, results) in merged.results.iter_mut().zip(&self.registers.results) {
            merged.iter_mut().for_each(|it| *it = merge("i32", it, &results[0]));
        }
        self.registers = merged;
        self.run_plainly(&flat, &index);
    }
}
