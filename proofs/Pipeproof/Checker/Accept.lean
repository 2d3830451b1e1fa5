import Pipeproof.Checker.Path
import Pipeproof.Term.Lemma
/-!
# The checker

`goals` replays a certificate, and lists what the simplifier has not settled. `accept` requires a
lemma for each. Neither searches.
-/
namespace Pipeproof

variable {bits : Nat}

/-- That `claim` follows from `facts` and `extras`. -/
structure Goal where
  rule : Rule
  /-- Where AFTER is, for reports. -/
  pc : Nat
  facts : List Term
  extras : List Term
  claim : Term

/-- Makes a goal of each claim that is not known yet, and then knows it. -/
def Path.owe (path : Path) (pc : Nat) (goals : List Goal) : Claims → Path × List Goal
  | [] => (path, goals)
  | (rule, claim) :: rest =>
    if claim = .const 1 ∨ claim ∈ path.facts ∨ claim ∈ path.extras then path.owe pc goals rest
    else
      Path.owe { path with extras := claim :: path.extras } pc
        (⟨rule, pc, path.facts, path.extras, claim⟩ :: goals) rest

def Path.takeAll (path : Path) (before after : Program bits) (source : Invariant)
    (goals : List Goal) : List Move → Path × List Goal
  | [] => (path, goals)
  | move :: rest =>
    let pc := path.cursor.pc
    let (path, claims) := path.take before after source move
    let (path, goals) := path.owe pc goals claims
    path.takeAll before after source goals rest

def Inst.isUnreachable : Inst → Bool
  | .unreachable => true
  | _ => false

def Paths.goals (before after : Program bits) (certificate : Certificate) (source : Invariant)
    (path : Path) : Paths → List Goal
  | .moves list rest =>
    let (path, goals) := path.takeAll before after source [] list
    goals.reverse ++ rest.goals before after certificate source path
  | .split ifSet ifClear =>
    ifSet.goals before after certificate source (path.assume (path.question after)) ++
      ifClear.goals before after certificate source (path.assume (path.question after).not)
  | .arrive cut shift ghosts =>
    match certificate[cut]? with
    | some (target, _) => owed (path.arrive source target shift ghosts)
    | none => owed [require .progress false]
  | .infeasible => owed [require .infeasible false]
  | .undefined => owed [require .progress (before.inst path.window.front.pc).isUnreachable]
where owed (claims : Claims) := (path.owe path.cursor.pc [] claims).2.reverse

def goals (before after : Program bits) (certificate : Certificate) : List Goal :=
  certificate.flatMap fun (invariant, paths) =>
    paths.goals before after certificate invariant (.start invariant)

/-- Whether it says only that both functions are at their start. -/
def Invariant.isEntry (invariant : Invariant) : Bool :=
  invariant.pc = 0 ∧ invariant.anchor = 0 ∧ invariant.done = [] ∧
    invariant.equations.isEmpty ∧ invariant.conditions.isEmpty

def Lemma.settles (lemma : Lemma) (goal : Goal) : Bool :=
  goal.claim ∈ lemma.claims ∧ ∀ fact ∈ lemma.facts, fact ∈ goal.facts ∨ fact ∈ goal.extras

def accept (before after : Program bits) (certificate : Certificate) (lemmas : List Lemma) : Bool :=
  certificate.head?.any (·.1.isEntry) &&
    (goals before after certificate).all (fun goal => lemmas.any (·.settles goal)) &&
    lemmas.all (·.check)

end Pipeproof
