//! Puts mutants of one function into one module, so that llc starts once for many.

use super::base::{Base, NAME};
use crate::check::Counterexample;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::llc::Input;
use crate::native::{Candidate, Code, Judgement, Reproducer, Symbols};
use crate::toolchain::GENEROUS_LIMIT;

/// One bad mutant costs its whole module a second try, so modules are not large.
const SHARING: usize = 24;

const OPENING: &str = "\n---\n";
const FLAGS: &str = "-x=mir -start-after=pipeliner";

impl Reproducer<'_> {
    pub(super) fn reads_back(&self, mir: &str) -> Result<bool> {
        let step = self.llc("-x=mir -run-pass=none -filetype=null");
        Ok(step.tool.run(&step.arguments, &with_toc(mir), GENEROUS_LIMIT)?.succeeded())
    }

    /// Whether the two texts differ under QEMU on the witness.
    pub(super) fn shows_witness(
        &self,
        kernel: &Kernel,
        found: &Counterexample,
        texts: [&str; 2],
    ) -> Result<bool> {
        self.run_mir(
            kernel,
            found,
            [renamed(texts[0], "before"), renamed(texts[1], "after")],
            FLAGS,
        )
    }

    /// Judges each of `afters` against the base's BEFORE.
    pub(super) fn judge_mutants(&self, base: &Base, afters: &[&str]) -> Result<Vec<Judgement>> {
        let ir = base.pair.after.split_once(OPENING).map_or("", |(ir, _)| ir);
        let document = |nth: usize| {
            let document = afters[nth].strip_prefix(ir)?.strip_prefix(OPENING)?;
            let (fields, _) = document.split_once("\n...\n").filter(|(_, rest)| rest.is_empty())?;
            (!fields.contains(OPENING)).then_some(document)
        };
        let (sharing, alone): (Vec<_>, Vec<_>) =
            (0..afters.len()).partition(|&it| document(it).is_some());
        let groups = sharing.chunks(SHARING).chain(alone.chunks(1)).map(<[_]>::to_vec).collect();
        // A mutant that brings the register in by itself gets no help.
        let prepare =
            |text: &str| if base.pair.before.contains(TOC) { with_toc(text) } else { text.into() };
        let module = |symbols: &Symbols| {
            if let [(only, symbol)] = symbols {
                return Input::mir(renamed(&prepare(afters[*only]), symbol));
            }
            let mut text = with_copies(ir, symbols) + "\n";
            for (nth, symbol) in symbols {
                text += "---\n";
                text += &renamed(&prepare(document(*nth).unwrap_or_default()), symbol);
            }
            Input::mir(text)
        };
        let original =
            |symbols: &Symbols| Input::mir(renamed(&prepare(&base.pair.before), &symbols[0].1));
        let before = Code { groups: vec![vec![0]], module: &original, flags: FLAGS };
        let candidate = |_| Candidate { original: 0, interface: &base.interface };
        let candidates: Vec<_> = afters.iter().map(candidate).collect();
        self.judge([&before, &Code { groups, module: &module, flags: FLAGS }], &candidates)
    }
}

/// The function gets another name, but the globals that are named after it do not.
fn renamed(text: &str, symbol: &str) -> String {
    text.replace(&format!("@{NAME}("), &format!("@{symbol}("))
        .replace(&format!(" {NAME}\n"), &format!(" {symbol}\n"))
}

/// The module of IR, with a copy of its function for each symbol.
fn with_copies(ir: &str, symbols: &Symbols) -> String {
    let start = ir.find("\n  define ").unwrap_or(ir.len());
    let end = ir[start..].find("\n  }").map_or(ir.len(), |at| start + at + "\n  }".len());
    let copies: String =
        symbols.iter().map(|(_, symbol)| renamed(&ir[start..end], symbol)).collect();
    [&ir[..start], &copies, &ir[end..]].concat()
}

/// A use of PowerPC's TOC pointer, in the operands of an instruction.
const TOC: &str = " $x2";

/// MIR forgets that PowerPC's `$x2` is reserved, so llc rejects its own output. `undef` satisfies
/// the verifier, and any inline assembly keeps the register allocator away from it.
fn with_toc(mir: &str) -> String {
    if !mir.contains(TOC) || !mir.contains("g8rc") {
        return mir.into();
    }
    let (mut text, mut is_at_entry) = (String::new(), false);
    for line in mir.split_inclusive('\n') {
        let is_heading = line.trim().is_empty()
            || ["successors:", "liveins:"].iter().any(|it| line.trim_start().starts_with(it));
        if is_at_entry && !is_heading {
            text += "    INLINEASM &\"\", 0\n";
        }
        is_at_entry = line.starts_with("  bb.0") || is_at_entry && is_heading;
        let mut previous = "";
        for word in line.split_inclusive(' ') {
            let is_use = word.trim_end_matches([' ', ',', '\n']) == TOC.trim_start();
            if is_use && !is_heading && !matches!(previous, " " | "undef " | "implicit-def ") {
                text += "undef ";
            }
            text += word;
            previous = word;
        }
    }
    text
}
