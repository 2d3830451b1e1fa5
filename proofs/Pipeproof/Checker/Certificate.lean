import Pipeproof.Term.Basic
/-!
# Certificates

Nothing in one is believed. AFTER is *cut* at some of its instructions. At each cut an invariant
says where BEFORE stands, its *anchor*, and how the two states relate. A *step* counts BEFORE's
instructions from the anchor, and the steps that a path has looked at are its *window*.
-/
namespace Pipeproof

structure Invariant where
  /-- Where AFTER is. -/
  pc : Nat
  /-- Where BEFORE is. -/
  anchor : Nat
  /-- It falls on each path along which the anchor stays where it is. -/
  rank : Nat
  /-- The steps whose stores and effects AFTER has already done. -/
  done : List Nat
  equations : Array (Place × Expr Place)
  conditions : Array (Expr Place)

inductive Move
  /-- Puts the right side of this equation in the register on its left. -/
  | define (equation : Nat)
  /-- Only notes that this equation holds. -/
  | recall (equation : Nat)
  | assume (condition : Nat)
  /-- The window gains BEFORE's next instruction. If that is a branch, it is `taken` or not. -/
  | extend (taken : Bool)
  /-- The window gains a load, which reads what the access at step `source` left. -/
  | reload (source : Nat)
  /-- AFTER runs an instruction that does nothing to the world. -/
  | run (taken : Bool)
  /-- AFTER does the action that BEFORE does at this step. -/
  | perform (step : Nat)

/-- AFTER's paths from one cut to the next ones. -/
inductive Paths
  | moves (moves : List Move) (rest : Paths)
  /-- On the condition or guard of AFTER's next instruction. -/
  | split (ifSet ifClear : Paths)
  /-- AFTER is at this cut, whose anchor is at step `shift`, and whose ghosts have these values. -/
  | arrive (cut shift : Nat) (ghosts : List (Expr Place))
  /-- No run gets here. -/
  | infeasible
  /-- BEFORE has come to `unreachable`. -/
  | undefined

/-- The cuts, of which the first is the entry. -/
abbrev Certificate := List (Invariant × Paths)

/-- Why something has to be shown. It is only for reports. -/
inductive Rule
  | follows | infeasible | access | operand | apart | finished | known | binding | progress

end Pipeproof
