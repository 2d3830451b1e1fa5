//! Random loop nests that work on private arrays, some with hints.

use arbitrary::Unstructured;
use pipeproof_ir::Function;

use crate::choose::Choose;
use crate::sizes;
use crate::source::{Operand, Source};

struct Nesting<'c, 'd> {
    source: Source<'c, 'd>,
    /// The type of every element, and of the value that runs through the function.
    ty: &'static str,
    /// Each private array, and how many elements it has: a power of two.
    arrays: Vec<(Operand, u32)>,
    /// The counters of the loops around the current statement.
    counters: Vec<Operand>,
}

pub(super) fn function(choices: &mut Unstructured) -> Function {
    let mut source = Source::new(choices);
    let ty = source.choices.pick(&["i32", "f32"]);
    let output = source.choices.pick(&["%out: ptr noalias", "%out: ptr"]);
    source.params.extend(["%in: ptr".into(), output.into(), format!("%seed: {ty}")]);
    let mut this = Nesting { source, ty, arrays: Vec::new(), counters: Vec::new() };
    for _ in 0..this.source.choices.between(sizes::PRIVATE_ARRAYS) {
        this.fill_array();
    }
    let mut running = this.repeat("%seed".into());
    if this.source.choices.percent(30) {
        running = this.statement(running);
    }
    this.source.finish(&[running])
}

impl Nesting<'_, '_> {
    fn fill_array(&mut self) {
        let (name, length) = (self.source.name("@a"), self.source.choices.pick(&[2, 4, 4, 8]));
        self.source.objects.push(format!("private {name} size {}", 4 * length));
        let open = self.source.open(&length.to_string(), "", &[]);
        let [from, to] = ["%in", &name].map(|base| self.address(base, &open.index.value));
        let element = self.source.value("x", format_args!("load {} [{from}]", self.ty));
        self.source.line(format_args!("store [{to}], {element}"));
        self.source.close(open, &[]);
        self.arrays.push((name, length));
    }

    fn address(&mut self, base: &str, index: &str) -> Operand {
        let offset = self.source.value("offset", format!("shl {} {index}, 2", self.source.index));
        self.source.value("at", format_args!("add {base}, {offset}"))
    }

    /// A counter, the sum of two, or a literal outside all loops.
    fn index(&mut self) -> Operand {
        match &self.counters[..] {
            [] => self.source.choices.between(0..=3).to_string(),
            [.., outer, inner] if self.source.choices.percent(40) => {
                self.source.value("index", format_args!("add {outer}, {inner}"))
            }
            [.., inner] => inner.clone(),
        }
    }

    fn place(&mut self, outside: &str) -> Operand {
        let index = self.index();
        if !self.source.choices.percent(sizes::PRIVATE_ACCESS) {
            return self.address(outside, &index);
        }
        let at = self.source.choices.between(0..=self.arrays.len() - 1);
        let ((array, length), ty) = (self.arrays[at].clone(), self.source.index);
        let index = self.source.value("index", format_args!("and {ty} {index}, {}", length - 1));
        self.address(&array, &index)
    }

    fn statements(&mut self, running: Operand) -> Operand {
        let count = self.source.choices.between(sizes::STATEMENTS);
        (0..count).fold(running, |running, _| self.statement(running))
    }

    fn statement(&mut self, running: Operand) -> Operand {
        match self.source.choices.between(0..=9) {
            0..=3 => self.accumulate(&running),
            4..=6 => {
                let place = self.place("%out");
                self.source.line(format_args!("store [{place}], {running}"));
                running
            }
            7 => self.branch(&running),
            _ if self.counters.len() < sizes::NEST_DEPTH => self.repeat(running),
            _ => self.accumulate(&running),
        }
    }

    fn accumulate(&mut self, running: &str) -> Operand {
        let place = self.place("%in");
        let element = self.source.value("x", format_args!("load {} [{place}]", self.ty));
        let words = if self.ty == "f32" { ["fadd", "fadd", "fmul"] } else { ["add", "xor", "sub"] };
        let word = self.source.choices.pick(&words);
        self.source.value("running", format_args!("{word} {running}, {element}"))
    }

    /// A short conditional statement, which depends on a counter or on data.
    fn branch(&mut self, running: &str) -> Operand {
        let test = match (self.counters.last(), self.ty) {
            (Some(counter), _) if self.source.choices.percent(50) => format!("ult {counter}, 2"),
            (_, "f32") => format!("flt {running}, %seed"),
            _ => format!("slt {running}, %seed"),
        };
        let (test, label) = (self.source.value("test", test), self.source.name("if"));
        self.source.line(format_args!("br {test}, {label}, {label}.end"));
        let skipped = self.source.label(label.clone());
        let changed = self.accumulate(running);
        if self.source.choices.percent(50) {
            let place = self.place("%out");
            self.source.line(format_args!("store [{place}], {changed}"));
        }
        self.source.line(format_args!("jump {label}.end"));
        self.source.label(format!("{label}.end"));
        let inputs = format!("[{skipped}: {running}, {label}: {changed}]");
        self.source.value("running", format_args!("phi {} {inputs}", self.ty))
    }

    fn repeat(&mut self, running: Operand) -> Operand {
        let (bound, hint) = match self.source.choices.between(0..=11) {
            0..=5 => (self.source.choices.between(sizes::FEW_TRIPS).to_string(), ""),
            6 => (self.source.choices.between(sizes::FEW_TRIPS).to_string(), "unroll on"),
            7 => (self.source.choices.pick(&["3", "7", "33"]).into(), "unroll 2"),
            8 if self.source.choices.percent(50) => ("40".into(), ""),
            8 => ("4".into(), "unroll off"),
            9 => ("%n".into(), ""),
            _ => ("%n".into(), self.source.choices.pick(&["unroll 2", "unroll 3", "unroll 4"])),
        };
        let open = self.source.open(&bound, hint, &[(self.ty, running)]);
        self.counters.push(open.index.value.clone());
        let first = self.accumulate(&open.phis[0].value);
        let next = self.statements(first);
        self.counters.pop();
        self.source.close(open, &[next]).remove(0)
    }
}
