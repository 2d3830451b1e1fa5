// Prints what LLVM knows of each opcode of a target, one a line, with tabs between the fields:
// its name, what it may do, its results, its other operands, and its implicit operands.
#include "llvm-c/Target.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

int main(int, char **arguments) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargetMCs();
  std::string error;
  Triple triple(arguments[1]);
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  const MCInstrInfo *opcodes = target->createMCInstrInfo();
  const MCRegisterInfo *registers = target->createMCRegInfo(triple);
  // The class of an address depends on this.
  unsigned mode = triple.isPPC64();
  for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
    const MCInstrDesc &it = opcodes->get(opcode);
    if (it.isPreISelOpcode()) continue;
    outs() << opcodes->getName(opcode) << '\t' << (it.mayLoad() ? "load " : "")
           << (it.mayStore() ? "store " : "") << (it.isCall() || it.isTerminator() ? "control " : "")
           << (it.hasUnmodeledSideEffects() ? "effect " : "") << '\t';
    unsigned position = 0;
    for (const MCOperandInfo &operand : it.operands()) {
      if (position++ == it.getNumDefs()) outs() << '\t';
      int id = opcodes->getOpRegClassID(operand, mode);
      bool is_register = id >= 0 && id < (int)registers->getNumRegClasses();
      if (operand.isOptionalDef()) outs() << "flags ";
      else if (operand.isPredicate()) outs() << (is_register ? "predicate " : "condition ");
      else if (!is_register) outs() << "immediate ";
      else outs() << StringRef(registers->getRegClassName(&registers->getRegClass(id))).lower() << ' ';
    }
    outs() << (position <= it.getNumDefs() ? "\t\t" : "\t");
    for (MCPhysReg it : it.implicit_defs()) outs() << ", implicit-def $" << StringRef(registers->getName(it)).lower();
    for (MCPhysReg it : it.implicit_uses()) outs() << ", implicit $" << StringRef(registers->getName(it)).lower();
    outs() << '\n';
  }
}
