import Driver.Cadical
import Pipeproof.Checker.Accept
/-!
# Finding a lemma for each goal. Nothing here is trusted.

Products, quotients and uninterpreted functions start as atoms. A model that gets one of them wrong
says what to add: the circuit of an operation, or the congruence of two applications. A model that
gets none wrong is a counterexample.
-/
namespace Driver

open Pipeproof

/-- Each distinct subterm, after its operands. -/
def subterms (roots : List Term) : Array Term := (roots.foldl visit (#[], {})).1
where visit (found : Array Term × Std.HashSet Term) (term : Term) :=
  if found.2.contains term then found
  else
    let (order, seen) := match term with
      | .app _ _ a b c => visit (visit (visit found a) b) c
      | _ => found
    (order.push term, seen.insert term)

def hasCircuit : Term → Bool
  | .symbol .. | .app _ (.uninterpreted ..) .. | .app _ (.unary ..) .. => false
  | .app _ (.binary _ .sdiv) .. | .app _ (.binary _ .srem) .. => false
  | _ => true

def isCostly : Term → Bool
  | .app _ (.binary _ .mul) _ (.const _) _ => false
  | .app _ (.binary _ op) .. => op = .mul || op = .udiv || op = .urem
  | _ => false

/-- The facts that are linked to the claims by symbols or parameters. -/
def relevant (facts claims : List Term) : List Term := Id.run do
  let inputs (terms : List Term) := (subterms terms).filter fun
    | .symbol .. | .app _ (.uninterpreted ..) (.const _) (.const _) _ => true
    | _ => false
  let mut linked := Std.HashSet.ofArray (inputs claims)
  let mut (chosen, rest) := ([], facts.map fun fact => (fact, inputs [fact]))
  repeat
    let (near, far) := rest.partition (·.2.any linked.contains)
    if near.isEmpty then break
    (chosen, rest) := (near.map (·.1) ++ chosen, far)
    linked := near.foldl (·.insertMany ·.2) linked
  return chosen

/-- What a model gets wrong. -/
structure Faults where
  /-- Applications that have equal operands and different results. -/
  congruences : List (Term × Term) := []
  /-- Operations whose meaning is known, and is not what the model says. -/
  operations : List Term := []

def faults (terms : Array Term) (model : Std.HashMap Term Nat) : Faults := Id.run do
  let mut values : Std.HashMap Term Nat := {}
  let mut applied : Std.HashMap (Term × Nat × Nat × Nat) Term := {}
  let mut found : Faults := {}
  for term in terms do
    let mut value := term.hash.toNat % 2 ^ term.width
    match term with
    | .const constant => value := constant
    | .symbol .. => value := model.getD term value
    | .app _ op a b c =>
      let (a, b, c) := (values.getD a 0, values.getD b 0, values.getD c 0)
      let key := (Term.raw op (.const 0), a, b, c)
      let twin := applied[key]?
      let ifUninterpreted := (twin.bind values.get? <|> model[term]?).getD value
      let expected := op.eval (fun _ _ _ _ => ifUninterpreted) a b c
      value := model.getD term expected
      match twin with
      | some twin =>
        if values[twin]? != some value then
          found := { found with congruences := (twin, term) :: found.congruences }
      | none => applied := applied.insert key term
      if value != expected && !op matches .uninterpreted .. then
        found := { found with operations := term :: found.operations }
    values := values.insert term value
  return found

inductive Outcome
  | shown (lemma : Lemma)
  | counterexample
  | gaveUp

/-- How often a question is refined. -/
def rounds := 24

def prove (cadical : Cadical) (facts claims : List Term) : IO Outcome := do
  let terms := subterms (claims ++ facts)
  let mut atoms := (terms.filter fun term => !hasCircuit term || isCostly term).toList
  let mut congruences := []
  for _ in [:rounds] do
    let lemma : Lemma := { facts, claims, congruences, atoms }
    match ← cadical.solve lemma with
    | .refuted refutation => return .shown { lemma with refutation }
    | .gaveUp => break
    | .satisfied model =>
      let found := faults terms model
      if !found.congruences.isEmpty then congruences := found.congruences ++ congruences
      else if found.operations.isEmpty then return .counterexample
      else if found.operations.any hasCircuit then
        atoms := atoms.filter fun atom => !(hasCircuit atom && found.operations.contains atom)
      else break
  return .gaveUp

/-- Tries few facts before all of them. Only with all is a counterexample one to the goal. -/
def settle (cadical : Cadical) (goal : Goal) (siblings : List Term) : IO Outcome := do
  let all := goal.facts ++ goal.extras
  let few claims := (relevant goal.facts claims, claims)
  let alone := [goal.claim]
  let questions := [few siblings, few alone, (goal.facts, alone), (relevant all alone, alone)]
  for (facts, claims) in questions.eraseDups do
    match ← prove cadical facts claims with
    | .shown lemma => return .shown lemma
    | .gaveUp => if claims.length = 1 then return .gaveUp
    | .counterexample => pure ()
  prove cadical all alone

/-- A goal with no lemma, and whether it is false. -/
abbrev Failure := Goal × Bool

def findLemmas (cadical : Cadical) (goals : List Goal) : IO (Except Failure (List Lemma)) := do
  let mut lemmas : List Lemma := []
  -- Goals with the same facts are asked together, since most of a question's cost is its facts.
  for group in goals.splitBy (·.facts == ·.facts) do
    let mut isFirst := true
    for goal in group do
      let isOpen (goal : Goal) := !lemmas.any (·.settles goal)
      if isOpen goal then
        let siblings := if isFirst then (group.filter isOpen).map (·.claim) else [goal.claim]
        isFirst := false
        match ← settle cadical goal siblings with
        | .shown lemma => lemmas := lemma :: lemmas
        | .counterexample => return .error (goal, true)
        | .gaveUp => return .error (goal, false)
  return .ok lemmas

end Driver
