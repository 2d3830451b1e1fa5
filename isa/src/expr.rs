//! Values with operators, in which the tables of opcodes are written.
//!
//! Nothing here fails on the spot. An operation on widths that do not fit marks the emitter, and
//! the instruction is then lowered again, as one of unknown meaning.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cranelift_entity::{EntityRef, SecondaryMap};
use pipeproof_ir::{Builder, FloatOp, Op, Prim, Relation, Type, Value, ValueData, ValueKind, mask};
use smallvec::SmallVec;

/// How an intermediate value was computed. A virtual register has none here: looking through one
/// would hide a use of it, which may be the very fault that is to be found.
#[derive(Clone, Copy, Default)]
enum Definition {
    #[default]
    None,
    Other,
    Prim(Prim, [Value; 2]),
}

impl Definition {
    fn of(op: &Op, args: &[Value]) -> Self {
        match (op, args) {
            (&Op::Prim(prim), &([a @ b] | [a, b])) => Self::Prim(prim, [a, b]),
            _ => Self::Other,
        }
    }
}

/// Appends instructions, and folds what is trivial.
pub struct Emitter {
    /// The function so far.
    pub builder: RefCell<Builder>,
    definitions: RefCell<SecondaryMap<Value, Definition>>,
    /// The current instruction is not as its meaning expected.
    pub failed: Cell<bool>,
}

impl Emitter {
    /// Appends to the current block of `builder`.
    pub fn new(builder: Builder) -> Self {
        Self { builder: builder.into(), definitions: RefCell::default(), failed: Cell::new(false) }
    }

    /// `value`, with operators.
    pub fn expr(&self, value: Value) -> Expr<'_> {
        Expr { emitter: self, value }
    }

    /// Notes that the instruction is not as expected, and gives a value to go on with.
    pub fn fail(&self) -> Expr<'_> {
        self.failed.set(true);
        self.undefined(1)
    }

    /// The low `bits` bits of `number`.
    pub fn constant(&self, bits: u32, number: u128) -> Expr<'_> {
        self.expr(
            self.builder.borrow_mut().constant(Type::int(bits.clamp(1, Type::MAX_BITS)), number),
        )
    }

    /// A value of its own, so that two uses of one can be told from uses of two.
    pub fn undefined(&self, bits: u32) -> Expr<'_> {
        let data = ValueData { ty: Type::int(bits), kind: ValueKind::Undefined, name: None };
        self.expr(self.builder.borrow_mut().function.values.push(data))
    }

    /// Whether `value` is a result of something that was emitted here.
    pub fn is_intermediate(&self, value: Value) -> bool {
        !matches!(self.definitions.borrow()[value], Definition::None)
    }

    /// Appends an instruction with a new result of each type.
    pub fn emit(&self, op: Op, args: &[Expr], types: &[Type]) -> Wide<'_> {
        let mut builder = self.builder.borrow_mut();
        let args: SmallVec<[Value; 4]> = args.iter().map(|arg| arg.value).collect();
        let definition = Definition::of(&op, &args);
        let results: SmallVec<[Value; 4]> =
            types.iter().map(|&ty| builder.variable(ty, None)).collect();
        builder.define(&results, op, &args);
        results.iter().for_each(|&result| self.define(result, definition));
        results.into_iter().map(|result| self.expr(result)).collect()
    }

    fn prim(&self, prim: Prim, ty: Type, args: &[Expr]) -> Expr<'_> {
        let (mut values, mut widths, mut numbers) = ([args[0].value; 3], [0; 3], [0; 3]);
        let (count, mut builder) = (args.len().min(3), self.builder.borrow_mut());
        let mut folds = !matches!(prim, Prim::Float(_) | Prim::Barrier);
        for (position, arg) in args[..count].iter().enumerate() {
            let number = builder.function.constant(arg.value);
            folds &= number.is_some();
            (values[position], numbers[position]) = (arg.value, number.unwrap_or(0));
            widths[position] = builder.function.bits(arg.value);
        }
        let fits = count == args.len() && (1..=Type::MAX_BITS).contains(&ty.bits());
        if !fits || !prim.accepts(&widths[..count], ty.bits()) {
            drop(builder);
            return self.fail();
        } else if folds {
            drop(builder);
            return self.constant(ty.bits(), prim.evaluate(numbers, widths[0], ty.bits()));
        }
        let result = builder.prim(prim, ty, &values[..count]);
        self.define(result, Definition::of(&Op::Prim(prim), &values[..count]));
        self.expr(result)
    }

    fn define(&self, value: Value, definition: Definition) {
        let mut definitions = self.definitions.borrow_mut();
        if definitions.get(value).is_none() {
            definitions.resize(2 * value.index() + 1);
        }
        definitions[value] = definition;
    }
}

/// A value of at most 128 bits.
#[derive(Clone, Copy)]
pub struct Expr<'e> {
    emitter: &'e Emitter,
    /// Its name in the function.
    pub value: Value,
}

/// The pieces of a value of any width, the lowest first.
pub type Wide<'e> = SmallVec<[Expr<'e>; 4]>;

/// A second operand: a value, or a number that takes the width of the first.
pub trait Second<'e> {
    /// It as a value.
    fn beside(self, first: Expr<'e>) -> Expr<'e>;
}

impl<'e> Second<'e> for Expr<'e> {
    fn beside(self, _: Expr<'e>) -> Expr<'e> {
        self
    }
}

impl<'e> Second<'e> for i64 {
    fn beside(self, first: Expr<'e>) -> Expr<'e> {
        first.like(self)
    }
}

macro_rules! comparisons {
    ($($name:ident: $relation:ident),*) => {$(
        pub(crate) fn $name(self, other: impl Second<'e>) -> Self {
            self.compare(Relation::$relation, other)
        }
    )*};
}

impl<'e> Expr<'e> {
    /// Its width.
    pub fn bits(self) -> u32 {
        self.emitter.builder.borrow().function.bits(self.value)
    }

    /// Its bits, if it is a constant.
    pub fn number(self) -> Option<u128> {
        self.emitter.builder.borrow().function.constant(self.value)
    }

    /// A constant of the same width.
    pub(crate) fn like(self, number: i64) -> Self {
        self.emitter.constant(self.bits(), i128::from(number).cast_unsigned())
    }

    /// The operation and operands that gave an intermediate value. A lone operand is repeated.
    pub(crate) fn definition(self) -> Option<(Prim, Self, Self)> {
        match self.emitter.definitions.borrow()[self.value] {
            Definition::Prim(prim, [a, b]) => {
                Some((prim, self.emitter.expr(a), self.emitter.expr(b)))
            }
            _ => None,
        }
    }

    /// It after a spill that may have kept only its low half.
    pub fn after_spill(self) -> Self {
        self.high_half().barrier("what a spill may lose").above(self.low(self.bits() / 2))
    }

    /// Whether its low `bits` bits are all of it, or were put in as one piece.
    pub fn ends_with_piece(self, bits: u32) -> bool {
        self.bits() == bits
            || matches!(self.definition(), Some((Prim::Concat, _, low)) if low.bits() == bits)
    }

    fn convert(self, prim: Prim, bits: u32) -> Self {
        if bits == self.bits() { self } else { self.emitter.prim(prim, Type::int(bits), &[self]) }
    }

    /// This value to a run. A proof knows only that it is some function of this and `other`.
    pub fn depending_on(self, other: Self) -> Self {
        let ty = self.emitter.builder.borrow().function.ty(self.value);
        self.emitter.prim(Prim::Barrier, ty, &[self, other])
    }

    /// The same, with one function for each `name`.
    pub fn barrier(self, name: &str) -> Self {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        self.depending_on(self.emitter.constant(64, digest.into()))
    }

    /// `Clz`, `Popcount` or `BitReverse`.
    pub(crate) fn unary(self, prim: Prim) -> Self {
        self.emitter.prim(prim, Type::int(self.bits()), &[self])
    }

    pub(crate) fn binary(self, prim: Prim, other: impl Second<'e>) -> Self {
        use Prim::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
        let (a, b, bits) = (self, other.beside(self), self.bits());
        if b.bits() != bits {
            return self.emitter.fail();
        }
        match (prim, a.number(), b.number()) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul, _, Some(1)) => return a,
            (Add | Or | Xor, Some(0), _) => return b,
            (And, _, Some(ones)) if ones == mask(bits) => return a,
            // This form shows that the high bits, which may be undefined, are not read.
            (And, _, Some(low))
                if low >= 0xff && low == mask(low.count_ones()) && low.count_ones() % 8 == 0 =>
            {
                return a.low(low.count_ones()).zext(bits);
            }
            _ => {}
        }
        for (outer, other) in [(a, b), (b, a)] {
            if let (Xor, Some((Xor, kept, undone))) = (prim, outer.definition())
                && undone.value == other.value
            {
                return kept;
            }
        }
        self.emitter.prim(prim, Type::int(bits), &[a, b])
    }

    pub(crate) fn compare(self, relation: Relation, other: impl Second<'e>) -> Self {
        self.emitter.prim(Prim::Compare(relation), Type::BOOL, &[self, other.beside(self)])
    }

    comparisons!(equals: Eq, differs: Ne, ult: Ult, ugt: Ugt, uge: Uge, slt: Slt, sgt: Sgt);

    /// `then` if this bit is set, and `otherwise` if not.
    pub(crate) fn select(self, then: Self, otherwise: impl Second<'e>) -> Self {
        let otherwise = otherwise.beside(then);
        match (then.number(), otherwise.number()) {
            (Some(1), Some(0)) if self.bits() == 1 => self.zext(then.bits()),
            (Some(0), Some(1)) if self.bits() == 1 => (!self).zext(then.bits()),
            _ => self.emitter.prim(Prim::Select, Type::int(then.bits()), &[self, then, otherwise]),
        }
    }

    /// Widened with zeros.
    pub fn zext(self, bits: u32) -> Self {
        self.convert(Prim::ZExt, bits)
    }

    /// Widened with copies of its sign.
    pub fn sext(self, bits: u32) -> Self {
        self.convert(Prim::SExt, bits)
    }

    pub(crate) fn extend(self, is_signed: bool, bits: u32) -> Self {
        if is_signed { self.sext(bits) } else { self.zext(bits) }
    }

    /// Truncated, or widened with zeros.
    pub(crate) fn resize(self, bits: u32) -> Self {
        if bits < self.bits() { self.low(bits) } else { self.zext(bits) }
    }

    /// `bits` bits, from the position `low` up.
    pub fn extract(self, low: u32, bits: u32) -> Self {
        let end = low.saturating_add(bits);
        if bits == 0 || end > self.bits() {
            return self.emitter.fail();
        }
        match self.definition() {
            _ if bits == self.bits() => self,
            Some((Prim::ZExt | Prim::SExt | Prim::Concat, _, inner)) if end <= inner.bits() => {
                inner.extract(low, bits)
            }
            Some((Prim::Concat, high, inner)) if low >= inner.bits() => {
                high.extract(low - inner.bits(), bits)
            }
            Some((prim @ (Prim::ZExt | Prim::SExt), inner, _)) if low == 0 => {
                inner.convert(prim, bits)
            }
            Some((Prim::Extract(skipped), inner, _)) => inner.extract(skipped + low, bits),
            _ => self.convert(Prim::Extract(low), bits),
        }
    }

    pub(crate) fn low(self, bits: u32) -> Self {
        self.extract(0, bits)
    }

    pub(crate) fn bit(self, position: u32) -> Self {
        self.extract(position, 1)
    }

    /// The concatenation in which it is the high part.
    pub fn above(self, low: Self) -> Self {
        self.emitter.prim(Prim::Concat, Type::int(self.bits() + low.bits()), &[self, low])
    }

    /// This value with `field` in place of the bits from the position `low` up.
    pub fn insert(self, low: u32, field: Self) -> Self {
        let end = low.saturating_add(field.bits());
        let lower = if low == 0 { field } else { field.above(self.low(low)) };
        if end == self.bits() {
            lower
        } else {
            self.extract(end, self.bits().saturating_sub(end)).above(lower)
        }
    }

    /// A shift by any amount, which has any width.
    pub(crate) fn shift(self, prim: Prim, amount: impl Second<'e>) -> Self {
        self.binary(prim, amount.beside(self).resize(self.bits()))
    }

    pub(crate) fn ashr(self, amount: impl Second<'e>) -> Self {
        self.shift(Prim::AShr, amount)
    }

    pub(crate) fn float(self, op: FloatOp, others: &[Self]) -> Self {
        self.float_to(op, if matches!(op, FloatOp::Compare(_)) { 1 } else { self.bits() }, others)
    }

    /// A floating-point operation whose result has `bits` bits.
    pub(crate) fn float_to(self, op: FloatOp, bits: u32, others: &[Self]) -> Self {
        let ty = match (op, bits) {
            (FloatOp::ToSigned | FloatOp::ToUnsigned, _) => Type::int(bits),
            (_, 32) => Type::F32,
            (_, 64) => Type::F64,
            _ => Type::int(bits),
        };
        let args: SmallVec<[Self; 3]> = [self].into_iter().chain(others.iter().copied()).collect();
        self.emitter.prim(Prim::Float(op), ty, &args)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $by:ident($prim:ident)),*) => {$(
        impl<'e, S: Second<'e>> std::ops::$trait<S> for Expr<'e> {
            type Output = Self;

            fn $method(self, other: S) -> Self {
                self.$by(Prim::$prim, other)
            }
        }
    )*};
}

operators! {
    Add add: binary(Add), Sub sub: binary(Sub), Mul mul: binary(Mul),
    BitAnd bitand: binary(And), BitOr bitor: binary(Or), BitXor bitxor: binary(Xor),
    Shl shl: shift(Shl), Shr shr: shift(LShr)
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl std::ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}
