import Pipeproof.Checker.Window
/-!
# One path of AFTER, beside its window

Each move gives the next state, and the claims on which that is right. A move that makes no sense
claims `false`.
-/
namespace Pipeproof

variable {bits : Nat}

structure Path where
  window : Window
  /-- Where AFTER is. -/
  cursor : Cursor
  /-- How many instructions AFTER has run since the cut. -/
  clock : Nat
  /-- The steps of the window whose stores and effects AFTER has done. -/
  done : List Nat
  /-- The conditions of the path. -/
  facts : List Term
  /-- More that holds, which a solver seldom needs. -/
  extras : List Term

def require (rule : Rule) (condition : Bool) : Rule × Term := (rule, .ofBool condition)

namespace Path

def start (invariant : Invariant) : Path where
  window := ⟨#[], invariant.anchor, { origin := .before 0 }⟩
  cursor := ⟨invariant.pc, { origin := .after }⟩
  clock := 0
  done := invariant.done
  facts := []
  extras := []

/-- A place of the cut that the path started from. -/
def read (path : Path) : Place → Term
  | .before step register => path.window.read step register
  | .after register =>
    if path.clock = 0 then path.cursor.store.read register
    else .symbol register.width (.place (.after register))
  | .ghost index => .symbol 64 (.place (.ghost index))

def assume (path : Path) (condition : Term) : Path :=
  { path with facts := Term.conjuncts 1000 [condition] ++ path.facts }

def define (path : Path) (value : Term) : Place → Path
  | .before step register =>
    if step = path.window.past.size then
      { path with window.front.store := path.window.front.store.set register value }
    else path
  | .after register =>
    if path.clock = 0 then { path with cursor.store := path.cursor.store.set register value }
    else path
  | .ghost _ => path

/-- Runs AFTER's next instruction, given what it answers. -/
def advance (path : Path) (after : Program bits) (taken : Bool) (answer : Term) : Path :=
  let inst := after.inst path.cursor.pc
  let width := match inst with
    | .undefined result => result.width
    | _ => 0
  { path with
    cursor := path.cursor.advance taken (.symbol width (.junk path.clock)) answer inst
    clock := path.clock + 1 }

/-- The steps that have changed places with `step`, if AFTER does it now. -/
def crossed (path : Path) (step : Nat) : List Nat :=
  (List.range step).filter (fun other => !path.window.isInert other && !path.done.contains other) ++
    path.done.filter (step ≤ ·)

/-- That `ours` is the same action as `theirs`. -/
def _root_.Pipeproof.Event.matches (ours theirs : Event) : Claims :=
  require .access (ours.kind = theirs.kind ∧ ours.alignment ≤ theirs.alignment ∧
    ours.width = theirs.width ∧ ours.operands.length = theirs.operands.length) ::
  (.operand, ours.guard.equal theirs.guard) ::
  List.zipWith (fun a b => (.operand, a.equal b)) ours.operands theirs.operands

def take (path : Path) (before after : Program bits) (invariant : Invariant) : Move → Path × Claims
  | .define index =>
    match invariant.equations[index]? with
    | some (place, value) => (path.define (value.toTerm path.read) place, [])
    | none => (path, [])
  | .recall index =>
    match invariant.equations[index]? with
    | some (place, value) =>
      ({ path with extras := (path.read place).equal (value.toTerm path.read) :: path.extras }, [])
    | none => (path, [])
  | .assume index =>
    match invariant.conditions[index]? with
    | some condition => (path.assume (condition.toTerm path.read), [])
    | none => (path, [])
  | .extend taken =>
    let goes := path.window.front.goes taken (before.inst path.window.front.pc)
    ({ path with window := path.window.extend before taken }, [(.follows, goes)])
  | .reload source =>
    let goes := path.window.front.goes true (before.inst path.window.front.pc)
    match (path.window.extend before true).reloaded before source path.window.past.size with
    | some (answer, claims) =>
      ({ path with window := path.window.push before true answer }, (.follows, goes) :: claims)
    | none => (path, [require .access false])
  | .run taken =>
    let inst := after.inst path.cursor.pc
    (path.advance after taken (.const 0),
      [(.infeasible, path.cursor.goes taken inst), (.operand, (path.cursor.event inst).guard.not)])
  | .perform step =>
    let inst := after.inst path.cursor.pc
    match path.window.past[step]? with
    | some moment =>
      let done := if path.window.isInert step then path.done else step :: path.done
      ({ path.advance after true moment.answer with done },
        (.infeasible, path.cursor.goes true inst) ::
        (path.cursor.event inst).matches moment.event ++
        (path.crossed step).map fun other => (.apart, path.window.independent before step other))
    | none => (path, [require .access false])

/-- What a split is on. -/
def question (path : Path) (after : Program bits) : Term :=
  match after.inst path.cursor.pc with
  | .branch condition .. | .act _ _ _ condition _ => path.cursor.term condition
  | _ => .const 0

/-- A place of the cut that the path has come to. -/
def readNext (path : Path) (shift : Nat) (ghosts : List (Expr Place)) : Place → Term
  | .before step register => path.window.read (shift + step) register
  | .after register => path.cursor.store.read register
  | .ghost index => ((ghosts.getD index (.const 0)).toTerm path.read).clip 64

/-- That `target` holds, with its anchor at `shift`. -/
def arrive (path : Path) (source target : Invariant) (shift : Nat) (ghosts : List (Expr Place)) :
    Claims :=
  let read := path.readNext shift ghosts
  require .progress (path.cursor.pc = target.pc ∧ 0 < path.clock ∧
    (path.window.cursorAt shift).any (·.pc = target.anchor) ∧
    (0 < shift ∨ target.rank < source.rank)) ::
  require .finished ((∀ step < shift, path.window.isInert step ∨ step ∈ path.done) ∧
    (∀ step ∈ path.done, shift ≤ step → step - shift ∈ target.done) ∧
    ∀ step ∈ target.done, shift + step ∈ path.done) ::
  (target.conditions.toList.map fun condition => (.known, condition.toTerm read)) ++
  target.equations.toList.map fun (place, value) =>
    (.binding, (read place).equal (value.toTerm read))

end Path

end Pipeproof
