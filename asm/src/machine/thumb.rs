//! Thumb-2, as on the Cortex-M7 and with Helium.

use object::elf;
use pipeproof_isa::tables::SlotKind;
use pipeproof_isa::{Target, pattern};

use super::narrow::widen;
use super::{Decoded, Machine, Site, UNEXPECTED_OPERANDS, local, transfer};
use crate::action::{Action, Callee, Operand, Operation, Part};
use crate::disassembly::{Field, Instruction};
use crate::image::{Address, Referent};

const COMMON: Machine = Machine {
    name: "Helium",
    target: Target::Thumb2,
    architectures: "thumb arm {thumb,arm}v8{m,.1m}*",
    triple: "thumbv8.1m.main-none-eabi",
    features: "+mve.fp,+fp-armv8d16,+lob",
    macros: "__arm__ __ARMEL__ __thumb__ __thumb2__ __THUMBEL__ __ARM_EABI__ __ARM_ARCH_PROFILE=77 \
        __ARM_FEATURE_DSP __ARM_FP=14 __SIZEOF_POINTER__=4 __SIZEOF_LONG__=4 __ARM_ARCH=8 \
        __ARM_ARCH_8_1M_MAIN__ __ARM_FEATURE_MVE=3",
    comment: "@",
    spellings: &[
        ("r13", "sp"),
        ("r14", "lr"),
        ("ip", "r12"),
        ("fp", "r11"),
        ("sl", "r10"),
        ("sb", "r9"),
    ],
    modelled: "{r,s,d,q}# q#_* sp lr zr cpsr fpscr_nzcv ge vpr pc",
    general: "r# lr",
    no_operation: &[0x00, 0xbf],
    length: |bytes| if bytes.get(1).is_some_and(|&high| high >= 0xe8) { 4 } else { 2 },
    block_length,
    decode,
    pointer_relocation: elf::R_ARM_ABS32,
    // SLOTHY spills to the floating-point registers.
    baseline: "t2{LD,ST}M* tCB{Z,NZ} tMUL t2REV* VMOV{RS,SR,S} V{LD,ST}M{S,D}*",
    stack_alignment: 4,
    arguments: &[("r", 0..4), ("q", 0..4)],
    results: &[("r", 0..4), ("q", 0..4)],
    preserved: &[("r", 4..12), ("s", 16..32)],
    all: &[
        ("r", 0..13),
        ("lr", 0..0),
        ("q", 0..8),
        ("cpsr", 0..0),
        ("fpscr_nzcv", 0..0),
        ("ge", 0..0),
        ("vpr", 0..0),
    ],
};

pub(super) static HELIUM: Machine = COMMON;

pub(super) static CORTEX_M7: Machine = Machine {
    name: "Cortex-M7",
    architectures: "{thumb,arm}v7{m,em}",
    triple: "thumbv7em-none-eabi",
    features: "+fp-armv8d16",
    macros: "__arm__ __ARMEL__ __thumb__ __thumb2__ __THUMBEL__ __ARM_EABI__ __ARM_ARCH_PROFILE=77 \
        __ARM_FEATURE_DSP __ARM_FP=14 __SIZEOF_POINTER__=4 __SIZEOF_LONG__=4 __ARM_ARCH=7 __ARM_ARCH_7EM__",
    ..COMMON
};

/// The encoding of the condition that always holds.
const ALWAYS: i64 = 14;

/// The code of a vector instruction that works on the lanes in the mask.
const THEN: i64 = 1;

/// They touch nothing but their operands and memory.
const EFFECTS: &str = "t2{DMB,DSB,ISB} t2{LDREX,STREX,LDA,STL}*";

fn block_length(instruction: &Instruction) -> Option<usize> {
    let position = pattern::look_up(&[("t2IT", 1), ("MVE_VPST MVE_VPT*", 0)], &instruction.opcode)?;
    let &Field::Int(mask) = instruction.fields.get(position)? else { return None };
    4usize.checked_sub(mask.trailing_zeros() as usize)
}

/// The operands that say whether an instruction runs, and whether it sets the flags.
struct Conditions {
    condition: Option<i64>,
    sets_flags: bool,
}

impl Conditions {
    /// Takes them out of `operation`, wherever it has them.
    fn take(site: &Site, operation: &mut Operation) -> Self {
        let mut this = Self { condition: None, sets_flags: operation.opcode == "tMOVSr" };
        let mut kinds = site.description.operands.iter().map(|it| &it.kind);
        operation.operands.retain(|operand| {
            match kinds.next() {
                Some(SlotKind::Condition) => this.condition = operand.int(),
                Some(SlotKind::Flags) => this.sets_flags = operand.is_written(),
                Some(SlotKind::Predicate) => {}
                _ => return true,
            }
            false
        });
        this.condition = this.condition.or(this.sets_flags.then_some(ALWAYS));
        this
    }

    /// Puts them at the end, where `isa` looks for them.
    fn put(&self, mut operation: Operation) -> Operation {
        if let Some(code) = self.condition {
            let flags = if code == ALWAYS { Operand::Absent } else { Operand::read("cpsr") };
            operation.operands.extend([Operand::Int(code), flags]);
        }
        operation.operands.extend(self.sets_flags.then(|| Operand::write("cpsr")));
        operation
    }

    fn compute(&self, opcode: &str, operands: impl Into<Vec<Operand>>) -> Action {
        Action::Compute(self.put(Operation::new(opcode, operands)))
    }
}

const UNCONDITIONAL: Conditions = Conditions { condition: Some(ALWAYS), sets_flags: false };

fn branch_if(code: i64, to: Address) -> Action {
    let conditions = Conditions { condition: Some(code), sets_flags: false };
    Action::Branch(conditions.put(Operation::new("t2Bcc", [Operand::Label])), to)
}

fn decode(site: &Site, mut operation: Operation) -> Decoded {
    let conditions = Conditions::take(site, &mut operation);
    let mut operation = widen(operation);
    let is_load = pattern::matches("t2LDM* VLDM*", &operation.opcode);
    let list_start = if operation.opcode.ends_with("_UPD") { 2 } else { 1 };
    for operand in operation.operands.iter_mut().skip(list_start).filter(|_| is_load) {
        *operand = Operand::write(operand.register().ok_or(UNEXPECTED_OPERANDS)?);
    }
    // `isa` takes the width of these from the class of a virtual register.
    if pattern::matches("V{LDR,STR}H FCONSTH VMOV{RH,HR,H} VSEL??H", &operation.opcode) {
        return Err("moves of half-precision numbers are not modelled");
    }
    if is_unpredictable_list(site, &operation, list_start) {
        return Err("it is undefined or unpredictable");
    }
    check_block(site, &conditions, &mut operation)?;
    let code = conditions.condition.unwrap_or(ALWAYS);
    match (control(site, &operation)?, code) {
        (None, _) => compute(site, &conditions, operation),
        (Some(actions), ALWAYS) => Ok(actions),
        (Some(actions), _) => Ok(match actions[..] {
            [Action::Jump(to)] => vec![branch_if(code, to)],
            _ => {
                let skip = branch_if(code ^ 1, site.at.plus(site.instruction.size));
                [skip].into_iter().chain(actions).collect()
            }
        }),
    }
}

/// LLVM assembles some of these without a word, such as a 32-bit `stm` of one register.
fn is_unpredictable_list(site: &Site, operation: &Operation, start: usize) -> bool {
    if !pattern::matches("t2{LD,ST}M*", &operation.opcode) {
        return false;
    }
    let (head, list) = operation.operands.split_at(start);
    let has = |name| list.iter().any(|it| it.register() == name);
    let is_wide = site.instruction.size == 4;
    is_wide && list.len() < 2
        || has(Some("sp"))
        || head[0].is_written() && has(head[0].register())
        || has(Some("lr")) && has(Some("pc"))
}

/// Refuses what has no place in the block that it is in, and names the mask of one that has.
fn check_block(
    site: &Site,
    conditions: &Conditions,
    operation: &mut Operation,
) -> Result<(), &'static str> {
    let slots = &site.description.operands;
    let mask =
        slots.iter().rposition(|it| !it.is_def && matches!(it.kind, SlotKind::Register("vccr")));
    let mask = mask.filter(|_| operation.opcode.starts_with("MVE_"));
    let code = mask.and_then(|it| operation.operands[it - 1].int());
    let is_branch = site.instruction.opcode.ends_with("Bcc");
    let has_condition = slots.iter().any(|it| matches!(it.kind, SlotKind::Condition));
    let is_conditional = conditions.condition.is_some_and(|it| it != ALWAYS) && !is_branch;
    match site.instruction.block.as_deref() {
        Some("t2IT") if has_condition && !is_branch && conditions.condition <= Some(ALWAYS) => {}
        Some("t2IT") => return Err("it may not stand in an `it` block"),
        Some(_) if code == Some(THEN) => {}
        Some(_) => return Err("of a `vpt` block, only the `t` instructions are modelled"),
        None if is_conditional || code.is_some_and(|it| it != 0) => {
            return Err(UNEXPECTED_OPERANDS);
        }
        None => {}
    }
    // `vpsel` reads the mask whether or not it is in a block.
    if let Some(mask) = mask.filter(|_| code == Some(THEN) || operation.opcode == "MVE_VPSEL") {
        operation.operands[mask] = Operand::read("vpr");
    }
    Ok(())
}

/// The actions of an instruction that `isa` cannot make conditional, as if it were not.
fn control(site: &Site, operation: &Operation) -> Result<Option<Vec<Action>>, &'static str> {
    let (opcode, operands) = (operation.opcode.as_str(), &operation.operands[..]);
    let is = |patterns| pattern::matches(patterns, opcode);
    let register = |at: usize| {
        operands.get(at).and_then(Operand::register).map(String::from).ok_or(UNEXPECTED_OPERANDS)
    };
    let last = operands.last().and_then(Operand::int).unwrap_or(0);
    let target = |kinds: &[u32]| {
        let own = Referent::Local(site.at);
        Ok::<_, &str>(site.referent(kinds)?.unwrap_or(&own).plus(last + 4))
    };
    let branch = |opcode, counter: &[Operand]| {
        let operation = Operation::new(opcode, [counter, &[Operand::Label]].concat());
        Ok::<_, &str>(Action::Branch(operation, local(target(&[])?)?))
    };
    if is("t{2,}B{,cc} tBL t2LE") {
        let kinds = [elf::R_ARM_THM_PC22, elf::R_ARM_THM_JUMP24, elf::R_ARM_THM_JUMP19];
        return transfer(target(&kinds)?, is("tBL")).map(Some);
    }
    if let Some(literal) = literal(site, operation)? {
        return Ok(Some(vec![literal]));
    }
    let lr = || [Operand::write("lr"), Operand::read("lr")];
    let actions = match opcode {
        "tBX" => vec![Action::Leave(register(0)?)],
        "tBLXr" => vec![Action::Call { callee: Callee::In(register(0)?), is_tail: false }],
        "tCBZ" | "tCBNZ" => vec![branch(opcode, &operands[..1])?],
        "t2WLS" => {
            vec![branch("tCBZ", &operands[1..2])?, UNCONDITIONAL.compute("tMOVr", &operands[..2])]
        }
        // The last trip leaves the counter as it is.
        "t2LEUpdate" => {
            let undo = UNCONDITIONAL.compute("t2ADDri", [&lr()[..], &[Operand::Int(1)]].concat());
            vec![branch(opcode, &lr())?, undo]
        }
        "tUDF" | "t2UDF" | "tTRAP" => vec![Action::Trap(site.instruction.text.clone())],
        _ if is(EFFECTS) => vec![Action::Effect(operation.clone())],
        _ if operands.contains(&Operand::write("pc")) => {
            let is_popped = is("t2LDMIA_UPD t2LDR_POST") && operands.contains(&Operand::read("sp"));
            if !is_popped && operands != [Operand::write("pc"), Operand::read("lr")] {
                return Err("a computed jump is not followed");
            }
            vec![UNCONDITIONAL.compute(opcode, operands), Action::Leave("pc".into())]
        }
        _ => return Ok(None),
    };
    site.referent(&[])?;
    if operands.contains(&Operand::read("pc")) {
        return Err(READS_PC);
    }
    Ok(Some(actions))
}

const READS_PC: &str = "it reads the program counter";

/// The word that an instruction's literals are counted from.
fn base(site: &Site) -> Result<Address, &'static str> {
    match site.alignment {
        4.. => Ok(site.at.plus(4 - site.at.offset % 4)),
        _ => Err(
            "what it refers to depends on where the linker puts it: align its section to 4 bytes",
        ),
    }
}

/// A negative offset may come as its 32 bits. The least integer stands for minus zero.
fn offset(number: i64) -> i64 {
    if number as i32 == i32::MIN { 0 } else { (number as i32).into() }
}

fn literal(site: &Site, operation: &Operation) -> Result<Option<Action>, &'static str> {
    let (opcode, operands) = (operation.opcode.as_str(), &operation.operands[..]);
    let Some(&Operand::Int(last)) = operands.last() else { return Ok(None) };
    let is_relative = operands.contains(&Operand::read("pc"));
    let sizes = &[("t2LDR{,S}Bpci", 1), ("t2LDR{,S}Hpci", 2), ("t2LDRpci", 4)];
    let (bytes, distance) = match opcode {
        "t2LDRDi8" if is_relative => (4, offset(last)),
        // A count of words, with a sign above its eight bits.
        "VLDRS" | "VLDRD" if is_relative => {
            let distance = (last & 255) * if last & 256 == 0 { 4 } else { -4 };
            (if opcode == "VLDRS" { 4 } else { 8 }, distance)
        }
        _ => match pattern::look_up(sizes, opcode) {
            Some(bytes) => (bytes, offset(last)),
            None => return Ok(None),
        },
    };
    site.referent(&[])?;
    let written = operands.iter().filter(|it| it.is_written()).filter_map(Operand::register);
    let registers: Vec<_> = written.map(String::from).collect();
    if registers.iter().any(|it| it == "pc") {
        return Err("a computed jump is not followed");
    }
    let (from, is_signed) = (base(site)?.plus(distance), opcode.starts_with("t2LDRS"));
    Ok(Some(Action::Literal { registers, from, bytes, is_signed }))
}

fn compute(site: &Site, conditions: &Conditions, operation: Operation) -> Decoded {
    let (opcode, operands) = (operation.opcode.as_str(), &operation.operands[..]);
    if operands.contains(&Operand::read("pc")) {
        return Err(READS_PC);
    }
    let last = operands.last().and_then(Operand::int).unwrap_or(0);
    let set = |to: Referent, part| {
        conditions.compute("t2MOVi32imm", [operands[0].clone(), Operand::Symbol(to, part)])
    };
    let kinds: &[u32] = match opcode {
        "t2MOVi16" => &[elf::R_ARM_THM_MOVW_ABS_NC],
        "t2MOVTi16" => &[elf::R_ARM_THM_MOVT_ABS],
        _ => &[],
    };
    let symbol = site.referent(kinds)?.map(|it| it.plus((last as i16).into()));
    Ok(match (opcode, symbol) {
        ("t2MOVi16", Some(symbol)) => vec![set(symbol, Part::Low)],
        // As a sum, in which the two parts cancel to the address.
        (_, Some(symbol)) => vec![
            conditions.compute("t2UXTH", [&operands[..2], &[Operand::Int(0)]].concat()),
            conditions.compute(
                "t2ADDri",
                [&operands[..2], &[Operand::Symbol(symbol, Part::High)]].concat(),
            ),
        ],
        ("tADR", _) => vec![set(Referent::Local(base(site)?.plus(4 * last)), Part::Whole)],
        ("t2ADR", _) => vec![set(Referent::Local(base(site)?.plus(offset(last))), Part::Whole)],
        ("t2DLS", _) => vec![UNCONDITIONAL.compute("tMOVr", operands)],
        ("tHINT" | "t2HINT", _) if last == 0 => Vec::new(),
        // The instructions of the block have their conditions.
        ("t2IT" | "MVE_VPST", _) => Vec::new(),
        _ if pattern::matches("t2PL{D,DW,I}{i12,i8,s,pci}", opcode) => Vec::new(),
        _ if pattern::matches("MVE_{DLS,WLS,LE}TP* MVE_LCTP", opcode) => {
            return Err("tail predication is not modelled");
        }
        _ => vec![Action::Compute(conditions.put(as_comparison(operation)))],
    })
}

/// A `vpt` sets the mask as the `vcmp` of its type does.
fn as_comparison(operation: Operation) -> Operation {
    let Some(parts) = pattern::parts("MVE_VPTv#*", &operation.opcode) else { return operation };
    let unmasked = [Operand::Int(0), Operand::Absent, Operand::Absent];
    let operands = [&[Operand::write("vpr")], &operation.operands[1..], &unmasked].concat();
    Operation::new(&format!("MVE_VCMP{}", parts[1]), operands)
}
