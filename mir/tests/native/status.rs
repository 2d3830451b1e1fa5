//! The exception flags: each is cleared, one instruction runs, and they are read.

use crate::Random;
use crate::batch::{ARENA, Batch, Case};
use crate::lanes::{file, lower};
use crate::machine::MACHINES;

/// For one machine and one width. `%a`, `%b` and `%c` are loaded from the arena, and then an
/// instruction makes `%r`.
struct Recipe {
    machine: &'static str,
    bits: u32,
    before: &'static str,
    after: &'static str,
    instructions: &'static str,
}

const RECIPES: &[Recipe] = &[
    Recipe {
        machine: "aarch64",
        bits: 32,
        before: "liveins: $x0; %p:gpr64common = COPY $x0; %a:fpr32 = LDRSui %p, 0; %b:fpr32 = LDRSui %p, 2; \
            %c:fpr32 = LDRSui %p, 4; %i:gpr32 = LDRWui %p, 0; MSR_FPSR $xzr, implicit-def $fpsr",
        after: "%s:gpr64 = MRS_FPSR implicit $fpsr; STRXui %s, %p, 4; STRSui %r, %p, 10; RET_ReallyLR",
        instructions: "%r:fpr32 = FADDSrr %a, %b, implicit $fpcr | %r:fpr32 = FSUBSrr %a, %b, implicit $fpcr \
            | %r:fpr32 = FMULSrr %a, %b, implicit $fpcr | %r:fpr32 = FDIVSrr %a, %b, implicit $fpcr \
            | %r:fpr32 = FSQRTSr %a, implicit $fpcr | %r:fpr32 = FMADDSrrr %a, %b, %c, implicit $fpcr \
            | %r:fpr32 = FNMSUBSrrr %a, %b, %c, implicit $fpcr | %r:fpr32 = SCVTFUWSri %i, implicit $fpcr \
            | %r:fpr32 = FMAXNMSrr %a, %b, implicit $fpcr | %r:fpr32 = FRINTXSr %a, implicit $fpcr \
            | %w:gpr32 = FCVTZSUWSr %a, implicit $fpcr; %r:fpr32 = COPY %w \
            | %w:gpr32 = FCVTMUUWSr %a, implicit $fpcr; %r:fpr32 = COPY %w",
    },
    Recipe {
        machine: "riscv64",
        bits: 64,
        before: "liveins: $x10; %p:gpr = COPY $x10; %a:fpr64 = FLD %p, 0; %b:fpr64 = FLD %p, 8; \
            %c:fpr64 = FLD %p, 16; %i:gpr = LD %p, 0; %old:gpr = CSRRWI 1, 0",
        after: "%s:gpr = ReadFFLAGS implicit $fflags; SD %s, %p, 32; FSD %r, %p, 40; PseudoRET",
        instructions: "%r:fpr64 = FADD_D %a, %b, 7, implicit $frm | %r:fpr64 = FMUL_D %a, %b, 7, implicit $frm \
            | %r:fpr64 = FDIV_D %a, %b, 7, implicit $frm | %r:fpr64 = FSQRT_D %a, 7, implicit $frm \
            | %r:fpr64 = FMSUB_D %a, %b, %c, 7, implicit $frm | %r:fpr64 = FCVT_D_LU %i, 7, implicit $frm \
            | %w:gpr = FCVT_L_D %a, 1; %r:fpr64 = FMV_D_X %w | %w:gpr = FLT_D %a, %b; %r:fpr64 = FMV_D_X %w \
            | %n:fpr32 = FCVT_S_D %a, 7, implicit $frm; %r:fpr64 = FCVT_D_S %n, 0",
    },
    Recipe {
        machine: "ppc64le",
        bits: 64,
        before: "liveins: $x3; %p:g8rc_and_g8rc_nox0 = COPY $x3; %a:f8rc = LFD 0, %p; %b:f8rc = LFD 8, %p; \
            %c:f8rc = LFD 16, %p; %z:f8rc = LFD 24, %p; MTFSF 255, %z, 0, 0, implicit-def $rm",
        after: "%s:f8rc = MFFS implicit $rm; STFD %s, 32, %p; STFD %r, 40, %p; BLR8 implicit $lr8, implicit $rm",
        instructions: "%r:f8rc = FADD %a, %b, implicit $rm | %r:f8rc = FMUL %a, %b, implicit $rm \
            | %r:f8rc = FDIV %a, %b, implicit $rm | %r:f8rc = FMADD %a, %b, %c, implicit $rm \
            | %r:f8rc = XSMULDP %a, %b, implicit $rm | %r:f8rc = XSSUBDP %a, %b, implicit $rm",
    },
    Recipe {
        machine: "thumb",
        bits: 32,
        before: "liveins: $r0; %p:gpr = COPY $r0; %a:spr = VLDRS %p, 0, 14, $noreg; %b:spr = VLDRS %p, 2, 14, $noreg; \
            %z:gprnopc = t2LDRi12 %p, 24, 14, $noreg; VMSR %z, 14, $noreg, implicit-def $fpscr",
        after: "%s:gprnopc = VMRS 14, $noreg, implicit $fpscr; t2STRi12 %s, %p, 32, 14, $noreg; \
            VSTRS %r, %p, 10, 14, $noreg; tBX_RET 14, $noreg",
        instructions: "%r:spr = VADDS %a, %b, 14, $noreg, implicit $fpscr_rm \
            | %r:spr = VMULS %a, %b, 14, $noreg, implicit $fpscr_rm \
            | %r:spr = VDIVS %a, %b, 14, $noreg, implicit $fpscr_rm",
    },
];

/// Three numbers that are often exact, or at the edge of a range.
fn case(bits: u32, random: &mut Random) -> Case {
    let mut number = || {
        let (huge, tiny): (f64, f64) = if bits == 32 { (3e38, 1e-38) } else { (1.7e308, 2e-308) };
        let scale = random.pick(&[
            1.0,
            1.0,
            1.0,
            1.0,
            1e9,
            1e-9,
            huge,
            tiny,
            tiny.sqrt(),
            0.0,
            f64::INFINITY,
        ]);
        let (any, whole) = (f64::from(random.real()), (random.next() % 33) as f64 / 4.0 - 4.0);
        let number: f64 = scale * random.pick(&[any, any / 3.0, whole, whole]);
        if bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() }
    };
    let words = [number(), number(), number(), 0, 0, 0, 0, 0, 0, 0];
    Case { arguments: vec![ARENA], memory: words.into_iter().flat_map(u64::to_le_bytes).collect() }
}

#[test]
#[ignore = "needs clang-22, llc-22, lld-22 and QEMU"]
fn exceptions_are_raised_as_they_are_under_qemu() {
    const CASES: usize = 2000;
    let (mut faults, mut random) = (Vec::new(), Random(1));
    for &Recipe { machine, bits, before, after, instructions } in RECIPES {
        let machine = MACHINES.iter().find(|it| it.name == machine).unwrap();
        let (mut batch, mut functions) = (Batch::new(machine), Vec::new());
        for instruction in instructions.split('|') {
            let body = format!("{before}; {instruction}; {after}").replace(';', "\n");
            let name = format!("probe{}", functions.len());
            let function =
                lower(machine, &name, &body, None).unwrap_or_else(|| panic!("{instruction}"));
            let cases = (0..CASES).map(|_| case(bits, &mut random)).collect();
            let declared = format!("void @{name}(ptr %0)");
            assert_eq!(batch.add_cases(instruction, &function, &declared, cases), CASES);
            functions.push((name, body));
        }
        let functions: Vec<_> =
            functions.iter().map(|(name, body)| (name.clone(), &**body)).collect();
        batch.add_file(&file(machine, &functions));
        faults.extend(batch.differences());
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
