import Std.Data.HashMap
import Driver.Parse
import Pipeproof.Mve.Schedule
import Pipeproof.Semantics.Agree
/-!
# Runs the definitions that the theorems are about, for tests to hold against the Rust

`pipeproof-model run FILE` prints each action of a program. `pipeproof-model mve S U N` prints the
block, stage and iteration of each operation of an expanded loop.
-/
open Driver Pipeproof

/-- An uninterpreted function that is not `given` is its first operand, as a barrier is. A call
leaves memory alone, and a volatile load reads it. -/
def input (bits : Nat) : Parser (Input bits) := do
  let table := Std.HashMap.ofList <$> list (pair number number)
  let (given, bytes, answers) := (← table, ← table, ← array number)
  return {
    memory := fun cell => .ofNat 8 (bytes.getD cell.toNat 0)
    functions := fun name first _ _ => given.getD name first
    callee := fun _ shared => (answers.getD shared.calls 0, shared.memory)
    device := fun _ value => value }

def written : Inst → List Register
  | .assign result _ | .undefined result | .act result .. => [result]
  | .branch _ taken otherwise => (taken.moves ++ otherwise.moves).map (·.1)
  | .unreachable => []

def describe (action : Action) (answer : Nat) : String :=
  let spell (name : String) (numbers : List Nat) := " ".intercalate (name :: numbers.map toString)
  match action.kind with
  | .load bytes volatile => spell "load" (bytes :: volatile.toNat :: action.operands ++ [answer])
  | .store bytes volatile => spell "store" (bytes :: volatile.toNat :: action.operands)
  | .call _ => spell "call" action.operands
  | .ret => spell "ret" action.operands

def trace {bits : Nat} (program : Program bits) (input : Input bits) (steps : Nat) : IO Unit := do
  let mut state := program.state input zeros 0
  -- A copy of the registers, so that reading one does not go back through every step.
  let mut values : Std.HashMap Nat Nat := {}
  for _ in [:steps] do
    if let some action := program.action input state then
      IO.println (describe action (input.answer action state.shared))
      if action.kind = .ret then break
    let next := program.step input 0 state
    for register in written (program.inst state.pc) do
      values := values.insert register.number (next.registers register).toNat
    state := { next with registers := fun register => .ofNat _ (values.getD register.number 0) }

def Pipeproof.Mve.Role.name : Mve.Role → String
  | .check => "check"
  | .prolog => "prolog"
  | .kernel => "kernel"
  | .epilog => "epilog"
  | .preheader => "preheader"
  | .original => "original"
  | .exit => "exit"

/-- Each stage has one operation. The kernel lists the last stage first, so that a round cannot be
mistaken for the original loop. -/
def expand (stages unroll trips : Nat) : IO Unit := do
  let schedule : Mve.Schedule := {
    operations := stages, stages, ii := stages, stage := id, cycle := (stages - 1 - ·)
    kernelOrder := (List.range stages).reverse }
  for (role, passes) in Mve.blocks stages unroll trips do
    for (stage, iteration) in schedule.instances passes do
      IO.println s!"{role.name} {stage} {iteration}"

def main : List String → IO Unit
  | ["run", file] => do
    (← readFile file do
      let bits ← number
      return trace (← program bits) (← input bits) (← number))
  | ["mve", stages, unroll, trips] => expand stages.toNat! unroll.toNat! trips.toNat!
  | _ => throw (.userError "usage: pipeproof-model run FILE | mve STAGES UNROLL TRIPS")
