//! Puts a wrong value at the operand of AFTER where it most likely entered.

use cranelift_entity::{EntityRef, EntitySet};
use pipeproof_ir::ValueKind;

use super::fault::{Explanation, Fault, Instance};
use super::search::{Mismatch, Search};
use super::trace::{Node, Source, Term, Trace, Use, Visit};

impl Search<'_> {
    /// Whether a wrong literal is one that BEFORE has too, and came through a phi or by name.
    pub(super) fn is_mix_up(&self, Mismatch { expected, actual }: Mismatch) -> bool {
        let is_carried = |trace: &Trace, term| {
            let mut holders = trace.holders(term).iter();
            holders.any(|&node| trace.name(node).is_some())
        };
        let (wanted, found) =
            (self.before.nodes[expected.node].term, self.after.nodes[actual.node].term);
        self.after.name(actual.node).is_some()
            && is_carried(self.before, found)
            && (is_carried(self.after, wanted)
                || self.after.holders(wanted).is_empty() && self.is_phi_fed(actual.node))
    }

    fn is_phi_fed(&self, node: Node) -> bool {
        let first = self.after.chain(node).filter(|&it| self.after.name(it).is_some()).last();
        first.is_some_and(|it| matches!(self.after.nodes[it].source, Source::Phi(_)))
    }

    pub(super) fn changed_constant(&self, Mismatch { expected, actual }: Mismatch) -> Explanation {
        let (ours, theirs) = (self.before.first_use(expected), self.after.first_use(actual));
        let fault = Fault::ChangedConstant {
            actual: self.after.spell_as(theirs.node, actual.node),
            expected: self.before.spell_as(ours.node, expected.node),
            before_line: ours.line,
        };
        self.at_use(theirs, fault, expected.visit)
    }

    fn at_use(&self, read: Use, fault: Fault, visit: Visit) -> Explanation {
        let after = self.after;
        let is_phi = after.nodes.get(read.time).is_some_and(|user| {
            matches!(user.source, Source::Phi(input) if input == read.node && user.line == read.line)
        });
        let from = is_phi.then(|| after.visits[Visit::new(read.visit.index() - 1)].block);
        let is_literal = matches!(after.nodes[read.node].source, Source::Given);
        Explanation {
            fault,
            line: read.line,
            operand: (is_literal || after.name(read.node).is_some())
                .then(|| after.spell(read.node)),
            edge: from.map(|block| after.function.blocks[block].name.to_string()),
            trips: self.trips(Some(visit)),
        }
    }

    pub(super) fn wrong_operand(&self, Mismatch { expected, actual }: Mismatch) -> Explanation {
        let (before, after) = (self.before, self.after);
        let wanted = self.first_name(expected.node);
        let (term, expected_instance) = (before.nodes[expected.node].term, self.instance(wanted));
        let read = self.entry_point(actual, term);
        if let Some(clobber) = self.clobbered_register(read, (&expected_instance, term)) {
            return Explanation { trips: self.trips(Some(expected.visit)), ..clobber };
        }
        let found = &after.nodes[after.producer(actual.node)];
        let fault = if after.function.values[found.value].kind == ValueKind::Undefined {
            Fault::UndefinedOperand { expected: expected_instance }
        } else {
            let originals = before.holders(found.term).iter().copied();
            let same_register = (originals.clone())
                .filter(|&it| before.nodes[it].value == before.nodes[wanted].value)
                .min_by_key(|it| it.index().abs_diff(wanted.index()));
            let original = same_register.or_else(|| before.best_named(originals));
            let literal = || {
                let name = after.spell(after.producer(actual.node));
                matches!(found.source, Source::Given).then_some(Instance {
                    name,
                    line: 0,
                    iteration: None,
                })
            };
            // An initial value is best known by the phi that it starts.
            let is_carrier = |&it: &Node| {
                let data = &before.nodes[it];
                matches!(data.source, Source::Phi(_)) && self.iteration(data.visit).is_some()
            };
            let mut carriers = before.chain(expected.node).filter(is_carrier);
            let carried_as = carriers.next().filter(|_| expected_instance.iteration.is_none());
            Fault::WrongOperand {
                actual: original.map(|it| self.instance(self.whole(it))).or_else(literal),
                expected: expected_instance,
                carried_as: carried_as.map(|node| self.instance(node)),
                holder: self.holder(term, read).map(|node| after.spell(node)),
            }
        };
        let source = before.nodes[before.producer(expected.node)].visit;
        let is_in_loop =
            self.iteration(source).is_some() && self.iteration(expected.visit).is_none();
        self.at_use(read, fault, if is_in_loop { source } else { expected.visit })
    }

    /// The named node of AFTER that holds `term` when `read` happens, and could be read instead.
    fn holder(&self, term: Term, read: Use) -> Option<Node> {
        let after = self.after;
        // A phi reads before any phi of its block is written.
        let is_phi = |node: Node| {
            let data = &after.nodes[node];
            data.visit == read.visit && matches!(data.source, Source::Phi(_))
        };
        let mut time = read.time;
        while after.nodes.is_valid(time) && is_phi(time) && is_phi(Node::new(time.index() - 1)) {
            time = Node::new(time.index() - 1);
        }
        let is_current = |&node: &Node| {
            let mut since = (node.index() + 1..time.index()).map(Node::new);
            node < time && since.all(|later| after.nodes[later].value != after.nodes[node].value)
        };
        let current = after.holders(term).iter().copied().filter(is_current);
        after.best_named(current.rev()).filter(|&node| after.name(node).is_some())
    }

    /// AFTER's nodes that some right computation reads, directly or through phis and copies.
    fn vouched(&self) -> EntitySet<Node> {
        let (before, after) = (self.before, self.after);
        // A wrong operand often gives the right value of another iteration, once too often.
        let is_right = |node: Node, term: Term| {
            !self.misled.contains(node) && after.times_computed(term) <= before.times_computed(term)
        };
        let computations = after.nodes.iter().filter_map(|(node, data)| match &data.source {
            Source::Inst(_, args, _) if data.word.is_some() && is_right(node, data.term) => {
                Some(args)
            }
            _ => None,
        });
        let stores = self.twins.right_stores(before, after).into_iter();
        let mut vouched = EntitySet::new();
        for &arg in computations.chain(stores.map(|store| &after.transfers[store].args)).flatten() {
            for node in after.chain(arg) {
                if !vouched.insert(node) {
                    break;
                }
            }
        }
        vouched
    }

    /// The read, on the way of a wrong value to `last`, that should have been of `wanted`. It is
    /// the earliest phi's that could have been, unless that phi's value is right for another use.
    fn entry_point(&self, last: Use, wanted: Term) -> Use {
        let after = self.after;
        let is_given = |&node: &Node| matches!(after.nodes[node].source, Source::Given);
        let is_invariant =
            self.before.holders(wanted).first().is_some_and(|&it| self.before.inst(it).is_none());
        let (mut blamed, vouched) = (last, self.vouched());
        let chain: Vec<Node> = after.chain(last.node).collect();
        for link in chain.windows(2) {
            let (node, read) = (link[0], after.use_by(link[0], link[1]));
            let is_too_early =
                !is_invariant && after.holders(wanted).first().is_none_or(|&it| it > node);
            if vouched.contains(node) || is_too_early && !after.holders(wanted).is_empty() {
                break;
            }
            if matches!(after.nodes[node].source, Source::Phi(_)) {
                // A phi beside it that holds the wanted value for nobody was meant to be read.
                let is_spare = |&it: &Node| {
                    let data = &after.nodes[it];
                    data.visit == read.visit
                        && matches!(data.source, Source::Phi(_))
                        && !vouched.contains(it)
                };
                if after.holders(wanted).iter().any(is_spare) {
                    break;
                }
                blamed = read;
            } else if blamed.node == node
                && after.name(node).is_none_or(|name| name.starts_with('$'))
                && (!is_given(&link[1]) || after.name(node).is_none())
            {
                blamed = read;
            }
        }
        blamed
    }
}
