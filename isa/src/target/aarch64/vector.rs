//! NEON, and the arithmetic of SVE. What moves bits has a meaning, and arithmetic is opaque.

use super::width;
use crate::target::Meaning::{Custom, One, Pure, Three, Two, Unknown, Value};
use crate::target::Table;
use crate::target::arm_flags::float_immediate;
use crate::{Expr, Step};

pub(super) const OPCODES: Table = &[
    ("DUPv#i#gpr", Value(|x| x.arg(0).low(number(x, 1)).splat(x.bits(0)))),
    ("DUPv#i#lane", Value(|x| x.arg(0).lane(number(x, 1), x.index(1)).splat(x.bits(0)))),
    ("DUPi# UMOVvi#{,_idx0}", Value(|x| x.arg(0).lane(number(x, 0), x.index(1)).zext(x.bits(0)))),
    ("SMOVvi#to#{,_idx0}", Value(|x| x.arg(0).lane(number(x, 0), x.index(1)).sext(x.bits(0)))),
    ("INSvi#gpr", Value(|x| with_lane(x, x.arg(2).low(number(x, 0))))),
    ("INSvi#lane", Value(|x| with_lane(x, x.arg(2).lane(number(x, 0), x.index(3))))),
    ("MOVID MOVIv2d_ns", Value(byte_mask)),
    ("MOVIv{8,16}b_ns", Value(|x| x.sized(0, 8).splat(x.bits(0)))),
    ("MOVIv#i#", Value(|x| shifted_byte(x, 0))),
    ("MVNIv#i#", Value(|x| !shifted_byte(x, 0))),
    ("ORRv#i{16,32}", Value(|x| x.arg(0) | shifted_byte(x, 1))),
    ("BICv#i{16,32}", Value(|x| x.arg(0) & !shifted_byte(x, 1))),
    ("FMOVv#f#_ns", Value(|x| float_immediate(x, 0, number(x, 1)).splat(x.bits(0)))),
    ("ANDv#i8", Two(|a, b| a & b)),
    ("ORRv#i8", Two(|a, b| a | b)),
    ("EORv#i8", Two(|a, b| a ^ b)),
    ("BICv#i8", Two(|a, b| a & !b)),
    ("ORNv#i8", Two(|a, b| a | !b)),
    ("NOTv#i8", One(|a| !a)),
    ("BS{P,L}v#i8", Three(|mask, a, b| (a & mask) | (b & !mask))),
    ("EXTv#i8", Value(extract)),
    ("{ZIP,UZP,TRN}{1,2}v#i#", Value(permute)),
    ("{FMUL,FMULX,FMLA,FMLS,MUL,MLA,MLS,SQDMULH,SQRDMULH}v#i#_indexed", Custom(by_element)),
    ("{SMULL,SMLAL,SMLSL,UMULL,UMLAL,UMLSL}v#i#_indexed", Custom(by_element)),
    // Whatever else has these in its name touches memory or the first-fault register.
    ("LD* ST* GLD* SST* PRF* *FFR*", Unknown),
    ("*v#{i,f,b,d,s,h}* *v#bf16* TB{L,X}v#i8* BFM{LAL,MLA}* {S,U,US}MMLA", Pure),
    (
        "{SHL,SLI,SRI}d {S,U}{R,}S{HR,RA}d {S,U}Q{R,}SH{L,LU,RN,RUN}{b,h,s,d} SQDM{LAL,LSL,ULL}i#",
        Pure,
    ),
    ("AES{D,E,IMC,MC}rr{,Tied} SHA{1,256,512}* SM{3,4}* EOR3 BCAX RAX1 XAR FMOV{DX,XD}Highr", Pure),
    (
        "*_Z{Z,P,I,R}* *_PP{z,P}* *_VPZ* PTRUE{,S}_{B,H,S,D} PFALSE WHILE??_P{WW,XX}_? PTEST_PP* INDEX_??_?",
        Pure,
    ),
    ("*_PP *_PP_? *_RPZ_? {CNT,INC,DEC}P_XP*", Pure),
];

/// The number that is the opcode's part at `position`.
fn number(x: &Step, position: usize) -> u32 {
    let number = x.parts::<4>()[position].parse().ok().filter(|it| (1..=64).contains(it));
    number.unwrap_or_else(|| x.fail().bits())
}

fn with_lane<'e>(x: &Step<'e>, lane: Expr<'e>) -> Expr<'e> {
    x.arg(0).insert(x.index(1) * lane.bits(), lane)
}

/// Each bit of the immediate, made a byte.
fn byte_mask<'e>(x: &Step<'e>) -> Expr<'e> {
    let bits = x.int(0);
    let mask = (0..8).fold(0, |mask, byte| mask | ((bits >> byte & 1) * 0xff) << (8 * byte));
    x.constant(width("D"), mask).splat(x.bits(0))
}

fn shifted_byte<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    (x.sized(input, number(x, 1)) << x.int(input + 1)).splat(x.bits(0))
}

fn extract<'e>(x: &Step<'e>) -> Expr<'e> {
    let ([low, high], skipped) = (x.args(), 8 * x.index(2));
    match skipped {
        0 => low,
        _ => high.low(skipped).above(low.extract(skipped, low.bits().saturating_sub(skipped))),
    }
}

fn permute<'e>(x: &Step<'e>) -> Expr<'e> {
    let ([kind, half], sources) = (x.parts(), x.args::<2>());
    let (lanes, bits, second) = (number(x, 2), number(x, 3), u32::from(half == "2"));
    let lane = |at: u32| {
        let (source, index) = match kind {
            "ZIP" => (at % 2, second * lanes / 2 + at / 2),
            "TRN" => (at % 2, at / 2 * 2 + second),
            _ => ((2 * at + second) / lanes % 2, (2 * at + second) % lanes),
        };
        sources[source as usize].lane(bits, index)
    };
    (1..lanes).fold(lane(0), |low, at| lane(at).above(low))
}

/// The other lanes of the last register are often undefined, and must not count as operands.
fn by_element(x: &mut Step) {
    let last = x.inputs().saturating_sub(2);
    let element = x.arg(last).lane(number(x, 2), x.index(last + 1));
    x.opaque_of((0..last).map(|input| x.arg(input)).chain([element]).collect());
}
