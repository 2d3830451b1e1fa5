import Std.Data.TreeMap
import Pipeproof.Term.Simplify
/-!
# Running one function on terms
-/
namespace Pipeproof

attribute [local instance] lexOrd

/-- What each register holds. One that has not been written holds what it did at the cut. -/
structure Store where
  origin : Register → Place
  written : Std.TreeMap (Nat × Nat) Term := {}

namespace Store

def read (store : Store) (register : Register) : Term :=
  store.written[(register.number, register.width)]?.getD
    (.symbol register.width (.place (store.origin register)))

def set (store : Store) (register : Register) (value : Term) : Store :=
  { store with
    written := store.written.insert (register.number, register.width) (value.clip register.width) }

theorem read_set (store : Store) (target register : Register) (value : Term) :
    (store.set target value).read register =
      if register = target then value.clip target.width else store.read register := by
  cases target
  cases register
  simp only [read, set, Std.TreeMap.getElem?_insert, Std.compare_eq_iff_eq]
  grind

theorem read_empty (origin : Register → Place) (register : Register) :
    read { origin } register = .symbol register.width (.place (origin register)) := by
  simp [read]

end Store

/-- An action, which happens if its guard is set. The default never does. -/
structure Event where
  kind : Kind := .load 0 false
  alignment : Nat := 0
  guard : Term := .const 0
  operands : List Term := []
  /-- How many bits of the answer are kept. -/
  width : Nat := 0

def Event.operand (event : Event) (position : Nat) : Term := event.operands.getD position (.const 0)

structure Cursor where
  pc : Nat
  store : Store

namespace Cursor

def term (cursor : Cursor) (e : Expr Register) : Term := e.toTerm cursor.store.read

def event (cursor : Cursor) : Inst → Event
  | .act result kind alignment guard operands =>
    ⟨kind, alignment, cursor.term guard, operands.map cursor.term, result.width⟩
  | _ => {}

/-- What has to hold for `advance` to be right. -/
def goes (cursor : Cursor) (taken : Bool) : Inst → Term
  | .branch condition .. => (cursor.term condition).is taken
  | .unreachable => .ofBool false
  | _ => .ofBool true

def advance (cursor : Cursor) (taken : Bool) (junk answer : Term) : Inst → Cursor
  | .assign result value => ⟨cursor.pc + 1, cursor.store.set result (cursor.term value)⟩
  | .undefined result => ⟨cursor.pc + 1, cursor.store.set result junk⟩
  | .act result .. => ⟨cursor.pc + 1, cursor.store.set result answer⟩
  | .branch _ ifSet ifClear =>
    let edge := if taken then ifSet else ifClear
    ⟨edge.target,
      edge.moves.foldl (fun new move => new.set move.1 (cursor.term move.2)) cursor.store⟩
  | .unreachable => cursor

end Cursor

end Pipeproof
