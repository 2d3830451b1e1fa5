// Prints LLVM's facts about one target. `../README.md` has the format.
//
// Usage: generator TRIPLE CPU FEATURES...
#include "machine.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include <map>
#include <set>

using namespace llvm;
using Words = std::vector<std::string>;
using Table = std::map<std::string, std::string>;

static std::string nameOf(const Machine &machine, MCRegister reg) { return StringRef(machine.registers.getName(reg)).lower(); }

static std::string nameOf(const Machine &machine, const TargetRegisterClass *kind) {
  return StringRef(machine.registers.getRegClassName(kind)).lower();
}

static std::string fields(std::vector<Words> all) {
  Words joined;
  for (const Words &words : all) joined.push_back(join(words, " "));
  return StringRef(join(joined, "\t")).rtrim().str();
}

static Words properties(const MCInstrDesc &it) {
  std::pair<bool, const char *> all[] = {
      {it.mayLoad(), "load"},         {it.mayStore(), "store"},    {it.hasUnmodeledSideEffects(), "effect"},
      {it.isCall(), "call"},          {it.isReturn(), "return"},   {it.isTerminator(), "terminator"},
      {it.isBarrier(), "barrier"},    {it.isVariadic(), "variadic"}, {it.isNotDuplicable(), "unique"},
  };
  Words words;
  for (auto [holds, word] : all)
    if (holds) words.push_back(word);
  return words.empty() ? Words{"-"} : words;
}

static Words operands(const Machine &machine, unsigned opcode) {
  const MCInstrDesc &description = machine.opcodes.get(opcode);
  Words words = immediateRanges(machine, opcode);
  for (auto [position, operand] : enumerate(description.operands())) {
    std::string &word = words[position];
    const TargetRegisterClass *kind = machine.classOf(operand);
    bool followsCondition = position > 0 && description.operands()[position - 1].isPredicate();
    if (operand.isOptionalDef()) word = "flags";
    else if (operand.isPredicate()) word = kind || followsCondition ? "predicate" : "condition";
    else if (kind) word = nameOf(machine, kind);
    else if (operand.OperandType == MCOI::OPERAND_PCREL) word = "label";
    else word = "#" + word;
    if (position < description.getNumDefs()) word = "=" + word;
    if (int tied = description.getOperandConstraint(position, MCOI::TIED_TO); tied >= 0) word += "^" + std::to_string(tied);
  }
  return words;
}

static void describeOpcodes(const Machine &machine, Table &table) {
  std::map<std::string, unsigned> sorted;
  for (unsigned opcode = 0; opcode < machine.opcodes.getNumOpcodes(); opcode++)
    if (!machine.opcodes.get(opcode).isPreISelOpcode()) sorted[machine.opcodes.getName(opcode).str()] = opcode;
  Table firstWith;
  for (auto [name, opcode] : sorted) {
    const MCInstrDesc &description = machine.opcodes.get(opcode);
    Words implicit;
    for (MCPhysReg reg : description.implicit_defs()) implicit.push_back("=" + nameOf(machine, reg));
    for (MCPhysReg reg : description.implicit_uses()) implicit.push_back(nameOf(machine, reg));
    std::string row = fields({properties(description), operands(machine, opcode), implicit});
    auto [first, isNew] = firstWith.emplace(row, name);
    table[name] = isNew || row.size() <= first->second.size() ? row : "~" + first->second;
  }
}

// The classes that were written down or that an operand asks for, as opposed to the many inferred.
static std::vector<const TargetRegisterClass *> principalClasses(const Machine &machine) {
  std::set<const TargetRegisterClass *> askedFor;
  for (unsigned opcode = 0; opcode < machine.opcodes.getNumOpcodes(); opcode++)
    for (const MCOperandInfo &operand : machine.opcodes.get(opcode).operands()) askedFor.insert(machine.classOf(operand));
  std::vector<const TargetRegisterClass *> classes;
  for (const TargetRegisterClass *kind : machine.registers.regclasses()) {
    std::string name = nameOf(machine, kind);
    if (askedFor.count(kind) || !(StringRef(name).contains("_with_") || StringRef(name).contains("_and_"))) classes.push_back(kind);
  }
  return classes;
}

// The registers inside `reg` that hold no other, in the order of their encodings.
static std::vector<MCPhysReg> leaves(const TargetRegisterInfo &registers, MCRegister reg) {
  auto isReal = [&](MCPhysReg it) { return !registers.isArtificial(it); };
  std::vector<MCPhysReg> found;
  for (MCPhysReg it : registers.subregs_inclusive(reg))
    if (isReal(it) && none_of(registers.subregs(it), isReal)) found.push_back(it);
  sort(found, [&](MCPhysReg a, MCPhysReg b) {
    return std::pair(registers.getEncodingValue(a), a) < std::pair(registers.getEncodingValue(b), b);
  });
  return found;
}

static unsigned bitsOf(const TargetRegisterInfo &registers, const TargetRegisterClass *kind) {
  return registers.getRegSizeInBits(*kind).getKnownMinValue();
}

// LLVM gives an index one offset, or none, but where it lies depends on the class: `dsub1` is at
// bit 64 of a pair of D registers, and at bit 128 of a pair of Q registers.
static Words subregisters(const Machine &machine, const TargetRegisterClass *kind) {
  const TargetRegisterInfo &registers = machine.registers;
  MCRegister whole = *std::min_element(kind->begin(), kind->end());
  std::vector<MCPhysReg> lanes = leaves(registers, whole);
  Words words;
  for (unsigned index = 1; index < registers.getNumSubRegIndices(); index++) {
    MCRegister part = registers.getSubReg(whole, index);
    if (!part || registers.isArtificial(part) || registers.getSubClassWithSubReg(kind, index) != kind) continue;
    std::vector<MCPhysReg> own = leaves(registers, part);
    auto start = std::search(lanes.begin(), lanes.end(), own.begin(), own.end());
    unsigned bits = 0;
    for (const TargetRegisterClass *holder : registers.regclasses())
      if (holder->contains(part)) bits = std::max(bits, bitsOf(registers, holder));
    if (start == lanes.end() || bits == 0) continue;
    auto isWider = [&](MCPhysReg it) { return registers.isSubRegisterEq(whole, it) && leaves(registers, it) == own; };
    bool fillsLanes = bits * lanes.size() == bitsOf(registers, kind) * own.size() && none_of(registers.superregs(part), isWider);
    std::string place = std::string(registers.getSubRegIndexName(index)) + "=" + std::to_string(start - lanes.begin());
    if (!fillsLanes && own.size() > 1) continue;
    place += fillsLanes ? "+" + std::to_string(own.size()) : ":" + std::to_string(bits);
    const TargetRegisterClass *partClass = registers.getSubRegisterClass(kind, index);
    words.push_back(place + "/" + std::to_string(lanes.size()) + "@" + (partClass ? nameOf(machine, partClass) : ""));
  }
  return words;
}

static void describeRegisters(const Machine &machine, const MachineFunction &function, Table &table) {
  const TargetRegisterInfo &registers = machine.registers;
  auto principal = principalClasses(machine);
  auto classesWhere = [&](auto holds) {
    Words names;
    for (const TargetRegisterClass *kind : principal)
      if (holds(kind)) names.push_back(nameOf(machine, kind));
    return names;
  };
  BitVector reserved = registers.getReservedRegs(function);
  for (const TargetRegisterClass *kind : registers.regclasses()) {
    if (kind->getNumRegs() == 0) continue;
    auto free = count_if(*kind, [&](MCPhysReg reg) { return !reserved[reg]; });
    Words size = {std::to_string(bitsOf(registers, kind))};
    if (kind->isAllocatable() && free > 0) size.push_back(free < 3 ? "scarce" : "allocatable");
    Words within = classesWhere([&](auto *other) { return kind->hasSuperClassEq(other); });
    table[":" + nameOf(machine, kind)] = fields({size, within, subregisters(machine, kind)});
  }
  for (unsigned reg = 1; reg < registers.getNumRegs(); reg++) {
    if (registers.isArtificial(reg)) continue;
    std::set<std::string> roots;
    for (MCRegUnit unit : registers.regunits(reg))
      for (MCRegUnitRootIterator root(unit, &registers); root.isValid(); ++root)
        if (!registers.isArtificial(*root)) roots.insert(nameOf(machine, *root));
    Words within = classesWhere([&](auto *kind) { return kind->contains(reg); });
    table["$" + nameOf(machine, reg)] = fields({{reserved[reg] ? "reserved" : "-"}, {roots.begin(), roots.end()}, within});
  }
  auto isTuple = [&](unsigned reg) { return leaves(registers, reg).size() > 1 && StringRef(registers.getName(reg)).contains('_'); };
  for (auto [name, mask] : zip(registers.getRegMaskNames(), registers.getRegMasks())) {
    Words preserved;
    for (unsigned reg = 1; reg < registers.getNumRegs(); reg++)
      if (!MachineOperand::clobbersPhysReg(mask, reg) && !registers.isArtificial(reg) && !isTuple(reg))
        preserved.push_back(nameOf(machine, reg));
    table["&" + StringRef(name).lower()] = fields({preserved});
  }
}

int main(int count, char **arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllDisassemblers();
  std::string error = "usage: generator TRIPLE CPU FEATURES...";
  const Target *target = count < 4 ? nullptr : TargetRegistry::lookupTarget(Triple(arguments[1]), error);
  if (!target) {
    errs() << error << '\n';
    return 2;
  }
  TargetMachine *targetMachine = target->createTargetMachine(Triple(arguments[1]), arguments[2], "", {}, std::nullopt);

  // Registers and opcodes are described only for a function.
  LLVMContext context;
  Module module("", context);
  module.setDataLayout(targetMachine->createDataLayout());
  auto *function = Function::Create(FunctionType::get(Type::getVoidTy(context), false), Function::ExternalLinkage, "f", module);
  MachineModuleInfo functions(targetMachine);
  MachineFunction &machineFunction = functions.getOrCreateMachineFunction(*function);
  const TargetSubtargetInfo &subtarget = machineFunction.getSubtarget();
  Machine machine{*targetMachine, subtarget, *subtarget.getInstrInfo(), *subtarget.getRegisterInfo(), {arguments + 3, arguments + count}};

  Table table;
  describeOpcodes(machine, table);
  describeRegisters(machine, machineFunction, table);
  for (auto [name, row] : table) outs() << name << '\t' << row << '\n';
}
