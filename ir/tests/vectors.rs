//! What the vector operations compute, against results worked out by hand.

use pipeproof_ir::text::parse;
use pipeproof_ir::{IllFormed, Op, verify};

fn evaluate(operation: &str) -> Result<u128, IllFormed> {
    let function = parse(&format!("func @f() {{\n%r = {operation}\nret %r\n}}")).unwrap().remove(0);
    verify(&function)?;
    let inst = &function.blocks[function.entry()].insts[0];
    let Op::Prim(prim) = inst.op else { panic!("{operation} is not a primitive") };
    let args = [0, 1, 2].map(|at| inst.args.get(at).map_or(0, |&a| function.constant(a).unwrap()));
    Ok(prim.evaluate(args, function.bits(inst.args[0]), function.bits(inst.results[0])))
}

#[test]
fn each_family_computes_its_lanes() {
    for (operation, expected) in [
        ("vadd.i8 <2 x i8> 0x01ff, 0x0202", 0x0301),
        ("vmul.i16 <2 x i16> 0x00038000, 0x00050002", 0x000f_0000),
        ("vashr.i8 <2 x i8> 0x4080, 0x0102", 0x20e0),
        ("vsplat.i16 <4 x i16> i16 0xbeef", 0xbeef_beef_beef_beef),
        ("vext.s8 <2 x i32> <2 x i8> 0x7f80", 0x7f_ffff_ff80),
        ("vext.u8 <2 x i16> <2 x i8> 0x7f80", 0x007f_0080),
        ("vsum.s8 i32 <4 x i8> 0x030201ff, 100", 105),
        ("vsum.u8 i32 <4 x i8> 0x030201ff, 100", 361),
        ("vmulsum.s16 i64 <2 x i16> 0x8000ffff, <2 x i16> 0x80000003, 10", (1 << 30) + 7),
        ("vmulsum.u8 i32 <2 x i8> 0x02ff, <2 x i8> 0x03ff, 0", 65031),
        ("vdot.s8 <2 x i32> 0x01010101000000ff, 0x0403020109090902, 0x100000001", 0xb_ffff_ffff),
        ("vdot.u8 <2 x i32> 0x01010101000000ff, 0x0403020109090902, 0x100000001", 0xb_0000_01ff),
    ] {
        assert_eq!(evaluate(operation), Ok(expected), "{operation}");
    }
}

#[test]
fn widths_that_do_not_divide_into_lanes_are_ill_formed() {
    for operation in [
        "vadd.i32 i48 0, 0",
        "vsplat.i16 <4 x i16> i8 0",
        "vext.s16 <2 x i8> <2 x i16> 0",
        "vext.s8 i48 <2 x i8> 0",
        "vsum.s32 i16 <4 x i32> 0, 0",
        "vmulsum.s8 i32 <4 x i8> 0, <8 x i8> 0, 0",
        "vdot.s8 <2 x i8> 0, 0, 0",
    ] {
        assert!(evaluate(operation).is_err(), "{operation}");
    }
}
