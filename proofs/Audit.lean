import Lean
import Pipeproof
/-!
Prints the axioms of each theorem. Fails if any declaration rests on more than Lean's three, or
would be compiled to other code than that which the theorems are about.
-/
open Lean

run_meta do
  let environment ← getEnv
  for (module, data) in environment.header.moduleNames.zip environment.header.moduleData do
    if module.getRoot != `Pipeproof then continue
    for constant in data.constants do
      let name := constant.name
      let axioms ← collectAxioms name
      let isWritten := (← findDeclarationRanges? name).isSome && !(← isProjectionFn name)
      if constant.isTheorem && isWritten then
        IO.println s!"{privateToUserName name}: {axioms.qsort Name.lt |>.toList}"
      if !axioms.all [``propext, ``Classical.choice, ``Quot.sound].contains then
        throwError "{name} depends on {axioms}"
      if isExtern environment name || (Compiler.getImplementedBy? environment name).isSome then
        throwError "{name} is compiled to other code"
