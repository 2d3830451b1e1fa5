//! What depends on the length of an SVE vector, for any length: counts of elements, and the ranges
//! of loads and stores.

use crate::target::Meaning::{Custom, Loads, Stores, Unknown, Value};
use crate::target::{Scalable, Table};
use crate::{Expr, Step};

pub(super) static VECTORS: Scalable = Scalable {
    granule: 128,
    lengths: 128..=2048,
    least_by_feature: |_| None,
    // A vector is its low 128 bits, and 128 more that stand for all the rest.
    stand_in: 256,
    vectors: &[("zpr2*", 2), ("zpr3*", 3), ("zpr4 zpr4{mul,strided}*", 4), ("zpr*", 1)],
    predicates: &[("ppr2*", 2), ("ppr* pnr*", 1)],
    leaves_unspecified: "*_UNDEF",
    length_changes: "MSRpstatesvcr* MSRpstatePseudo",
    length_words: &["smstart", "smstop", "svcr", "s3_3_c4_c2_2"],
};

/// The contiguous loads and stores, with the parts that [`Contiguous`] reads.
pub(super) const LOADS: &str = "LD{NT,}#{S,}{B,H,W,D}{,_H,_S,_D}{,_IMM,_ZRI,_ZRR}";
pub(super) const STORES: &str = "ST{NT,}#{}{B,H,W,D}{,_H,_S,_D}{,_IMM,_ZRI,_ZRR}";
/// The loads of one element into every lane.
pub(super) const BROADCASTS: &str = "LD1R{S,}{B,H,W,D}{,_H,_S,_D}_IMM";

pub(super) const OPCODES: Table = &[
    ("{CNT,INC,DEC}{B,H,W,D}_XPiI", Value(count_elements)),
    ("RDVLI_XI", Value(|x| per_vector(x, 1) * x.int(0))),
    ("ADDVL_XXI", Value(|x| x.arg(0) + per_vector(x, 1) * x.int(1))),
    ("ADDPL_XXI", Value(|x| x.arg(0) + per_vector(x, 8) * x.int(1))),
    // These use a matrix, or a group of registers as streaming mode has them.
    ("*_M* *ZA* *ZT* *_{2,4}Z*", Unknown),
    // These talk to a device, and only look like SVE.
    ("LD64B ST64B*", Unknown),
    ("LDR_{Z,P}XI", Custom(|x| x.load_somewhere(Some(whole_register(x, 0)), None))),
    ("STR_{Z,P}XI", Custom(|x| x.store_somewhere(Some(whole_register(x, 1)), 0))),
    (LOADS, Custom(|x| x.load_somewhere(Some(Contiguous::new(x, 1).range), None))),
    (STORES, Custom(|x| x.store_somewhere(Some(Contiguous::new(x, 2).range), 0))),
    (BROADCASTS, Custom(|x| x.load_somewhere(Some(one_element(x)), None))),
    ("{G,}LD{NT,}#{R,}{S,}{B,H,W,D,Q} {G,}LD{NT,}#{R,}{S,}{B,H,W,D,Q,O}_*", Loads),
    ("{S,}ST{NT,}#{B,H,W,D,Q} {S,}ST{NT,}#{B,H,W,D,Q}_*", Stores),
];

/// The pattern that selects every element of a vector.
const ALL_ELEMENTS: i64 = 31;

/// How many elements of `bytes` bytes a vector has. It is 1 to 16 times as long as NEON's.
fn per_vector<'e>(x: &Step<'e>, bytes: i64) -> Expr<'e> {
    match x.fixed_vector_bits() {
        Some(bits) => x.constant(64, i64::from(bits / 8) / bytes),
        None => (x.unknown("the vector length", &[], 4).zext(64) + 1) * (16 / bytes),
    }
}

/// The bytes of an element, by the last letter of `size`.
pub(super) fn element_bytes(size: &str) -> Option<i64> {
    match size.bytes().last()? {
        b'B' => Some(1),
        b'H' => Some(2),
        b'W' | b'S' => Some(4),
        _ => Some(8),
    }
}

/// How many of a vector's `elements` a pattern selects.
pub(super) fn selected(pattern: i64, elements: i64) -> i64 {
    let exactly = |count| if count <= elements { count } else { 0 };
    match pattern {
        0 => 1 << elements.ilog2(),
        1..=8 => exactly(pattern),
        9..=13 => exactly(16 << (pattern - 9)),
        29 => elements - elements % 4,
        30 => elements - elements % 3,
        ALL_ELEMENTS => elements,
        _ => 0,
    }
}

/// The elements that the pattern at `input` selects, times the factor that follows it.
pub(super) fn counted<'e>(x: &Step<'e>, size: &str, input: usize) -> Expr<'e> {
    let (all, pattern) = (per_vector(x, element_bytes(size).unwrap_or(1)), x.int(input));
    let count = match all.number() {
        Some(elements) => x.constant(64, selected(pattern, elements as i64)),
        None if pattern == ALL_ELEMENTS => all,
        None => x.unknown(&format!("CNT{size}"), &[x.constant(64, pattern)], 64),
    };
    count * x.int(input + 1)
}

fn count_elements<'e>(x: &Step<'e>) -> Expr<'e> {
    match x.parts() {
        ["INC", size] => x.arg(0) + counted(x, size, 1),
        ["DEC", size] => x.arg(0) - counted(x, size, 1),
        [_, size] => counted(x, size, 0),
    }
}

/// The range of a spill or a fill, whose offset from the input `base` counts such registers.
pub(super) fn whole_register<'e>(x: &Step<'e>, base: usize) -> [Expr<'e>; 2] {
    let length = per_vector(x, if x.parts() == ["P"] { 8 } else { 1 });
    [x.pointer(base) + length * x.int(base + 1), length]
}

/// The range of one of the [`BROADCASTS`].
pub(super) fn one_element<'e>(x: &Step<'e>) -> [Expr<'e>; 2] {
    let bytes = x.constant(64, element_bytes(x.parts::<2>()[1]).unwrap_or(1));
    [x.pointer(1) + bytes * x.int(2), bytes]
}

/// An access to the elements of one vector, or to those of several in turn.
pub(super) struct Contiguous<'e> {
    /// Its bytes, if every lane is active.
    pub(super) range: [Expr<'e>; 2],
    pub(super) vectors: i64,
    /// An element may be narrower in memory than in its lane.
    pub(super) element_bytes: i64,
    pub(super) lane_bytes: i64,
}

impl<'e> Contiguous<'e> {
    /// An immediate offset from the input `base` counts whole accesses, and a register elements.
    pub(super) fn new(x: &Step<'e>, base: usize) -> Self {
        let [_, vectors, _, in_memory, in_lane, form] = x.parts();
        let vectors = vectors.parse().ok().filter(|it| (1..=4).contains(it));
        x.require(vectors.is_some());
        let (vectors, bytes) = (vectors.unwrap_or(1), element_bytes(in_memory).unwrap_or(1));
        let lane_bytes = element_bytes(in_lane).unwrap_or(bytes);
        let length = per_vector(x, lane_bytes) * (bytes * vectors);
        let offset = match form {
            "_IMM" | "_ZRI" => length * x.int(base + 1),
            _ => x.pointer(base + 1) * bytes,
        };
        Self {
            range: [x.pointer(base) + offset, length],
            vectors,
            element_bytes: bytes,
            lane_bytes,
        }
    }
}
