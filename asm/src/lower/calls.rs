//! Calls, and the other instructions that are effects of unknown meaning.

use pipeproof_ir::{Op, Type};
use pipeproof_isa::{Expr, PhysicalRegister, Role, Wide, join, piece_widths};

use super::Lowering;
use super::graph::Place;
use crate::action::{Callee, Operand, Operation};
use crate::machine::names;

impl<'e> Lowering<'_> {
    /// Emits an effect that gives each of `written` a new value.
    fn ordered(&'e self, name: &str, args: &[Expr<'e>], written: &[(String, PhysicalRegister)]) {
        let first = self.emitter.builder.borrow().function.values.len();
        let widths = written.iter().flat_map(|(_, it)| piece_widths(it.bits()));
        let types: Vec<_> = widths.map(Type::int).collect();
        let mut results = self.emitter.emit(Op::Effect(name.into()), args, &types).into_iter();
        for (name, register) in written {
            let pieces: Wide =
                results.by_ref().take(piece_widths(register.bits()).count()).collect();
            self.write_result(name, register, &pieces, first);
        }
    }

    /// How far the stack pointer is from where it started. Unlike itself, this gives the frame away
    /// to nobody.
    pub(super) fn stack_depth(&self) -> Expr<'_> {
        self.read_named("sp")[0] - self.at_entry("sp")[0]
    }

    pub(super) fn effect(&self, operation: &Operation) -> Result<(), String> {
        let Operation { opcode: mut name, operands } =
            operation.clone().with_implicit(self.module.machine.spec());
        let (mut args, mut written) = (Wide::new(), Vec::new());
        for operand in &operands {
            match (operand, self.storage(operand)?) {
                (Operand::Int(number), _) => name += &format!(" {number}"),
                (Operand::Implicit(register, false), _) if register == "sp" => {
                    args.push(self.stack_depth())
                }
                (_, Some(register)) if register.role == Role::Status => {
                    return Err("it gets at a mode".into());
                }
                (_, Some(register)) if operand.is_written() => {
                    written.extend(operand.register().map(|it| (it.to_string(), register)));
                }
                (_, Some(register)) => args.extend(join(&self.read_fields(&register))),
                (_, None) => return Err("its operands are not as expected".into()),
            }
        }
        self.ordered(&name, &args, &written);
        Ok(())
    }

    /// The callee keeps to the convention, and may read any register that an argument can be in. It
    /// is an effect and not a call, so that a difference in one that it does not read refutes nothing.
    pub(super) fn call(&self, place: &Place, callee: &Callee, is_tail: bool) {
        let machine = self.module.machine;
        let mut args: Wide = names(machine.arguments).flat_map(|it| self.read_named(&it)).collect();
        let is_last = is_tail && place.callers.is_empty();
        args.push(if is_last { self.stack_depth() } else { self.read_named("sp")[0] });
        let name = match callee {
            Callee::Named(name) => format!("the call of {name}"),
            Callee::In(register) => {
                args.extend(self.read_named(register));
                "an indirect call".into()
            }
        };
        let back = self.read_named("lr")[0];
        let preserved: Vec<_> = names(machine.preserved).map(|it| self.named(&it)).collect();
        let kept: Vec<_> = preserved.iter().map(|it| self.read_fields(it)[0]).collect();
        let all: Vec<_> = names(machine.all).map(|it| (it.clone(), self.named(&it))).collect();
        self.ordered(&name, &args, &all);
        for (register, kept) in preserved.into_iter().zip(kept) {
            let mut whole = register;
            whole.fields[0].bits = whole.fields[0].unit.bits();
            self.write(&whole, &[self.read_fields(&whole)[0].insert(0, kept)], None);
        }
        if is_tail {
            self.leave(place, back);
        }
    }

    /// Gives each call within the file a value for its return address, which no run needs.
    pub(super) fn declare_return_addresses(&self) {
        let addresses = &mut *self.return_addresses.borrow_mut();
        for back in self.graph.leaders.iter().filter_map(Place::returning) {
            let (name, ty) =
                (format!("return address {}", addresses.len()), Type::int(self.pointer_bits()));
            addresses
                .entry(back)
                .or_insert_with(|| self.emitter.emit(Op::Opaque(name.into()), &[], &[ty])[0].value);
        }
    }

    pub(super) fn enter(&self, callee: &Place) {
        let back = callee.returning().map(|it| self.return_addresses.borrow()[&it]);
        let back = self.emitter.expr(back.expect("a callee has a caller"));
        self.write(&self.named("lr"), &[back], None);
        self.jump(callee);
    }
}
