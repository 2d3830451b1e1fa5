//! Registers as SSA values, under the user's own names.

use cranelift_entity::EntityRef;
use pipeproof_contract::Contract;
use pipeproof_ir::{
    Block, Builder, Cfg, Forwarding, Function, Name, Op, Param, Prim, Type, VERBATIM, Value,
    ValueKind, Variables,
};
use pipeproof_isa::{Expr, PhysicalRegister, Role, Unit, Wide, join, pattern, slice};

use super::Lowering;
use crate::Module;
use crate::entries::Entry;

#[derive(Default)]
pub(super) struct RegisterFile {
    /// By position in `units`.
    variables: Variables<usize>,
    units: Vec<Unit>,
}

pub(super) fn verbatim(text: &str) -> Name {
    format!("{VERBATIM}{text}").into()
}

/// Adds a parameter, which is the same input in both functions if its `place` is.
pub(super) fn input(out: &mut Builder, place: Name, bits: u32) -> Value {
    let value = out.variable(Type::int(bits), Some(verbatim(&place[1..])));
    out.function.params.push(Param { value, noalias: false, register: Some(place) });
    value
}

impl RegisterFile {
    fn index(&mut self, unit: &Unit) -> usize {
        self.units.iter().position(|it| it == unit).unwrap_or_else(|| {
            self.units.push(unit.clone());
            self.units.len() - 1
        })
    }
}

/// What `unit` holds so far in `block`. The entry block writes no register.
fn read(
    variables: &mut Variables<usize>,
    out: &mut Builder,
    block: Block,
    (index, unit): (usize, &Unit),
) -> Value {
    variables.assigned(block, index).unwrap_or_else(|| {
        let value = match block == out.function.entry() {
            true => input(out, unit.name(), unit.bits()),
            false => variables.phi(
                out,
                block,
                index,
                Type::int(unit.bits()),
                Some(verbatim(&unit.name()[1..])),
            ),
        };
        variables.assign(block, index, value);
        value
    })
}

impl<'e> Lowering<'_> {
    pub(super) fn named(&self, name: &str) -> PhysicalRegister {
        PhysicalRegister::named(name, self.module.machine.spec())
    }

    fn read_in(&self, block: Block, register: &PhysicalRegister) -> Wide<'_> {
        let field = |field: &pipeproof_isa::Field| {
            if register.role == Role::Zero {
                return self.emitter.constant(field.bits, 0);
            }
            let value = {
                let (file, out) =
                    (&mut *self.registers.borrow_mut(), &mut *self.emitter.builder.borrow_mut());
                let index = file.index(&field.unit);
                read(&mut file.variables, out, block, (index, &field.unit))
            };
            self.emitter.expr(value).extract(field.low, field.bits)
        };
        register.fields.iter().map(field).collect()
    }

    pub(super) fn read_fields(&self, register: &PhysicalRegister) -> Wide<'_> {
        let current = self.emitter.builder.borrow().current;
        self.read_in(current, register)
    }

    pub(super) fn read_named(&self, name: &str) -> Wide<'_> {
        join(&self.read_fields(&self.named(name)))
    }

    /// What a register held when the function was called.
    pub(super) fn at_entry(&self, name: &str) -> Wide<'_> {
        let entry = self.emitter.builder.borrow().function.entry();
        join(&self.read_in(entry, &self.named(name)))
    }

    /// On these machines, a write to the low part of a unit clears the rest.
    pub(super) fn write(
        &'e self,
        register: &PhysicalRegister,
        pieces: &[Expr<'e>],
        name: Option<&Name>,
    ) {
        let mut low = 0;
        for field in register.fields.iter().filter(|_| register.role != Role::Zero) {
            let whole = slice(pieces, low, field.bits)[0].zext(field.unit.bits());
            let (file, out) =
                (&mut *self.registers.borrow_mut(), &mut *self.emitter.builder.borrow_mut());
            let (index, data) = (file.index(&field.unit), &mut out.function.values[whole.value]);
            if data.kind == ValueKind::Variable && data.name.is_none() {
                data.name = name.cloned();
            }
            file.variables.assign(out.current, index, whole.value);
            low += field.bits;
        }
    }

    /// The same, for what an instruction gives, whose own values are numbered from `first`. One that
    /// it only moves gets a copy, so that a diagnostic can say where it has been.
    pub(super) fn write_result(
        &'e self,
        name: &str,
        register: &PhysicalRegister,
        pieces: &[Expr<'e>],
        first: usize,
    ) {
        let line = self.emitter.builder.borrow().line;
        let is_whole = pieces.len() == register.fields.len();
        let own = |(position, &piece): (usize, &Expr<'e>)| {
            let unit = &register.fields[if is_whole { position } else { 0 }].unit;
            let fallback = name.split('_').nth(position).unwrap_or(name);
            let name = verbatim(spelling(self.module, line, unit).unwrap_or(fallback));
            let is_new = piece.value.index() >= first && self.emitter.is_intermediate(piece.value);
            let piece = match is_new || piece.number().is_some() {
                true => piece,
                false => {
                    self.emitter.emit(Op::Prim(Prim::Copy), &[piece], &[Type::int(piece.bits())])[0]
                }
            };
            if piece.number().is_none() {
                self.emitter.builder.borrow_mut().function.values[piece.value].name =
                    Some(name.clone());
            }
            (piece, name)
        };
        let (pieces, names): (Wide, Vec<_>) = pieces.iter().enumerate().map(own).unzip();
        self.write(register, &pieces, names.first());
    }

    /// Adds the phis that merge different values, each named as its last input is.
    pub(super) fn close_registers(&self) {
        let RegisterFile { variables, units } = &mut *self.registers.borrow_mut();
        let out = &mut *self.emitter.builder.borrow_mut();
        let (cfg, mut forwarding) = (Cfg::new(&out.function), Forwarding::default());
        variables.seal(out, &cfg, &mut forwarding, |variables, out, block, index| {
            read(variables, out, block, (index, &units[index]))
        });
        forwarding.apply(&mut out.function);
        let Function { blocks, values, .. } = &mut out.function;
        for phi in blocks.values().flat_map(|block| &block.phis) {
            let last = phi.inputs.iter().rev().find_map(|it| values[it.1].name.clone());
            values[phi.result].name = last.or(values[phi.result].name.take());
        }
    }
}

/// What the user calls the register that `unit` is in, on this line.
fn spelling<'m>(module: &'m Module, line: u32, unit: &Unit) -> Option<&'m str> {
    let holds = |it: PhysicalRegister| it.fields.iter().any(|field| field.unit == *unit);
    module.aliases.spelling(line, |name| module.machine.describe(name).is_some_and(holds))
}

/// Adds the inputs that only the contract names, marks those that are `noalias`, and puts all in
/// order under the names that a contract may use.
pub(super) fn finish_params(
    function: &mut Function,
    module: &Module,
    entry: &Entry,
    contract: &Contract,
) {
    let (machine, mut out) = (module.machine, Builder::resume(function.clone()));
    let mut stated = contract.clone();
    stated.clauses.retain(|it| !matches!(it.clause, pipeproof_contract::Clause::Returns(_)));
    let names = stated.clauses.iter_mut().flat_map(|it| it.clause.names_mut());
    for field in names.filter_map(|it| machine.describe(it)).flat_map(|it| it.fields) {
        if !out.function.params.iter().any(|it| it.register == Some(field.unit.name())) {
            input(&mut out, field.unit.name(), field.unit.bits());
        }
    }
    *function = out.finish();
    let apart: Vec<_> = contract.noalias().filter_map(|it| module.input(function, it)).collect();
    let Function { params, values, blocks, pointer_bits, .. } = function;
    for (position, param) in params.iter_mut().enumerate() {
        let place = &param.register.as_deref().unwrap_or("$")[1..];
        let is_apart = pattern::matches(machine.general, place)
            && apart.iter().any(|it| it.position == position);
        // Arguments on the stack are the function's own.
        if is_apart || place == "sp" {
            (param.noalias, values[param.value].ty) = (true, Type::pointer(*pointer_bits));
        }
        let Some(unit) = machine.describe(place).map(|it| it.fields[0].unit.clone()) else {
            continue;
        };
        let uses =
            blocks.values().flat_map(|it| &it.insts).filter(|it| it.args.contains(&param.value));
        let phis = blocks
            .values()
            .flat_map(|it| &it.phis)
            .filter(|it| it.inputs.iter().any(|it| it.1 == param.value));
        let line = uses.map(|it| it.line).chain(phis.map(|it| it.line)).min().unwrap_or(0);
        let means_it = |word: &&str| {
            machine.register(word).is_none()
                && module.aliases.in_function(word, &entry.lines).as_deref()
                    == machine.register(place).as_deref()
        };
        if let Some(alias) = spelling(module, line, &unit).filter(means_it) {
            values[param.value].name = Some(verbatim(alias));
        }
    }
    params.sort_by_key(|param| {
        let place = &param.register.as_deref().unwrap_or("$")[1..];
        (!pattern::matches(machine.general, place), place.len(), place.to_string())
    });
}
