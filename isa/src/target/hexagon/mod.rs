//! Hexagon. A predicate register has eight bits, of which a comparison sets all and a test reads
//! the lowest.

mod float;
mod integer;
mod masks;
mod memory;

use super::Meaning::{Call, Custom, Jump, Nothing, One, Pure, Return, TailCall, Unknown, Value};
use super::{Bank, Convention, FloatStatus, RegisterLocation, Relocation, Spec, Table, Target};
use crate::tables::Tables;
use crate::{Expr, Operand, Step, SymbolName, pattern};

static R: Bank = Bank::new("r", 32, 32);
static P: Bank = Bank::new("p", 4, 8);
static M: Bank = Bank::new("m", 2, 32);
static LOOP_COUNT: Bank = Bank::new("lc", 2, 32);
static LOOP_START: Bank = Bank::new("sa", 2, 32);

static TABLES: Tables = Tables::new(include_str!("../../../tables/hexagon.txt"));

pub(super) static SPEC: Spec = Spec {
    target: Target::Hexagon,
    architectures: "hexagon",
    tables: &TABLES,
    pointer_bits: 32,
    is_big_endian: false,
    classes: &[("predregs", 8), ("hvxqr", 128), ("hvxvr", 1024), ("hvxwr", 2048), ("hvxvqr", 4096)],
    scalable: None,
    scale: |bits, attributes| {
        if bits >= 1024 && attributes.contains("+hvx-length64b") { bits / 2 } else { bits }
    },
    narrow_part: |_, low, bits| (low, bits),
    clears_upper_bits: false,
    boxing_classes: "",
    // An offset is in bytes until the instruction is written out.
    immediate_scale: |opcode, attributes| match pattern::matches("V6_v{L,S}32*", opcode) {
        true => i64::from((SPEC.scale)(1024, attributes) / 8),
        false => 1,
    },
    any_immediate: "CONST{32,64}",
    baseline: "J2_jump{,t,f,tpt,fpt} J2_loop{0,1}{i,r} ENDLOOP{0,1} J2_call PS_jmpret PS_fi \
        CONST{32,64} A2_tfr{,p,si,pi,ih,il} A2_{add,sub,and,or,xor,abs,max,min,maxu,minu}{,p} \
        A2_{addi,subri,andir,orir,notp,negp,sxtw,combinew,combineii} A2_{s,z}xt{b,h} \
        C2_{and,or,xor,not,tfrpr,tfrrp} C2_mux{,ir,ri,ii} C2_cmp{eq,gt,gtu}{,i,p} C4_cmp* \
        M2_{mpyi,mpysip,mpysin,maci} S2_{asl,asr,lsr}_{i,r}_{r,p} \
        L2_loadr*_{io,pi} S2_storer{b,h,i,d}_{io,pi} L4_loadr*_rr S4_storer{b,h,i,d}_rr \
        S4_storeir?_io PS_loadr*abs PS_storer{b,h,i,d}abs",
    extensions: &[],
    frame_bases: &[("PS_fi L2_loadr*_io", 1), ("S2_storer*_io", 0)],
    moves: &["intregs predregs"],
    alignment: |opcode, bytes, _| if pattern::matches("V6_* PS_v*", opcode) { 1 } else { bytes },
    spilt_as_words: "",
    spilt_as_singles: "",
    resize: |x, value, bits| match (value.bits(), bits) {
        (8, 32) | (32, 8) => value.resize(bits),
        _ => x.fail(),
    },
    register,
    zero: "",
    linkage: "r29 r30 r31 pc",
    stack_pointer: "r29",
    preserved: "r1{6,7,8,9} r2{0,1,2,3,4,5,6,7}",
    status: "usr usr_ovf",
    status_opcodes: "",
    unannounced: "",
    saturating: "",
    float_status: FloatStatus { flags: [1, 2, 3, 4, 5], modes: 0x3ec0_0000, unfollowed: 0 },
    convention: &Convention {
        integers: &["r0", "r1", "r2", "r3", "r4", "r5"],
        pairs: &["d0", "d1", "d2"],
        singles: &[],
        doubles: &[],
        structure_result: None,
        extends_to: 32,
        stack_offset: 8,
        floats_take_words: false,
        widens_singles: false,
        may_be_soft: false,
    },
    relocations: &[
        ("hexagon-{pcrel,gprel,ext}", Relocation::Whole),
        ("hexagon-got", Relocation::OffsetOfSlot),
    ],
    low_part: (false, 16),
    stem: |opcode| opcode,
    opcodes: &[CONTROL, integer::OPCODES, memory::OPCODES, float::OPCODES, DSP],
    in_runs: &[masks::OPCODES],
    around: |x, meaning| x.apply(meaning),
};

fn register(letters: &str, number: Option<u32>, suffix: &str) -> Option<RegisterLocation> {
    Some(match (letters, number?, suffix) {
        ("r", n, "") => R.at(n, 32),
        ("d", n, "") => R.at(2 * n, 64),
        ("p", n, "") => P.at(n, 8),
        ("m", n, "") => M.at(n, 32),
        ("lc", n, "") => LOOP_COUNT.at(n, 32),
        ("sa", n, "") => LOOP_START.at(n, 32),
        _ => return None,
    })
}

fn vector_bits(x: &Step) -> u32 {
    (SPEC.scale)(1024, x.attributes())
}

/// Whether the predicate at `input` is true, if `sense` is `t`, or else whether it is false.
fn tested<'e>(x: &Step<'e>, input: usize, sense: &str) -> Expr<'e> {
    let bit = x.sized(input, 8).bit(0);
    if sense == "t" { bit } else { !bit }
}

const CONTROL: Table = &[
    ("J2_jump", Jump),
    ("J2_jump{t,f}{,pt}", Custom(|x| x.branch(tested(x, 0, x.parts::<1>()[0]), 1))),
    ("J2_jumpr", Custom(|x| x.jump_to(x.arg(0)))),
    ("J2_loop{0,1}{i,r}", Custom(set_up_loop)),
    ("ENDLOOP{0,1}", Custom(end_loop)),
    ("PS_jmpret", Return),
    ("PS_tailcall_{i,r}", TailCall),
    ("A2_tfrcrr A4_tfrcpp Y2_{barrier,syncht,isync} J2_trap{0,1} J2_pause PS_crash", Call),
    ("A2_nop Y2_dcfetch{,bo}", Nothing),
    ("A2_tfrrcr", One(|a| a)),
    ("PS_fi", Value(|x| if x.is_symbol(0) { x.arg(0) + x.arg(1) } else { x.fail() })),
    ("PS_fia", Value(|x| x.arg(1) + x.arg(0) + x.arg(2))),
    ("C4_addipc", Value(pc_relative)),
];

/// Arithmetic on small vectors, complex numbers and fractions, and HVX.
const DSP: Table = &[
    ("*load* *store* *memop* *alloc* *dealloc* *tlb* *tfr* *gather* *scatter* A4_ext", Unknown),
    (
        "V6_v{L,S}32* V6_z* V6_dbl* V6_{ld,st}* V6_*hist* V6_*_tmp V6_v{n,}ccombine V6_v{n,}cmov",
        Unknown,
    ),
    // These use the Z buffer, or the bits that a register has beyond its width.
    ("V6_vrmpyz* V6_{get,set}_qfext*", Unknown),
    // A predicated instruction leaves its result alone, and that is no function of its operands.
    ("A{2,4}_p* C2_ccombine* C2_cmove*", Unknown),
    (
        "A#_* C#_* F#_* M#_* S#_* V6_* PS_{qtrue,qfalse,vselect,wselect,vmulw,vmulw_acc,vdd0,vsplat??}",
        Pure,
    ),
];

/// The count and the start of the loop whose number is the opcode's first part.
fn loop_registers(x: &Step) -> (&'static str, &'static str) {
    if x.parts() == ["0"] { ("lc0", "sa0") } else { ("lc1", "sa1") }
}

fn set_up_loop(x: &mut Step) {
    let (count, start) = loop_registers(x);
    x.write(start, &[x.block_address(0)]);
    x.write(count, &[x.sized(1, 32)]);
}

/// The processor goes back to where the set-up said, whatever the operand here says. Later passes
/// may or may not mend a set-up that disagrees, so such a loop is neither right nor wrong.
fn end_loop(x: &mut Step) {
    let (count, start) = loop_registers(x);
    x.expect_same(x.read(start)[0], x.block_address(0));
    let left = x.read(count)[0];
    let repeats = left.ugt(1);
    // The count stays as it is on the way out. Unless that is seen, it is a plain induction variable.
    let is_seen = x.is_read_after_exit(count);
    x.write(count, &[if is_seen { repeats.select(left - 1, left) } else { left - 1 }]);
    x.branch(repeats, 0);
}

fn pc_relative<'e>(x: &Step<'e>) -> Expr<'e> {
    match x.operand(0) {
        Operand::Symbol(symbol) if symbol.name == SymbolName::Global("_GLOBAL_OFFSET_TABLE_") => {
            x.offset_table()
        }
        Operand::Symbol(_) => x.arg(0),
        _ => x.fail(),
    }
}
