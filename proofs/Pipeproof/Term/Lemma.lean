import Std.Tactic.BVDecide.Bitblast.BVExpr.Circuit
import Std.Tactic.BVDecide.LRAT.Checker
import Std.Sat.AIG.CNF
import Std.Sat.AIG.RelabelNat
import Pipeproof.Term.Blast
/-!
# What a SAT solver has shown

No solver is trusted. A lemma comes with an LRAT refutation of its denial, for Lean's verified
checker.
-/
namespace Pipeproof

open Std.Sat Std.Tactic.BVDecide

/-- That one operation has equal results on equal operands. It ties two atoms together. -/
def congruence : Term × Term → Term
  | (left@(.app _ op a b c), right@(.app _ op' a' b' c')) =>
    if op = op' then (Term.all [a.equal a', b.equal b', c.equal c', (left.equal right).not]).not
    else .ofBool true
  | _ => .ofBool true

theorem holds_congruence (env : Env) (pair : Term × Term) : (congruence pair).Holds env := by
  unfold congruence
  split
  · split
    · simp +contextual [Term.eval, *]
    · simp
  · simp

/-- That the claims follow from the facts, and how to show it. -/
structure Lemma where
  facts : List Term
  claims : List Term
  congruences : List (Term × Term) := []
  atoms : List Term := []
  refutation : Array LRAT.IntAction := #[]

namespace Lemma

def denial (lemma : Lemma) : Term :=
  .all ((Term.all lemma.claims).not :: (lemma.facts ++ lemma.congruences.map congruence))

def circuit (lemma : Lemma) : Option (Blasted lemma.atoms lemma.denial) :=
  (blast lemma.atoms lemma.denial).run' (.ofAtoms _)

def gates (circuit : Circuit) : AIG.Entrypoint BVBit :=
  BVLogicalExpr.bitblast (.literal (.getLsbD circuit.2 0))

def check (lemma : Lemma) : Bool :=
  lemma.circuit.any fun circuit =>
    LRAT.check lemma.refutation (AIG.toCNF (gates circuit.1).relabelNat)

theorem check_sound {lemma : Lemma} (checked : lemma.check = true) (env : Env)
    (facts : ∀ fact ∈ lemma.facts, fact.Holds env) : ∀ claim ∈ lemma.claims, claim.Holds env := by
  obtain ⟨⟨circuit, denotes⟩, -, refuted⟩ := (Option.any_eq_true ..).mp checked
  have unsat : BVLogicalExpr.Unsat (.literal (.getLsbD circuit.2 0)) := by
    apply BVLogicalExpr.unsat_of_bitblast
    rw [← AIG.Entrypoint.relabelNat_unsat_iff, ← AIG.toCNF_equisat]
    exact LRAT.check_sound _ _ refuted
  obtain ⟨values, assigns⟩ := exists_assigns lemma.atoms env
  have denied : ¬lemma.denial.Holds env := by
    rw [Term.Holds, ← denotes env values assigns, Term.isSet_eq_testBit, Circuit.eval,
      BitVec.testBit_toNat]
    simpa using unsat values
  rw [← Term.holds_all]
  refine Classical.byContradiction fun fails => denied ((Term.holds_all ..).mpr ?_)
  simp only [List.forall_mem_cons, List.forall_mem_append, List.forall_mem_map, Term.holds_not]
  exact ⟨fails, facts, fun pair _ => holds_congruence env pair⟩

end Lemma

end Pipeproof
