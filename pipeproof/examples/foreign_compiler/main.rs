//! A tiny compiler for a signal processor, which validates its own software pipeliner.
//!
//! It has its own instructions (`code`) and its own expander (`expand`). Only `lower` and this
//! file know of pipeproof.

mod code;
mod expand;
mod lower;

use pipeproof::{Error, Options, Verdict, validate};

use code::Opcode::{AddImmediate, Dsp, Load, Store};
use code::{BasicBlock, Exit, Routine, insn, reg};
use expand::{Bug, Loop};
use lower::lower;

/// `do { x = *src++; y = mix(round(scale(x, gain)), x); *dst++ = y; peak = max(peak, y); } while (--n);`
fn scheduled_loop() -> Loop {
    let [src, dst, gain, peak] = ["src", "dst", "gain", "peak"].map(reg);
    let [x, scaled, rounded, y] = ["x", "scaled", "rounded", "y"].map(reg);
    let body = vec![
        (0, insn(x, Load, &[src])),
        (0, insn(src, AddImmediate(8), &[src])),
        (1, insn(scaled, Dsp("SCALE"), &[x, gain])),
        (2, insn(rounded, Dsp("ROUND"), &[scaled])),
        (2, insn(y, Dsp("MIX"), &[rounded, x])),
        (3, insn(None, Store, &[dst, y])),
        (3, insn(dst, AddImmediate(8), &[dst])),
        (3, insn(peak, Dsp("MAX"), &[peak, y])),
    ];
    Loop { body, counter: reg("n") }
}

fn routine(mut blocks: Vec<BasicBlock>) -> Routine {
    blocks.push(BasicBlock { label: "done", insns: Vec::new(), exit: Exit::Return(reg("peak")) });
    let (arrays, numbers) = (["src", "dst"].map(reg), ["n", "gain", "peak"].map(reg));
    Routine { name: "amplify", arrays: arrays.into(), numbers: numbers.into(), blocks }
}

/// Pipelines the loop, and gives the result with the verdict on it.
fn compile(bug: Option<Bug>) -> Result<(Routine, Verdict), Error> {
    let source = scheduled_loop();
    let (before, after) = (routine(source.plain()), routine(source.expand(bug)));
    let verdict = validate(&lower(&before)?, &lower(&after)?, &Options::default());
    Ok((after, verdict))
}

fn main() -> Result<(), Error> {
    for bug in [None, Some(Bug::CopiesInWrongOrder), Some(Bug::GuardTooLow)] {
        match compile(bug)? {
            (after, Verdict::Proved(proof)) => {
                println!("proved: {} in {} stages", after.name, proof.loops[0].stages);
                proof.assumptions.iter().for_each(|it| println!("  assumes that {it}"));
            }
            (after, Verdict::Refuted(refutation)) => {
                println!("refuted: {}", refutation.reason);
                if let Some(fault) = refutation.fault
                    && let Some(line) = fault.line
                {
                    println!("  line {line}: {}", after.listing()[line as usize - 1].trim());
                    println!("  {} {}", fault.operand.as_deref().unwrap_or("this"), fault.label);
                }
            }
            (_, undecided) => println!("{undecided:?}"),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least failing trip count, the sort of fault, and the line that is blamed.
    fn refute(bug: Bug) -> (u64, String, String) {
        let (after, verdict) = compile(Some(bug)).unwrap();
        let Verdict::Refuted(refutation) = verdict else { panic!("{verdict:?}") };
        let fault = refutation.fault.unwrap();
        let line = after.listing()[fault.line.unwrap() as usize - 1].trim().into();
        (refutation.witness.unwrap().trip_count, fault.kind, line)
    }

    #[test]
    fn the_expander_is_proved() {
        let (_, verdict) = compile(None).unwrap();
        let Verdict::Proved(proof) = verdict else { panic!("{verdict:?}") };
        assert_eq!((proof.loops[0].stages, proof.loops[0].unroll), (4, 1));
        assert_eq!(proof.loops[0].fallback.as_deref(), Some("loop"));
        assert_eq!(proof.opaque, ["MAX", "MIX", "ROUND", "SCALE"]);
    }

    #[test]
    fn copies_in_the_wrong_order_are_refuted() {
        let (trip_count, kind, line) = refute(Bug::CopiesInWrongOrder);
        assert_eq!((trip_count, &*kind), (4, "early-value"));
        assert!(line.contains("x''"), "{line}");
    }

    #[test]
    fn a_guard_that_is_too_low_is_refuted() {
        assert_eq!(refute(Bug::GuardTooLow).0, 3);
    }
}
