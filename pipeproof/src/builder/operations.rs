//! Pure operations, and calls.

use pipeproof_ir::Prim::{self, Compare, Float};
use pipeproof_ir::{self as ir, FloatOp, FloatRelation, Kind, Op, Relation};

use super::{Builder, Type, Value};

/// Declares a public enum from a table of its variants, their primitives and their meanings.
macro_rules! operations {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $prim:expr, $meaning:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $meaning] $variant,)*
        }

        impl $name {
            fn prim(self) -> Prim {
                match self {
                    $(Self::$variant => $prim,)*
                }
            }
        }
    };
}

operations! {
    /// An operation whose result has the type of its one operand.
    Unary {
        Copy = Prim::Copy, "The operand itself.";
        Clz = Prim::Clz, "The number of leading zeros; the width for zero.";
        Popcount = Prim::Popcount, "The number of set bits.";
        BitReverse = Prim::BitReverse, "The bits in the opposite order.";
        FNeg = Float(FloatOp::Neg), "A float with its sign flipped.";
        FAbs = Float(FloatOp::Abs), "A float with its sign cleared.";
        FSqrt = Float(FloatOp::Sqrt), "A float's square root.";
    }
}

operations! {
    /// An operation on two operands of one width. Integers wrap, division by zero and over-long
    /// shifts mean what they do in SMT-LIB, and floats round to nearest even. A comparison gives
    /// [`Type::BOOL`].
    Binary {
        Add = Prim::Add, "The sum, which is a pointer if an operand is.";
        Sub = Prim::Sub, "The difference, which is an integer if both operands are pointers.";
        Mul = Prim::Mul, "The low half of the product.";
        UDiv = Prim::UDiv, "The unsigned quotient.";
        SDiv = Prim::SDiv, "The signed quotient, rounded toward zero.";
        URem = Prim::URem, "The unsigned remainder.";
        SRem = Prim::SRem, "The remainder with the dividend's sign.";
        And = Prim::And, "Bitwise and.";
        Or = Prim::Or, "Bitwise or.";
        Xor = Prim::Xor, "Bitwise exclusive or.";
        Shl = Prim::Shl, "A shift left.";
        LShr = Prim::LShr, "A logical shift right.";
        AShr = Prim::AShr, "An arithmetic shift right.";
        UMin = Prim::UMin, "The lesser, as unsigned.";
        UMax = Prim::UMax, "The greater, as unsigned.";
        SMin = Prim::SMin, "The lesser, as signed.";
        SMax = Prim::SMax, "The greater, as signed.";
        Eq = Compare(Relation::Eq), "`a == b`.";
        Ne = Compare(Relation::Ne), "`a != b`.";
        Ult = Compare(Relation::Ult), "`a < b`, as unsigned.";
        Ule = Compare(Relation::Ule), "`a <= b`, as unsigned.";
        Ugt = Compare(Relation::Ugt), "`a > b`, as unsigned.";
        Uge = Compare(Relation::Uge), "`a >= b`, as unsigned.";
        Slt = Compare(Relation::Slt), "`a < b`, as signed.";
        Sle = Compare(Relation::Sle), "`a <= b`, as signed.";
        Sgt = Compare(Relation::Sgt), "`a > b`, as signed.";
        Sge = Compare(Relation::Sge), "`a >= b`, as signed.";
        FAdd = Float(FloatOp::Add), "The sum of floats.";
        FSub = Float(FloatOp::Sub), "The difference of floats.";
        FMul = Float(FloatOp::Mul), "The product of floats.";
        FDiv = Float(FloatOp::Div), "The quotient of floats.";
        FEq = Float(FloatOp::Compare(FloatRelation::Eq)), "`a == b`; false for a NaN.";
        FLt = Float(FloatOp::Compare(FloatRelation::Lt)), "`a < b`; false for a NaN.";
        FLe = Float(FloatOp::Compare(FloatRelation::Le)), "`a <= b`; false for a NaN.";
    }
}

operations! {
    /// A change of type.
    Conversion {
        Bitcast = Prim::Copy, "The same bits, in a type of the same width.";
        ZExt = Prim::ZExt, "Widened with zeros.";
        SExt = Prim::SExt, "Widened with the sign.";
        Trunc = Prim::Extract(0), "The low bits.";
        FloatToFloat = Float(FloatOp::Convert), "The nearest float of the other format.";
        SignedToFloat = Float(FloatOp::FromSigned), "The float nearest to a signed integer.";
        UnsignedToFloat = Float(FloatOp::FromUnsigned), "The float nearest to an unsigned integer.";
        FloatToSigned = Float(FloatOp::ToSigned), "Toward zero, saturating, and 0 for a NaN.";
        FloatToUnsigned = Float(FloatOp::ToUnsigned), "Toward zero, saturating, and 0 for a NaN.";
    }
}

/// # Operations
impl Builder {
    /// Appends an operation on one operand.
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = self.type_of(a);
        self.prim(op.prim(), ty, &[a])
    }

    /// Appends an operation on two operands.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let (first, second) = (self.type_of(a), self.type_of(b));
        let ty = match (op.prim(), first.kind(), second.kind()) {
            (Compare(_) | Float(FloatOp::Compare(_)), ..) => ir::Type::BOOL,
            (Prim::Add, _, Kind::Pointer) => second,
            (Prim::Sub, Kind::Pointer, Kind::Pointer) => ir::Type::int(first.bits()),
            _ => first,
        };
        self.prim(op.prim(), ty, &[a, b])
    }

    /// Appends a conversion to `ty`.
    pub fn convert(&mut self, op: Conversion, ty: Type, a: Value) -> Value {
        let ty = self.lower(ty);
        self.prim(op.prim(), ty, &[a])
    }

    /// Appends a choice of `then`, if the one bit of `condition` is set, or else of `otherwise`.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let ty = self.type_of(then);
        self.prim(Prim::Select, ty, &[condition, then, otherwise])
    }

    /// Appends a pure function of `args`, of which nothing else is known. Two are the same
    /// function when their names and all their widths are, so put any immediate in `name` or `args`.
    pub fn opaque(&mut self, name: &str, ty: Type, args: &[Value]) -> Value {
        let ty = self.lower(ty);
        self.append(Op::Opaque(name.into()), args, &[ty])[0]
    }

    /// Appends a call, a fence or another side effect, which may read and write all memory.
    pub fn call(&mut self, name: &str, results: &[Type], args: &[Value]) -> Vec<Value> {
        let results: Vec<_> = results.iter().map(|&ty| self.lower(ty)).collect();
        self.append(Op::Call(name.into()), args, &results)
    }

    /// Appends an instruction that may or may not be pure. A proof treats it as a call, but moving
    /// it gives an unknown verdict rather than a refutation.
    pub fn effect(&mut self, name: &str, results: &[Type], args: &[Value]) -> Vec<Value> {
        let results: Vec<_> = results.iter().map(|&ty| self.lower(ty)).collect();
        self.append(Op::Effect(name.into()), args, &results)
    }

    fn prim(&mut self, prim: Prim, ty: ir::Type, args: &[Value]) -> Value {
        let types: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let widths: Vec<_> = types.iter().map(|ty| ty.bits()).collect();
        if !prim.accepts(&widths, ty.bits()) {
            let word = ir::text::mnemonic(&Op::Prim(prim));
            let types = types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            self.refuse(format_args!("{word} cannot take ({types}) and give {ty}"));
        }
        self.append(Op::Prim(prim), args, &[ty])[0]
    }
}
