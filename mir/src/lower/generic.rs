//! The opcodes that MIR has on every target, and the choice of a rule for each opcode.

use pipeproof_ir::{Op, Type};
use pipeproof_isa::{Meaning, Spec, piece_widths, slice, splice, total_bits};

use self::Generic::{Means, Pseudo};
use super::origins::Origin;
use super::{Context, Expr, Step, Wide, unspecified};
use crate::body::{Operand, Register, RegisterName};
use crate::pattern::{self, Parts};
use crate::tables::{Description, Extent, Part};
use crate::{Options, Target};

type Lower = fn(&Context, &mut Step);

#[derive(Clone, Copy)]
enum Generic {
    Pseudo(Lower),
    Means(Meaning),
}

const OPCODES: &[(&str, Generic)] = &[
    ("COPY COPY_TO_REGCLASS ARITH_FENCE", Pseudo(copy)),
    ("IMPLICIT_DEF INIT_UNDEF", Pseudo(undefined)),
    ("INSERT_SUBREG", Pseudo(insert)),
    ("SUBREG_TO_REG", Pseudo(zero_extend)),
    ("EXTRACT_SUBREG", Pseudo(extract)),
    ("REG_SEQUENCE", Pseudo(sequence)),
    ("INLINEASM INLINEASM_BR", Pseudo(assembly)),
    ("LOAD_STACK_GUARD", Pseudo(|at, x| x.set(0, at.lowering.stack_guard()))),
    // `calls` accounts for the first three.
    (
        "ADJCALLSTACK{DOWN,UP} EH_LABEL FAKE_USE PSEUDO_PROBE JUMP_TABLE_DEBUG_INFO",
        Means(Meaning::Nothing),
    ),
    // It orders accesses for the compiler, though it is no instruction.
    ("MEMBARRIER", Means(Meaning::Call)),
];

fn row(opcode: &str) -> Option<Generic> {
    pattern::look_up(OPCODES, opcode)
}

/// The row that an opcode has matched.
pub(super) struct Rule<'n> {
    pub(super) meaning: Meaning,
    /// How a [`Meaning::Pseudo`] is lowered.
    pub(super) pseudo: Option<Lower>,
    pub(super) parts: Parts<'n>,
    /// What comes before that meaning, if the function is lowered for runs.
    pub(super) in_runs: Option<(Meaning, Parts<'n>)>,
    /// It is none of the target's own, so what those share does not apply.
    pub(super) is_generic: bool,
    /// Its meaning rests on the user's word.
    pub(super) is_assumed: bool,
    /// What LLVM 22 says of the opcode, if it has it.
    pub(super) description: Option<&'static Description>,
}

impl<'n> Rule<'n> {
    pub(super) fn new(spec: &Spec, opcode: &'n str, options: &Options) -> Self {
        let description = spec.tables.opcode(opcode);
        let plain = |meaning| Self {
            meaning,
            pseudo: None,
            parts: Parts::new(),
            in_runs: options.is_for_runs.then(|| spec.meaning_in_runs(opcode)).flatten(),
            is_generic: true,
            is_assumed: false,
            description,
        };
        let pseudo = |lower: Lower| Self { pseudo: Some(lower), ..plain(Meaning::Pseudo) };
        match row(opcode) {
            Some(Pseudo(lower)) => return pseudo(lower),
            Some(Means(meaning)) => return plain(meaning),
            None if opcode == "PHI" => return plain(Meaning::Phi),
            None => {}
        }
        if let Some((meaning, parts)) = spec.meaning(opcode) {
            return Self { parts, is_generic: false, ..plain(meaning) };
        }
        let is_assumed = description.is_none_or(|it| !it.is_terminator && !it.is_call)
            && options.assume_pure.iter().any(|it| pattern::parts(it, opcode).is_some());
        if is_assumed {
            Self { is_assumed, ..pseudo(assume_pure) }
        } else {
            plain(Meaning::Unknown)
        }
    }
}

/// The register at `input`, moved to `bits` bits of the result.
fn moved<'e>(at: &Context, x: &Step<'e>, input: usize, bits: u32) -> Wide<'e> {
    let pieces = x.wide(input);
    if total_bits(&pieces) == bits {
        return pieces;
    }
    // llc may drop a move to a narrower register along with the move back.
    let is_narrowing = |origin: &Origin| matches!(origin, Origin::Resizing | Origin::Unknown);
    let widened = x.peek(input).and_then(Operand::register).filter(|_| total_bits(&pieces) < bits);
    x.require(!widened.is_some_and(|it| at.lowering.origins(it).iter().any(is_narrowing)));
    let whole = x.single(&pieces);
    let resized = (at.lowering.spec.resize)(x, whole, bits);
    // The way back from a predicate may also lead through a physical register.
    let is_predicate = at.lowering.spec.target == Target::Hexagon && bits < whole.bits();
    [if is_predicate { resized.depending_on(whole) } else { resized }].into_iter().collect()
}

fn undefined(at: &Context, x: &mut Step) {
    let lowering = at.lowering;
    if !lowering.is_for_runs && x.result_register(0).is_some_and(|it| lowering.is_scalable(it)) {
        return x.set_wide(0, &unspecified::lanes(x, x.bits(0)));
    }
    x.set_wide(0, &lowering.undefined(x.bits(0)));
}

fn copy(at: &Context, x: &mut Step) {
    x.set_wide(0, &moved(at, x, 0, x.bits(0)));
}

/// The place that `input` names in the register `whole`.
fn subregister(at: &Context, x: &Step, whole: Option<&Register>, input: usize) -> (u32, u32) {
    let found = match (x.operand(input), whole.filter(|it| it.subregister.is_none())) {
        (Operand::Subregister(name), Some(whole)) => at.lowering.subregister(whole.name, name),
        _ => None,
    };
    found.unwrap_or_else(|| (0, x.fail().bits()))
}

/// What LLVM says of the part of the result that `input` names.
fn named_part(at: &Context, x: &Step, input: usize) -> Option<Part> {
    match (x.result_register(0)?.name, x.peek(input)?) {
        (RegisterName::Virtual(it), Operand::Subregister(name)) => {
            at.lowering.classes[it].facts?.subregister(name)
        }
        _ => None,
    }
}

/// `whole` with the register at `input` in the place that the next input names.
fn inserted<'e>(at: &Context, x: &Step<'e>, whole: &[Expr<'e>], input: usize) -> Wide<'e> {
    let (low, bits) = subregister(at, x, x.result_register(0), input + 1);
    splice(whole, low, &moved(at, x, input, bits))
}

/// A move to less than a lane may keep the rest of the lane, or may clear it.
fn insert(at: &Context, x: &mut Step) {
    let lowering = at.lowering;
    let is_undefined = |it: &Register| {
        let is_blank =
            |it: &Origin| matches!(it, Origin::Opcode("IMPLICIT_DEF", _) | Origin::Undefined);
        lowering.origins(it).iter().all(is_blank)
    };
    let mut whole = x.wide(0);
    if named_part(at, x, 2).is_some_and(|it| matches!(it.extent, Extent::Bits(_)))
        && !x.peek(0).and_then(Operand::register).is_some_and(is_undefined)
    {
        whole.iter_mut().for_each(|piece| *piece = piece.barrier("the rest of a lane"));
    }
    x.set_wide(0, &inserted(at, x, &whole, 1));
}

fn zero_extend(at: &Context, x: &mut Step) {
    // Older releases begin with a number that nothing reads.
    if x.inputs() == 3 {
        x.take(0);
    }
    let (low, bits) = subregister(at, x, x.result_register(0), 1);
    let part = moved(at, x, 0, bits);
    // No write reaches the other registers of a tuple.
    let is_cleared = named_part(at, x, 1).is_some_and(Part::is_of_one_register)
        && x.peek(0).and_then(Operand::register).is_some_and(|it| at.lowering.is_cleared_above(it));
    if is_cleared && low == 0 && x.bits(0) <= Type::MAX_BITS {
        return x.set(0, x.single(&part).zext(x.bits(0)));
    }
    let writers = x.peek(0).and_then(Operand::register).map(|it| at.lowering.writers(it));
    let zeros = piece_widths(x.bits(0)).map(|bits| x.constant(bits, 0));
    let rest: Wide = match writers.flatten() {
        _ if is_cleared => zeros.collect(),
        Some(writers) => zeros.map(|it| it.depending_on(part[0]).barrier(&writers)).collect(),
        None => zeros.map(|it| it.depending_on(part[0])).collect(),
    };
    x.set_wide(0, &splice(&rest, low, &part));
}

fn extract(at: &Context, x: &mut Step) {
    let (low, bits) = subregister(at, x, x.peek(0).and_then(Operand::register), 1);
    x.set_wide(0, &slice(&x.wide(0), low, bits));
}

fn sequence(at: &Context, x: &mut Step) {
    let inputs = (0..x.inputs()).step_by(2);
    // llc writes the pieces in an order of its own, and a move may clear more than it writes.
    let mut places =
        Vec::from_iter(inputs.clone().map(|it| subregister(at, x, x.result_register(0), it + 1)));
    places.sort_unstable();
    if places.windows(2).any(|pair| pair[0].0 + pair[0].1 > pair[1].0) {
        at.lowering.doubt(at.inst.line, format_args!("the pieces of a REG_SEQUENCE overlap"));
    }
    let undefined = at.lowering.undefined(x.bits(0));
    x.set_wide(0, &inputs.fold(undefined, |whole, input| inserted(at, x, &whole, input)));
}

fn assembly(_: &Context, x: &mut Step) {
    const HAS_SIDE_EFFECTS: i64 = 1;
    // After LLVM 22, the bits are spelt out.
    let has_side_effects = match x.operand(1) {
        Operand::Text(words) => words.split_ascii_whitespace().any(|it| it == "sideeffect"),
        _ => x.int(1) & HAS_SIDE_EFFECTS != 0,
    };
    x.ordered(if has_side_effects { Op::Call } else { Op::Effect });
}

/// Lowers it as opaque on the user's word, which cannot make a call or an access to memory pure.
fn assume_pure(at: &Context, x: &mut Step) {
    x.require(!at.inst.has_mask() && at.inst.memory_operands().next().is_none());
    x.require(!x.unwritten().is_empty());
    x.opaque();
}
