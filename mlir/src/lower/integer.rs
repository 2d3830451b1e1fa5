//! The meanings of `arith` and `index` on integers, with their poison and undefined behaviour.

use pipeproof_ir::Prim::{self, *};
use pipeproof_ir::Relation::{self, *};
use pipeproof_ir::{Type, Value};

use super::Lowerer;
use crate::Trap;

/// By their names in `index`. Those in `arith` mostly add an `i`.
const BINARY: [(&str, Prim); 17] = [
    ("add", Add),
    ("sub", Sub),
    ("mul", Mul),
    ("and", And),
    ("or", Or),
    ("xor", Xor),
    ("shl", Shl),
    ("shru", LShr),
    ("shrs", AShr),
    ("minu", UMin),
    ("maxu", UMax),
    ("mins", SMin),
    ("maxs", SMax),
    ("divu", UDiv),
    ("divs", SDiv),
    ("remu", URem),
    ("rems", SRem),
];

/// In the order of their numbers.
const PREDICATES: [Relation; 10] = [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge];

impl Lowerer<'_> {
    /// The results of one lane, of which the first has `bits` bits.
    pub(super) fn on_integers(
        &mut self,
        name: &str,
        args: &[Value],
        bits: u32,
    ) -> Option<Vec<Value>> {
        let stem = name.strip_suffix('i').unwrap_or(name);
        Some(vec![match (stem, args) {
            ("exts" | "index_cast" | "casts", &[a]) => self.resize(a, bits, SExt),
            ("extu" | "index_castu" | "castu", &[a]) => self.resize(a, bits, ZExt),
            ("trunc", &[a]) => {
                let result = self.resize(a, bits, ZExt);
                self.with_overflow(result, |this, extension| {
                    let restored = this.resize(result, this.ty(a).bits(), extension);
                    Some(this.compare(Ne, restored, a))
                })?
            }
            ("abs", &[a]) => {
                let negated = self.binary_with(Mul, a, -1);
                self.binary(SMax, a, negated)
            }
            ("ctlz", &[a]) => self.prim(Clz, self.ty(a), args),
            ("ctpop", &[a]) => self.prim(Popcount, self.ty(a), args),
            ("cttz", &[a]) => {
                let reversed = self.prim(BitReverse, self.ty(a), args);
                self.prim(Clz, self.ty(a), &[reversed])
            }
            ("cmp", &[a, b]) => {
                let relation = self.predicate()?;
                self.compare(relation, a, b)
            }
            ("ceildivu" | "ceildivs" | "floordivs", &[a, b]) => self.rounded_quotient(stem, a, b),
            ("addui_extended", &[a, b]) => {
                let sum = self.binary(Add, a, b);
                return Some(vec![sum, self.compare(Ult, sum, a)]);
            }
            ("mului_extended" | "mulsi_extended", &[a, b]) => {
                let wide =
                    self.widened(Mul, [a, b], if stem.starts_with("muls") { SExt } else { ZExt })?;
                return Some(
                    [0, bits].map(|low| self.prim(Extract(low), Type::int(bits), &[wide])).into(),
                );
            }
            (_, &[a, b]) => self.checked(BINARY.iter().find(|it| it.0 == stem)?.1, a, b)?,
            _ => return None,
        }])
    }

    fn predicate(&self) -> Option<Relation> {
        let Some(text) = self.op.attribute("pred") else {
            return PREDICATES.get(usize::try_from(self.op.number("predicate")?).ok()?).copied();
        };
        let keyword = text.strip_suffix('>')?.rsplit([' ', '<']).next()?;
        PREDICATES.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(keyword))
    }

    fn widened(&mut self, prim: Prim, args: [Value; 2], extension: Prim) -> Option<Value> {
        let bits = Some(2 * self.ty(args[0]).bits()).filter(|&it| it <= Type::MAX_BITS)?;
        let [a, b] = args.map(|it| self.resize(it, bits, extension));
        Some(self.binary(prim, a, b))
    }

    /// `result`, or poison where `overflows` says so under an extension that a flag names.
    fn with_overflow(
        &mut self,
        mut result: Value,
        overflows: impl Fn(&mut Self, Prim) -> Option<Value>,
    ) -> Option<Value> {
        for (flag, extension) in [("nsw", SExt), ("nuw", ZExt)] {
            if self.op.attribute("overflowFlags").is_some_and(|it| it.contains(flag)) {
                let condition = overflows(self, extension)?;
                result = self.poisoned(result, condition);
            }
        }
        Some(result)
    }

    fn checked(&mut self, prim: Prim, a: Value, b: Value) -> Option<Value> {
        let (bits, mut plain) = (self.ty(a).bits(), self.binary(prim, a, b));
        // A constant that decides the result does not stop the other operand's poison.
        let is_constant = |it| self.out.function.constant(it).is_some();
        if is_constant(plain) && !(is_constant(a) && is_constant(b)) {
            plain = self.out.binary(prim, a, b);
        }
        let mut result = self.with_overflow(plain, |this, extension| {
            if prim == Shl {
                let restored = this.binary(if extension == SExt { AShr } else { LShr }, plain, b);
                return Some(this.compare(Ne, restored, a));
            }
            let exact = this.widened(prim, [a, b], extension)?;
            let kept = this.resize(plain, 2 * bits, extension);
            Some(this.compare(Ne, kept, exact))
        })?;
        match prim {
            Shl | LShr | AShr => {
                let is_too_far = self.compare_with(Uge, b, bits.into());
                result = self.poisoned(result, is_too_far);
            }
            UDiv | URem | SDiv | SRem => self.check_division(prim, a, b),
            _ => {}
        }
        if self.op.attribute("isExact").is_some() {
            let restored =
                self.binary(if matches!(prim, LShr | AShr) { Shl } else { Mul }, plain, b);
            let is_inexact = self.compare(Ne, restored, a);
            result = self.poisoned(result, is_inexact);
        }
        Some(result)
    }

    /// A GPU does not trap, and Triton's pipeliner counts on that.
    fn check_division(&mut self, prim: Prim, a: Value, b: Value) {
        if self.is_triton() {
            return;
        }
        let mut is_undefined = self.compare_with(Eq, b, 0);
        if matches!(prim, SDiv | SRem) {
            let is_least = self.compare_with(Eq, a, 1 << (self.ty(a).bits() - 1));
            let negates = self.compare_with(Eq, b, -1);
            let overflows = self.binary(And, is_least, negates);
            is_undefined = self.binary(Or, is_undefined, overflows);
        }
        self.trap(Trap::Division, is_undefined);
    }

    fn rounded_quotient(&mut self, name: &str, a: Value, b: Value) -> Value {
        let (divide, remain) = if name == "ceildivu" { (UDiv, URem) } else { (SDiv, SRem) };
        self.check_division(divide, a, b);
        let (quotient, remainder) = (self.binary(divide, a, b), self.binary(remain, a, b));
        let mut adjusts = self.compare_with(Ne, remainder, 0);
        let rounds_down = name == "floordivs";
        if divide == SDiv {
            let signs = self.binary(Xor, a, b);
            let falls_short = self.compare_with(if rounds_down { Slt } else { Sge }, signs, 0);
            adjusts = self.binary(And, adjusts, falls_short);
        }
        let adjusted = self.binary_with(Add, quotient, if rounds_down { -1 } else { 1 });
        self.select(adjusts, adjusted, quotient)
    }
}
