//! Random loops that sum integers.

use arbitrary::Unstructured;
use pipeproof_ir::Function;

use crate::choose::Choose;
use crate::sizes;
use crate::source::{Operand, Source};

struct Summing<'c, 'd> {
    source: Source<'c, 'd>,
    index: Operand,
    /// The values that vary with memory, and their widths.
    data: Vec<(Operand, u32)>,
}

pub(super) fn function(choices: &mut Unstructured) -> Function {
    let mut source = Source::new(choices);
    let (mut widths, mut carried) = (Vec::new(), Vec::new());
    for _ in 0..source.choices.between(sizes::SUMS) {
        let (bits, ty) =
            source.choices.pick(&[(32, "i32"), (32, "i32"), (64, "i64"), (16, "i16"), (8, "i8")]);
        let first = if source.choices.percent(50) { source.param("first", ty) } else { "0".into() };
        widths.push(bits);
        carried.push((ty, first));
    }
    let stores = source.choices.percent(sizes::ALSO_STORES);
    let open = source.open("%n", "", &carried);
    let mut this = Summing { source, index: open.index.value.clone(), data: Vec::new() };
    let mut next = Vec::new();
    for (phi, &bits) in open.phis.iter().zip(&widths) {
        let mut sum = phi.value.clone();
        for _ in 0..this.source.choices.between(sizes::TERMS) {
            let term = this.term(bits);
            let [a, b] = if this.source.choices.percent(50) { [sum, term] } else { [term, sum] };
            sum = this.source.value("sum", format_args!("add {a}, {b}"));
        }
        next.push(sum);
    }
    if stores {
        this.store();
    }
    let results = this.source.close(open, &next);
    this.source.finish(&results)
}

impl Summing<'_, '_> {
    fn vary(&mut self, bits: u32, operation: std::fmt::Arguments) -> Operand {
        let value = self.source.value("x", operation);
        self.data.push((value.clone(), bits));
        value
    }

    fn term(&mut self, bits: u32) -> Operand {
        let choices = &mut *self.source.choices;
        let (narrow, how) = (choices.pick(&[8, 16, 32]).min(bits), choices.pick(&["sext", "zext"]));
        let other = if choices.percent(sizes::MIXED_SIGNS) { "zext" } else { how };
        let first = self.factor(narrow, how, bits);
        if self.source.choices.percent(40) {
            return first;
        }
        let second = match self.source.choices.between(0..=7) {
            0 => first.clone(),
            1 => {
                let scale = self.source.param("scale", &format!("i{narrow}"));
                self.source.value("k", format_args!("{other} i{bits} {scale}"))
            }
            _ => self.factor(narrow, other, bits),
        };
        self.vary(bits, format_args!("mul {first}, {second}"))
    }

    fn factor(&mut self, narrow: u32, how: &str, bits: u32) -> Operand {
        let mut value = self.element(narrow);
        if self.source.choices.percent(sizes::LANEWISE) {
            let word = self.source.choices.pick(&["add", "sub", "and", "or", "xor", "shl", "ashr"]);
            let is_literal = word.contains("sh") || self.source.choices.percent(50);
            let other = if is_literal { "3".into() } else { self.element(narrow) };
            value = self.vary(narrow, format_args!("{word} {value}, {other}"));
        }
        if narrow == bits { value } else { self.vary(bits, format_args!("{how} i{bits} {value}")) }
    }

    /// The address of the current element of a new array.
    fn address(&mut self, bits: u32, ty: &str) -> String {
        let base = self.source.param("array", ty);
        let offset = match bits {
            8 => self.index.clone(),
            _ => self.source.value("offset", format_args!("mul {}, {}", self.index, bits / 8)),
        };
        let address = self.source.value("at", format_args!("add {base}, {offset}"));
        format!("[{address} + {}]", self.source.choices.pick(&[0, 0, 1, 5]) * bits / 8)
    }

    fn element(&mut self, bits: u32) -> Operand {
        let known = self.data.iter().rfind(|(_, width)| *width == bits);
        if let Some((value, _)) = known.filter(|_| self.source.choices.percent(sizes::SHARED)) {
            return value.clone();
        }
        let address = self.address(bits, "ptr");
        self.vary(bits, format_args!("load i{bits} {address}"))
    }

    fn store(&mut self) {
        let (value, bits) = self.data[self.source.choices.between(0..=self.data.len() - 1)].clone();
        let address = self.address(bits, "ptr noalias");
        self.source.line(format_args!("store {address}, {value}"));
    }
}
