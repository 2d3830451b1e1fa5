//! Values that AFTER had in the right place, and overwrote before it read them.

use pipeproof_ir::ObjectKind;

use super::fault::{Explanation, Fault, Instance};
use super::search::{Mismatch, Search};
use super::trace::{Node, Source, Term, Use};

impl Search<'_> {
    /// Blames the write to a physical register that `read` sees, if `wanted` was there before it.
    /// Flags that nothing reads are not computed at all, and so may be missing from the trace.
    pub(super) fn clobbered_register(
        &self,
        read: Use,
        (expected, wanted): (&Instance, Term),
    ) -> Option<Explanation> {
        let after = self.after;
        let register =
            after.name(read.node).filter(|it| it.starts_with('$') && **it == expected.name)?;
        let write =
            after.chain(read.node).take_while(|&it| after.name(it) == Some(register)).last()?;
        let was_there = after.holders(wanted).first().is_none_or(|&first| first < write);
        let (expected, register) = (expected.clone(), Some(register.to_owned()));
        let (line, is_phi) =
            (after.nodes[write].line, matches!(after.nodes[write].source, Source::Phi(_)));
        let fault = Fault::Overwrites { expected, register, reader_line: read.line };
        (was_there && !is_phi).then_some(Explanation {
            fault,
            line,
            operand: None,
            edge: None,
            trips: None,
        })
    }

    /// Follows a wrong value through `load`, if that is from a buffer that only AFTER has.
    pub(super) fn through_slot(&mut self, mismatch: Mismatch, load: Node) -> Option<()> {
        let (before, after) = (self.before, self.after);
        let Source::Inst(_, _, Some(transfer)) = after.nodes[load].source else { return None };
        let address = after.transfers[transfer].access.address;
        let buffer = &after.function.objects[after.program.layout.object_at(address)?];
        let is_shared = before.function.objects.values().any(|it| it.name == buffer.name);
        (buffer.kind == ObjectKind::Private && !is_shared).then_some(())?;
        let earlier = |&store: &_| after.store_before(address, Some(store));
        let (last, wanted) = (earlier(&transfer)?, &before.nodes[mismatch.expected.node]);
        let mut lost = std::iter::successors(earlier(&last), earlier);
        if lost.any(|store| after.nodes[after.transfers[store].args[1]].term == wanted.term) {
            let expected = self.instance(self.first_name(mismatch.expected.node));
            let fault =
                Fault::Overwrites { expected, register: None, reader_line: after.nodes[load].line };
            let store = &after.transfers[last];
            self.report(store.time, store.inst.line, Some(mismatch.expected.visit), fault);
            return Some(());
        }
        self.follow(mismatch.expected, after.use_at(last, 1)).then_some(())
    }
}
