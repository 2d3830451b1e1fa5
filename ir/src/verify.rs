//! The check that a function is well-formed.

use rustc_hash::FxHashSet;

use crate::{
    Block, Cfg, Definition, Definitions, Function, Inst, Line, Op, Terminator, Type, Value,
    ValueKind, mask,
};

/// Why a function is ill-formed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct IllFormed {
    /// Where the source has the fault.
    pub line: Line,
    /// The operand at fault, as the source spells it, if there is one.
    pub operand: Option<String>,
    /// What is wrong.
    pub cause: String,
    /// The same with no line in it, if it names one.
    pub unlocated: Option<String>,
}

fn fault<T>(line: Line, cause: impl Into<String>) -> Result<T, IllFormed> {
    Err(IllFormed { line, operand: None, cause: cause.into(), unlocated: None })
}

/// Checks that widths agree, and that each value has one definition, which dominates its uses.
/// Blocks that the entry cannot reach are not looked at, nor are the phi inputs from them.
pub fn verify(function: &Function) -> Result<(), IllFormed> {
    verified(function).map(drop)
}

/// The same, with the analyses that it takes.
pub(crate) fn verified(function: &Function) -> Result<(Definitions, Cfg), IllFormed> {
    if function.blocks.is_empty() {
        return fault(function.line, "the function has no blocks");
    }
    if !crate::references::all_resolve(function) {
        return fault(function.line, "the function refers to something that it does not have");
    }
    if !matches!(function.pointer_bits, 32 | 64) {
        return fault(function.line, "a pointer must have 32 or 64 bits");
    }
    let bad_width = |ty: &Type| !(1..=Type::MAX_BITS).contains(&ty.bits());
    if let Some(ty) = function.values.values().map(|data| data.ty).find(bad_width) {
        return fault(function.line, format!("{ty} is not 1 to {} bits wide", Type::MAX_BITS));
    }
    let mut registers = FxHashSet::default();
    let mut named = function.params.iter().filter_map(|param| param.register.as_ref());
    if let Some(register) = named.find(|&register| !registers.insert(register)) {
        return fault(function.line, format!("two parameters arrive in {register}"));
    }
    let mut names = FxHashSet::default();
    if let Some(object) = function.objects.values().find(|object| !names.insert(&object.name)) {
        return fault(function.line, format!("two objects are called @{}", object.name));
    }
    let cfg = Cfg::new(function);
    let entry = &function.blocks[function.entry()];
    if !entry.phis.is_empty() || !cfg.predecessors(function.entry()).is_empty() {
        return fault(entry.line, "the entry block may have no phi and no predecessor");
    }
    let verifier = Verifier { function, definitions: Definitions::new(function, &cfg), cfg };
    verifier.single_definitions()?;
    verifier.cfg.order().iter().try_for_each(|&block| verifier.block(block))?;
    Ok((verifier.definitions, verifier.cfg))
}

struct Verifier<'f> {
    function: &'f Function,
    cfg: Cfg,
    definitions: Definitions,
}

impl Verifier<'_> {
    #[cold]
    fn blame<T>(&self, line: Line, value: Value, cause: &str) -> Result<T, IllFormed> {
        let name = self.function.spell(value).into_owned();
        Err(IllFormed {
            line,
            cause: format!("{name} {cause}"),
            operand: Some(name),
            unlocated: None,
        })
    }

    fn line(&self, definition: Definition) -> Line {
        match definition {
            Definition::Param(_) => self.function.line,
            Definition::Phi(block, position) => self.function.blocks[block].phis[position].line,
            Definition::Inst(site) => self.function.inst(site).line,
        }
    }

    fn single_definitions(&self) -> Result<(), IllFormed> {
        if let Some((value, definition)) = self.definitions.repeated {
            return self.blame(self.line(definition), value, "is defined twice");
        }
        for (value, data) in &self.function.values {
            if data.kind != ValueKind::Variable
                && let Some(definition) = self.definitions.of(value)
            {
                return self.blame(self.line(definition), value, "cannot be assigned to");
            }
        }
        Ok(())
    }

    fn block(&self, block: Block) -> Result<(), IllFormed> {
        self.phis(block)?;
        for (site, inst) in self.function.insts(block) {
            for &arg in &inst.args {
                self.available(arg, block, site.index, inst.line)?;
            }
            self.widths(inst)?;
        }
        let data = &self.function.blocks[block];
        let line = data.terminator_line;
        for &arg in data.terminator.args() {
            self.available(arg, block, u32::MAX, line)?;
        }
        match &data.terminator {
            Terminator::Branch { condition, .. } if self.function.bits(*condition) != 1 => {
                self.blame(line, *condition, "is a condition, so it must be an i1")
            }
            Terminator::Switch { value, cases, .. } => {
                let (mut seen, greatest) = (FxHashSet::default(), mask(self.function.bits(*value)));
                match cases.iter().find(|(case, _)| *case > greatest || !seen.insert(*case)) {
                    Some((case, _)) => fault(line, format!("case {case} is repeated or too wide")),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn phis(&self, block: Block) -> Result<(), IllFormed> {
        for phi in &self.function.blocks[block].phis {
            for &from in self.cfg.predecessors(block) {
                let edge = &self.function.blocks[from].name;
                let Some(input) = phi.input(from) else {
                    return self.blame(phi.line, phi.result, &format!("has no input from {edge}"));
                };
                if phi.inputs.iter().any(|&(other, value)| other == from && value != input) {
                    return self.blame(
                        phi.line,
                        phi.result,
                        &format!("has two inputs from {edge}"),
                    );
                }
                if self.function.bits(input) != self.function.bits(phi.result) {
                    return self.blame(phi.line, input, "does not have the width of its phi");
                }
                self.available(input, from, u32::MAX, phi.line)?;
            }
        }
        Ok(())
    }

    /// Checks that `value` is defined on every path to the instruction at `index` of `block`.
    #[inline]
    fn available(
        &self,
        value: Value,
        block: Block,
        index: u32,
        line: Line,
    ) -> Result<(), IllFormed> {
        let Some(definition) = self.definitions.of(value) else {
            if self.function.values[value].kind != ValueKind::Variable {
                return Ok(());
            }
            return self.blame(line, value, "is used, but no reachable instruction defines it");
        };
        let dominates = match definition {
            Definition::Inst(site) if site.block == block => site.index < index,
            _ => definition.block().is_none_or(|home| self.cfg.dominates(home, block)),
        };
        if dominates { Ok(()) } else { self.undominated(value, definition, block, line) }
    }

    #[cold]
    fn undominated(
        &self,
        value: Value,
        definition: Definition,
        block: Block,
        line: Line,
    ) -> Result<(), IllFormed> {
        let (user, home) = (&self.function.blocks[block].name, self.line(definition));
        let cause =
            |at: &str| format!("is used in {user}, which its definition{at} does not dominate");
        self.blame(line, value, &cause(&format!(" on line {home}"))).map_err(|fault| {
            let unlocated = fault.operand.as_ref().map(|name| format!("{name} {}", cause("")));
            IllFormed { unlocated, ..fault }
        })
    }

    fn widths(&self, inst: &Inst) -> Result<(), IllFormed> {
        let bits = |value| self.function.bits(value);
        let accessible = |address, value| {
            bits(address) == self.function.pointer_bits && bits(value).is_multiple_of(8)
        };
        let fits = match (&inst.op, &inst.args[..], &inst.results[..]) {
            (Op::Prim(prim), &[a], &[to]) => prim.accepts(&[bits(a)], bits(to)),
            (Op::Prim(prim), &[a, b], &[to]) => prim.accepts(&[a, b].map(bits), bits(to)),
            (Op::Prim(prim), &[a, b, c], &[to]) => prim.accepts(&[a, b, c].map(bits), bits(to)),
            (Op::Opaque(_), _, [_]) | (Op::Call(_) | Op::Effect(_), _, _) => true,
            (Op::Load(_), &[address] | &[address, _], &[value])
            | (Op::Store(_), &[address, value] | &[address, value, _], []) => {
                accessible(address, value) && inst.guard().is_none_or(|guard| bits(guard) == 1)
            }
            _ => false,
        };
        if fits {
            return Ok(());
        }
        let types = |values: &[Value]| {
            let types = values.iter().map(|&value| self.function.ty(value).to_string());
            types.collect::<Vec<_>>().join(", ")
        };
        let (args, results) = (types(&inst.args), types(&inst.results));
        fault(inst.line, format!("this operation cannot take ({args}) and give ({results})"))
    }
}
