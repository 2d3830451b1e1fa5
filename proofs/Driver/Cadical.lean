import Std.Data.HashSet
import Std.Sat.CNF.Dimacs
import Std.Tactic.BVDecide.LRAT.Parser
import Pipeproof.Term.Lemma
/-!
# Asking CaDiCaL for a lemma's refutation. Nothing here is trusted.
-/
namespace Driver

open Pipeproof Std.Sat Std.Tactic.BVDecide

structure Cadical where
  program : String
  /-- Where its files go. -/
  folder : System.FilePath
  /-- How long it has for one question. -/
  seconds : Nat

inductive Answer
  | refuted (refutation : Array LRAT.IntAction)
  /-- The value of each atom that the circuit reads. -/
  | satisfied (values : Std.HashMap Term Nat)
  | gaveUp

/-- The variables that a model sets, counted from 0. -/
private def setVariables (output : String) : Std.HashSet Nat :=
  .ofList <| (output.splitOn "\n").flatMap fun line =>
    ((line.splitOn " ").filterMap String.toNat?).filter (· != 0) |>.map (· - 1)

def Cadical.solve (cadical : Cadical) (lemma : Lemma) : IO Answer := do
  let some circuit := lemma.circuit | return .gaveUp
  let gates := Lemma.gates circuit.1
  let (numbered, numbers) := gates.relabelNat'
  let (question, proof) := (cadical.folder / "question.cnf", cadical.folder / "refutation.lrat")
  IO.FS.writeFile question (AIG.toCNF numbered).dimacs
  let options := #["--lrat", "--quiet", "--shrink=0", "-t", toString cadical.seconds]
  let output ← IO.Process.output
    { cmd := cadical.program, args := options ++ #[question.toString, proof.toString] }
  match output.exitCode with
  | 20 => return .refuted (← LRAT.loadLRATProof proof)
  | 10 =>
    let (set, atoms) := (setVariables output.stdout, lemma.atoms.toArray)
    return .satisfied <| numbers.fold (init := {}) fun values bit number =>
      -- The CNF has a variable for each gate, and then one for each input.
      let weight := if set.contains (gates.aig.decls.size + number) then 2 ^ bit.idx.1 else 0
      values.alter (atoms.getD bit.var (.const 0)) fun value => some (value.getD 0 + weight)
  | 0 => return .gaveUp
  | status => throw (.userError s!"{cadical.program} ended with status {status}: {output.stderr}")

end Driver
