import Pipeproof.Checker.Certificate
import Pipeproof.Checker.Cursor
/-!
# BEFORE's future from an anchor, and which of its actions can change places
-/
namespace Pipeproof

variable {bits : Nat}

/-- What has to be shown, and why. -/
abbrev Claims := List (Rule × Term)

/-- One step of BEFORE. -/
structure Moment where
  cursor : Cursor
  event : Event
  answer : Term

structure Window where
  past : Array Moment
  /-- Where BEFORE is after those steps. -/
  front : Cursor

/-- Whether it changes nothing, so that AFTER may repeat it or leave it out. -/
def Kind.isInert : Kind → Bool
  | .load _ volatile => !volatile
  | _ => false

/-- The condition that two ranges of addresses have no byte in common. -/
def disjoint (bits : Nat) (a : Term) (m : Nat) (b : Term) (n : Nat) : Term :=
  let endsBefore (start : Term) (length : Nat) (next : Term) :=
    (Term.apply (.compare bits .ult) (.apply (.binary bits .sub) next start) (.const length)).not
  if m < 2 ^ bits ∧ n < 2 ^ bits then (endsBefore a m b).and (endsBefore b n a) else .ofBool false

namespace Window

def cursorAt (window : Window) (step : Nat) : Option Cursor :=
  if step = window.past.size then some window.front else window.past[step]?.map (·.cursor)

def read (window : Window) (step : Nat) (register : Register) : Term :=
  match window.cursorAt step with
  | some cursor => cursor.store.read register
  | none => .symbol register.width (.place (.before step register))

def isInert (window : Window) (step : Nat) : Bool := window.past[step]?.any (·.event.kind.isInert)

/-- Adds BEFORE's next instruction, given what it answers. -/
def push (window : Window) (before : Program bits) (taken : Bool) (answer : Term) : Window :=
  let ⟨past, front⟩ := window
  let inst := before.inst front.pc
  ⟨past.push ⟨front, front.event inst, answer⟩, front.advance taken (.const 0) answer inst⟩

/-- The same, with nothing known of the answer. -/
def extend (window : Window) (before : Program bits) (taken : Bool) : Window :=
  let width := match before.inst window.front.pc with
    | .act result .. => result.width
    | _ => 0
  window.push before taken (.symbol width (.answer window.past.size))

/-- Whether the alias table keeps the access at step `i` apart from the later one at `j`. -/
def promises (window : Window) (before : Program bits) (i j : Nat) : Bool :=
  i < j && (window.cursorAt i).any fun first => (window.cursorAt j).any fun second =>
    (before.promises.getD first.pc []).any fun promise =>
      promise.later == second.pc && promise.scope.all fun scope =>
        (List.range' (i + 1) (j - i)).all fun k => (window.cursorAt k).any (·.pc != scope)

/-- The condition that the action at `other` changes nothing that the one at `step` touches. -/
def independent (window : Window) (before : Program bits) (step other : Nat) : Term :=
  match window.past[step]?, window.past[other]? with
  | some ours, some theirs =>
    match ours.event.kind, theirs.event.kind with
    | _, .load _ false | .load _ false, .load _ _ | .store _ false, .load _ _ => .ofBool true
    | .load m v, .store n w | .store m v, .store n w =>
      if v && w then .ofBool false
      else if window.promises before step other || window.promises before other step then
        .ofBool true
      else disjoint bits (ours.event.operand 0) m (theirs.event.operand 0) n
    | _, _ => .ofBool false
  | _, _ => .ofBool false

/-- The bytes that an access leaves at its address, if they are known. -/
def _root_.Pipeproof.Moment.left (moment : Moment) (bytes : Nat) : Option Term :=
  if moment.event.kind = .load bytes false ∧ 8 * bytes ≤ moment.event.width then some moment.answer
  else if moment.event.kind = .store bytes false then
    some ((moment.event.operand 1).clip (8 * bytes))
  else none

/-- What the load at `step` gives if it reads what the access at `source` left. -/
def reloaded (window : Window) (before : Program bits) (source step : Nat) :
    Option (Term × Claims) := do
  let ours ← window.past[step]?
  let theirs ← window.past[source]?
  let .load bytes false := ours.event.kind | none
  let value ← theirs.left bytes
  let (guard, width) := (ours.event.guard, ours.event.width)
  let isMasked := theirs.event.kind = .load bytes false ∧ theirs.event.guard = guard
  if source < step ∧ bytes < 2 ^ bits then
    some (if isMasked then value.clip width else .apply (.select width) guard value (.const 0),
      (.access, (ours.event.operand 0).equal (theirs.event.operand 0)) ::
      (.operand, if theirs.event.guard = guard then .ofBool true
        else (guard.and theirs.event.guard.not).not) ::
      (List.range' (source + 1) (step - source - 1)).map fun other =>
        (.apart, window.independent before step other))
  else none

end Window

end Pipeproof
