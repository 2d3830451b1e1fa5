//! Lowers one function: the state that all dialects share, and the choice among them.

mod control;
mod float;
mod integer;
mod lanes;
mod memref;
mod opaque;
mod triton;
mod vector;

use std::collections::HashMap;

use pipeproof_ir::{
    self as ir, Builder, Caveat, CaveatKind, Function, Object, Op, Prim, Relation, Source, Value,
    remove_dead_code, verify,
};

pub(crate) use self::triton::Gpu;
use crate::syntax::Operation;
use crate::types::Type;
use crate::{Error, Races, Trap, passes, rings, scratch};

/// What stands for a value whose bits are not modelled, and the type of an index.
pub(crate) const WORD: ir::Type = ir::Type::int(64);

/// A run of all lanes is given up at this many values.
const MAX_VALUES: usize = 4 << 20;

/// The attributes and keywords that the meanings read, or that are hints about caches and layouts.
const UNDERSTOOD: &str = "value predicate pred overflowFlags fastmath isExact callee name axis \
    cases case_values case_operand_segments unsignedCmp operandSegmentSizes static_offsets \
    static_sizes static_strides in_bounds permutation_map nontemporal start end order num pendings \
    count size padding isVolatile isAsync cache evict contiguity cachePolicy ttg.amdg.syncedViaAsyncWait";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Proof,
    /// A run that follows only the first lane of Triton's tiles, and so is quick.
    Sketch,
    Run,
}

#[derive(Debug)]
pub(crate) enum Refusal {
    Malformed(Error),
    Unmodelled(Error),
}

type Outcome<T = Vec<Bundle>> = Result<T, Refusal>;

/// A value of MLIR, as the values that stand for it.
#[derive(Clone, Debug)]
struct Bundle {
    ty: Type,
    parts: Vec<Value>,
    /// A tile that is known to be zero in all its lanes.
    is_zero: bool,
    /// For a view of shared memory, the transpositions that a read makes.
    transpositions: Vec<triton::Transposition>,
}

impl Bundle {
    fn new(ty: Type, parts: Vec<Value>) -> Self {
        Self { ty, parts, is_zero: false, transpositions: Vec::new() }
    }
}

struct Lowerer<'o> {
    out: Builder,
    purpose: Purpose,
    gpu: Gpu,
    function: &'o Operation,
    /// The operation that is being lowered.
    op: &'o Operation,
    scope: HashMap<&'o str, Bundle>,
    /// How many regions stand around `op`, with a function's later blocks counted as one more.
    depth: usize,
    /// The condition on which each of these values is made poison.
    poison: HashMap<Value, Value>,
    caveats: Vec<Caveat>,
    /// The addresses that each block has computed, by their start, indices and strides.
    addresses: HashMap<(ir::Block, Vec<Value>), Value>,
    /// The objects that are freed, each with the first instruction that comes after, and the line.
    freed: Vec<(Object, ir::Site, ir::Line)>,
    shared: triton::SharedMemory,
}

/// The function, and for a proof what may race in it.
pub(crate) fn lower(
    name: &str,
    function: &Operation,
    purpose: Purpose,
    gpu: Gpu,
) -> Outcome<(Function, Races)> {
    let mut out = Builder::new(name, 64);
    (out.line, out.function.line) = (function.line, function.line);
    out.block("entry");
    Trap::declare(&mut out);
    let (scope, poison, caveats, addresses, freed) = <_>::default();
    let shared = triton::SharedMemory::new(function);
    let op = function;
    let mut this = Lowerer {
        out,
        purpose,
        gpu,
        function,
        op,
        scope,
        depth: 0,
        poison,
        caveats,
        addresses,
        freed,
        shared,
    };
    this.function_body()?;
    this.finish()
}

impl<'o> Lowerer<'o> {
    fn finish(mut self) -> Outcome<(Function, Races)> {
        // A type may have been guessed wrong, so this is no grounds for a refutation.
        verify(&self.out.function).map_err(|fault| {
            Refusal::Unmodelled(Error::new(fault.line, format!("this cannot be lowered: {fault}")))
        })?;
        self.check_frees()?;
        let races = rings::eliminate(&mut self.out, &self.shared.protocol)?;
        if self.purpose == Purpose::Proof {
            scratch::forward_stores(&mut self.out);
        }
        if !self.poison.is_empty() {
            passes::track_poison(&mut self.out, &self.poison);
        }
        if self.has_lanes() {
            self.out.function.rules = self.divisibility();
        }
        let mut function = self.out.finish();
        passes::remove_needless_phis(&mut function);
        remove_dead_code(&mut function);
        function.source = Source { caveats: self.caveats, ..Source::default() }.into();
        Ok((function, races))
    }

    fn operation(&mut self, op: &'o Operation) -> Outcome<()> {
        let operands = self.enter(op)?;
        self.note_uses(&operands);
        let modelled = match op.name.split_once('.').unwrap_or_default() {
            ("scf", name) => self.structured(name, &operands)?,
            _ if !op.regions.is_empty() => None,
            ("arith" | "index" | "ub", _) => self.arithmetic(&operands)?,
            ("math", name) if !self.is_triton() && lanes::is_exact(name) => {
                self.arithmetic(&operands)?
            }
            ("memref", name) => self.memref(name, &operands)?,
            ("vector", name) => self.vector(name, &operands)?,
            ("tt" | "ttg" | "ttng", _) => self.triton(&operands)?,
            _ => None,
        };
        (self.op, self.out.line) = (op, op.line);
        let results = match modelled {
            Some(results) => {
                self.note_unread_attributes();
                results
            }
            None => self.uninterpreted(&operands)?,
        };
        // Results need no names, but cannot have only some.
        if !op.results.is_empty() && results.len() != op.results.len() {
            return Err(self.malformed("has the wrong number of results"));
        }
        op.results.iter().zip(results).try_for_each(|(name, result)| self.bind(name, result))
    }

    /// Makes `op` the current operation, and gives its operands.
    fn enter(&mut self, op: &'o Operation) -> Outcome {
        (self.op, self.out.line) = (op, op.line);
        op.operands.iter().map(|name| self.lookup(name)).collect()
    }

    fn lookup(&self, name: &str) -> Outcome<Bundle> {
        let undefined = || self.malformed(&format!("uses %{name}, which is not defined here"));
        self.scope.get(name).cloned().ok_or_else(undefined)
    }

    fn bind(&mut self, name: &'o str, bundle: Bundle) -> Outcome<()> {
        if self.part_types(&bundle.ty)
            != bundle.parts.iter().map(|&it| self.ty(it)).collect::<Vec<_>>()
        {
            return Err(self.unmodelled("with these types"));
        }
        if bundle.parts.len() >= triton::MAX_LANES || self.out.function.values.len() > MAX_VALUES {
            return Err(self.unmodelled("of this size"));
        }
        for &part in &bundle.parts {
            let data = &mut self.out.function.values[part];
            if data.kind == ir::ValueKind::Variable {
                data.name.get_or_insert_with(|| name.into());
            }
        }
        match self.scope.insert(name, bundle) {
            Some(_) => Err(self.malformed(&format!("defines %{name} again"))),
            None => Ok(()),
        }
    }

    /// AFTER may have an attribute of unknown meaning only if BEFORE has it on such an operation.
    fn note_unread_attributes(&mut self) {
        let Operation { name, attributes, words, line, .. } = self.op;
        let is_unread = |key: &str| !UNDERSTOOD.split(' ').any(|it| it == key);
        let attributes = attributes.iter().filter(|it| is_unread(it.0));
        let words = Some(words.join(" ")).filter(|it| !it.is_empty() && !name.starts_with("tt"));
        for text in attributes.map(|(key, value)| format!("{key} = {value}")).chain(words) {
            let cause = format!("`{name}` has `{text}`, which is not modelled");
            self.caveat(CaveatKind::Unchecked, *line, cause);
        }
    }

    fn caveat(&mut self, kind: CaveatKind, line: ir::Line, cause: String) {
        self.caveats.push(Caveat::new(kind, cause, line));
    }

    fn malformed(&self, what: &str) -> Refusal {
        Refusal::Malformed(Error::new(self.op.line, format!("`{}` {what}", self.op.name)))
    }

    fn unmodelled(&self, case: &str) -> Refusal {
        let cause = format!("`{}` {case} is not modelled", self.op.name).replace("  ", " ");
        Refusal::Unmodelled(Error::new(self.op.line, cause))
    }

    fn result_type(&self) -> Outcome<Type> {
        let first = self.op.result_types.first().map(|it| Type::parse(it));
        first.ok_or_else(|| self.malformed("has no type"))
    }

    fn is_triton(&self) -> bool {
        self.function.name == "tt.func"
    }

    /// The types of the values that stand for one of `ty`.
    fn part_types(&self, ty: &Type) -> Vec<ir::Type> {
        let element = ty.element().scalar().unwrap_or(WORD);
        match ty {
            Type::Vector(sizes, _) => {
                vec![element; sizes.iter().flatten().product::<i64>() as usize]
            }
            Type::MemRef { sizes, strides, .. } => {
                let unknown = sizes.iter().chain(strides).filter(|it| it.is_none());
                [self.out.pointer()].into_iter().chain(unknown.map(|_| WORD)).collect()
            }
            Type::Shared { is_mutable: true, .. } => vec![self.out.pointer()],
            Type::Tile(..) | Type::Shared { .. } => self.tile_parts(ty),
            Type::Descriptor(sizes, _) => self.descriptor_parts(sizes.len()),
            _ => vec![element],
        }
    }

    /// A bundle of values that have no definitions yet.
    fn fresh(&mut self, ty: &Type) -> Bundle {
        let parts = self.part_types(ty).into_iter().map(|it| self.out.variable(it, None)).collect();
        Bundle::new(ty.clone(), parts)
    }

    /// The value of an operand that must have the scalar type `ty`.
    fn expect(&self, operand: Option<&Bundle>, ty: &Type) -> Outcome<Value> {
        let found = operand.filter(|it| it.ty == *ty).map(|it| it.parts[0]);
        found.ok_or_else(|| self.unmodelled("with these operands"))
    }

    /// An input that is none of the function's arguments. The two sides know it by `key`.
    fn hidden_input(&mut self, key: &str, name: &str, ty: ir::Type) -> Value {
        let params = &self.out.function.params;
        if let Some(known) = params.iter().find(|it| it.register.as_deref() == Some(key)) {
            return known.value;
        }
        let value = self.out.variable(ty, Some(name.into()));
        self.out.function.params.push(ir::Param {
            value,
            noalias: false,
            register: Some(key.into()),
        });
        value
    }

    fn ty(&self, value: Value) -> ir::Type {
        self.out.function.ty(value)
    }

    fn number(&mut self, ty: ir::Type, number: i128) -> Value {
        self.out.constant(ty, number.cast_unsigned())
    }

    fn truth(&mut self, is_true: bool) -> Value {
        self.number(ir::Type::BOOL, is_true.into())
    }

    /// Appends an operation on integers, unless constants decide it.
    fn prim(&mut self, prim: Prim, ty: ir::Type, args: &[Value]) -> Value {
        let function = &self.out.function;
        let known = [0, 1, 2].map(|at| args.get(at).map_or(Some(0), |&it| function.constant(it)));
        let widths: Vec<_> = args.iter().map(|&it| function.bits(it)).collect();
        let is_bit = ty == ir::Type::BOOL;
        match (prim, known) {
            _ if !prim.accepts(&widths, ty.bits()) => self.out.prim(prim, ty, args),
            (_, [Some(a), Some(b), Some(c)]) => {
                self.out.constant(ty, prim.evaluate([a, b, c], widths[0], ty.bits()))
            }
            (Prim::And, [Some(bit), ..]) if is_bit => args[bit as usize],
            (Prim::And, [_, Some(bit), _]) if is_bit => args[1 - bit as usize],
            (Prim::Or, [Some(bit), ..]) if is_bit => args[1 - bit as usize],
            (Prim::Or, [_, Some(1), _]) if is_bit => args[1],
            (Prim::Add | Prim::Or, [_, Some(0), _]) | (Prim::Mul, [_, Some(1), _]) => args[0],
            (Prim::Select, [Some(bit), ..]) => args[2 - bit as usize],
            _ => self.out.prim(prim, ty, args),
        }
    }

    fn binary(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        self.prim(prim, self.ty(a), &[a, b])
    }

    fn binary_with(&mut self, prim: Prim, a: Value, b: i128) -> Value {
        let b = self.number(ir::Type::int(self.ty(a).bits()), b);
        self.binary(prim, a, b)
    }

    fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        self.prim(Prim::Compare(relation), ir::Type::BOOL, &[a, b])
    }

    fn compare_with(&mut self, relation: Relation, a: Value, b: i128) -> Value {
        let b = self.number(self.ty(a), b);
        self.compare(relation, a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.prim(Prim::Select, self.ty(a), &[condition, a, b])
    }

    fn resize(&mut self, value: Value, bits: u32, extension: Prim) -> Value {
        match self.ty(value).bits() {
            from if from == bits => value,
            from if from > bits => self.prim(Prim::Extract(0), ir::Type::int(bits), &[value]),
            _ => self.prim(extension, ir::Type::int(bits), &[value]),
        }
    }

    fn opaque(&mut self, name: &str, ty: ir::Type, args: &[Value]) -> Value {
        self.out.compute(Op::Opaque(name.into()), ty, args)
    }

    fn trap(&mut self, trap: Trap, condition: Value) {
        trap.emit(&mut self.out, condition, None);
    }

    /// `value`, or poison if `condition`.
    fn poisoned(&mut self, value: Value, condition: Value) -> Value {
        if self.out.function.constant(condition) == Some(0) {
            return value;
        }
        let result = self.out.prim(Prim::Copy, self.ty(value), &[value]);
        self.poison.insert(result, condition);
        result
    }

    /// The guard as an operand, which an access that always happens does not have.
    fn guarded(&self, args: &[Value], guard: Value) -> Vec<Value> {
        let guard = Some(guard).filter(|&it| self.out.function.constant(it) != Some(1));
        args.iter().copied().chain(guard).collect()
    }

    fn next_site(&self) -> ir::Site {
        let block = self.out.current;
        ir::Site { block, index: self.out.function.blocks[block].insts.len() as _ }
    }
}
