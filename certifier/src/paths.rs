//! A certificate's paths, with a move for each instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::slice::Iter;

use pipeproof_checker::{Step, with_stack};
use pipeproof_ir::{Block, Site, Terminator};

use crate::invariant::{COUNT_BITS, Cut};
use crate::program::Program;
use crate::syntax::{Expr, Inst, List, Op, Pc};
use crate::window::{Window, say};

/// Translates the paths from each cut in turn.
pub(crate) struct Translator<'p> {
    pub(crate) before: &'p Program<'p>,
    pub(crate) after: &'p Program<'p>,
    /// The entry first. After the last comes the cut at which both functions idle.
    pub(crate) cuts: &'p [Cut<'p>],
    /// Each action of AFTER with each of BEFORE that it stands for.
    pub(crate) matches: BTreeSet<(Pc, Site)>,
    /// The actions of each window.
    pub(crate) groups: BTreeSet<BTreeSet<Site>>,
}

#[derive(Clone)]
struct Path<'p> {
    source: &'p Cut<'p>,
    window: Window,
    block: Block,
    pc: Pc,
}

impl<'p> Translator<'p> {
    pub(crate) fn translate(&mut self, source: &'p Cut<'p>, steps: &[Step]) -> String {
        let (window, block) = (source.window.clone(), source.block);
        let path = Path { source, window, block, pc: self.after.spans[block].start };
        source.moves.clone() + &self.subtree(path, &mut steps.iter())
    }

    /// Takes the steps of one path, and of those that it forks into.
    fn subtree(&mut self, mut path: Path<'p>, steps: &mut Iter<Step>) -> String {
        let mut text = String::new();
        loop {
            match steps.next().expect("the checker has seen each path end") {
                Step::Extend(block, reloads) => {
                    for (_, taken) in self.before.route(path.window.last_block(), *block) {
                        path.window.extend(taken, &mut text);
                    }
                    path.window.visit(self.before, *block, reloads, &mut text);
                    continue;
                }
                Step::Match(position) => {
                    self.run_pure(&mut path, &mut text);
                    let (step, site) = path.window.events[position.0];
                    self.matches.insert((path.pc, site));
                    say!(text, "perform {step}");
                    path.pc += 1;
                    continue;
                }
                Step::Disabled => {
                    self.run_pure(&mut path, &mut text);
                    say!(text, "run 1");
                    path.pc += 1;
                    continue;
                }
                Step::Pieces(positions) => {
                    self.run_pure(&mut path, &mut text);
                    for position in positions {
                        say!(text, "perform {}", path.window.events[position.0].0);
                    }
                    path.pc += positions.len();
                    continue;
                }
                Step::Split => {
                    self.run_pure(&mut path, &mut text);
                    let if_set = with_stack(|| self.subtree(path.clone(), steps));
                    let if_clear = with_stack(|| self.subtree(path, steps));
                    return format!("{text}split {if_set}{if_clear}");
                }
                Step::Branch(taken) => {
                    self.run_pure(&mut path, &mut text);
                    return text + &self.branch(&path, taken, steps);
                }
                Step::Arrive(shift) => self.arrive(&path, shift.0, &mut text),
                Step::Exit => self.exit(&mut path, &mut text),
                Step::Infeasible => say!(text, "infeasible"),
                _ => unreachable!("`pieces` has refused the other steps"),
            }
            self.groups.insert(path.window.events.iter().map(|&(_, site)| site).collect());
            return text;
        }
    }

    fn run_pure(&self, path: &mut Path, text: &mut String) {
        while matches!(self.after.code[path.pc], Inst::Assign(_) | Inst::Undefined(_)) {
            say!(text, "run 1");
            path.pc += 1;
        }
    }

    fn branch(&mut self, path: &Path<'p>, taken: &[Block], steps: &mut Iter<Step>) -> String {
        let mut subtrees = BTreeMap::new();
        for &block in taken {
            let next = Path { block, pc: self.after.spans[block].start, ..path.clone() };
            subtrees.insert(block, with_stack(|| self.subtree(next, steps)));
        }
        let mut text = String::new();
        for successor in &self.after.spans[path.block].successors {
            match subtrees.remove(successor) {
                Some(last) if subtrees.is_empty() => return format!("{text}run 1 {last}"),
                Some(subtree) => say!(text, "split run 1 {subtree}run 0"),
                None if subtrees.is_empty() => break,
                None => say!(text, "run 0"),
            }
        }
        text + "infeasible "
    }

    fn arrive(&self, path: &Path, shift: usize, text: &mut String) {
        let position = self.cuts.iter().rposition(|cut| cut.block == path.block);
        let position = position.expect("the checker has arrived at a cut");
        let visits = &path.window.visits[..=shift];
        let count = |&(header, _): &(Block, _)| {
            let earlier = path.source.counts.iter().find(|(block, _)| *block == header);
            let (mut start, mut more) = (earlier.map_or(Expr::Const(0), |it| it.1.clone()), 0);
            for edge in visits.windows(2).filter(|edge| edge[1].block == header) {
                if self.before.side.cfg.dominates(header, edge[0].block) {
                    more += 1;
                } else {
                    (start, more) = (Expr::Const(0), 0);
                }
            }
            Op::Plain("add", COUNT_BITS).of([start, Expr::Const(more)])
        };
        let counts: Vec<_> = self.cuts[position].counts.iter().map(count).collect();
        say!(text, "arrive {position} {} {}", visits[shift].start, List(&counts));
    }

    /// A return is one more action to match, after which both functions idle.
    fn exit(&self, path: &mut Path, text: &mut String) {
        let last = &self.before.side.function.blocks[path.window.last_block()];
        if last.terminator == Terminator::Unreachable {
            return say!(text, "undefined");
        }
        self.run_pure(path, text);
        let (step, idle) = (path.window.steps, self.cuts.len());
        say!(text, "extend 1 perform {step} extend 1 run 1 arrive {idle} {} 0", step + 2);
    }
}
