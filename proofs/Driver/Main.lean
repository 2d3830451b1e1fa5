import Driver.Parse
import Driver.Search
/-!
# `pipeproof-certifier FOLDER CADICAL SECONDS`

Reads `FOLDER/pair`, and prints one line: `accepted`, or `false` or `open` with the rule of a goal
and the instruction of AFTER that it is for. CaDiCaL has `SECONDS` for each question.
-/
open Driver Pipeproof

def Pipeproof.Rule.name : Rule → String
  | .follows => "follows"
  | .infeasible => "infeasible"
  | .access => "access"
  | .operand => "operand"
  | .apart => "apart"
  | .finished => "finished"
  | .known => "known"
  | .binding => "binding"
  | .progress => "progress"

def certify (cadical : Cadical) : IO String := do
  let ⟨_, before, after, certificate⟩ : (bits : Nat) × Program bits × Program bits × Certificate ←
    readFile (cadical.folder / "pair") do
      let bits ← number
      return ⟨bits, ← program bits, ← program bits, ← certificate⟩
  match ← findLemmas cadical (ShareCommon.shareCommon' (goals before after certificate)) with
  | .error (goal, isRefuted) =>
    return s!"{if isRefuted then "false" else "open"} {goal.rule.name} {goal.pc}"
  | .ok lemmas =>
    -- The one place that says so, and the premise of `accept_sound`.
    if accept before after certificate lemmas then return "accepted"
    else throw (.userError "the checker refuses the entry, or a proof by the solver")

def main (arguments : List String) : IO UInt32 := do
  if let [folder, program, seconds] := arguments then
    if let some seconds := seconds.toNat? then
      IO.println (← certify { program, folder, seconds })
      return 0
  IO.eprintln "usage: pipeproof-certifier FOLDER CADICAL SECONDS\n`pipeproof --certify` runs this."
  return 2
