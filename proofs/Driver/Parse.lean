import Pipeproof.Checker.Certificate
/-!
# Reading what `pipeproof` exports

The text is words and numbers with one space between them. A constructor comes before its fields,
and a list's length before its items. A certified proof trusts the reading of programs.
-/
namespace Driver

open Pipeproof

/-- The state is the words that are left. -/
abbrev Parser := StateT (List String) (Except String)

def word : Parser String := do
  let first :: rest ← get | throw "the text ends too soon"
  set rest
  return first

def unexpected {α : Type} (wanted found : String) : Parser α :=
  throw s!"expected {wanted}, found `{found}`"

def number : Parser Nat := do
  let found ← word
  found.toNat?.elim (unexpected "a number" found) pure

def flag : Parser Bool := (· != 0) <$> number

def array {α : Type} (item : Parser α) : Parser (Array α) := do
  let mut items := #[]
  for _ in [:← number] do items := items.push (← item)
  return items

def list {α : Type} (item : Parser α) : Parser (List α) := (·.toList) <$> array item

def pair {α β : Type} (first : Parser α) (second : Parser β) : Parser (α × β) := do
  return (← first, ← second)

def register : Parser Register := do return ⟨← number, ← number⟩

def op (name : String) : Parser Op := do
  let width ← number
  match name with
  | "clz" => return .unary width .clz
  | "popcount" => return .unary width .popcount
  | "reverse" => return .unary width .reverse
  | "add" => return .binary width .add
  | "sub" => return .binary width .sub
  | "mul" => return .binary width .mul
  | "udiv" => return .binary width .udiv
  | "sdiv" => return .binary width .sdiv
  | "urem" => return .binary width .urem
  | "srem" => return .binary width .srem
  | "and" => return .binary width .and
  | "or" => return .binary width .or
  | "xor" => return .binary width .xor
  | "shl" => return .binary width .shl
  | "lshr" => return .binary width .lshr
  | "ashr" => return .binary width .ashr
  | "eq" => return .compare width .eq
  | "ult" => return .compare width .ult
  | "slt" => return .compare width .slt
  | "select" => return .select width
  | "sext" => return .signExtend (← number) width
  | "extract" => return .extract (← number) width
  | "concat" => return .concat width (← number)
  | "uninterpreted" => return .uninterpreted width (← number)
  | _ => unexpected "an operation" name

partial def expr {α : Type} (name : Parser α) : Parser (Expr α) := do
  match ← word with
  | "var" => return .var (← name)
  | "const" => return .const (← number)
  | other =>
    let op ← op other
    let operands ← array (expr name)
    if operands.size > 3 then throw s!"`{other}` has too many operands"
    let operand position := operands.getD position (.const 0)
    return .app op (operand 0) (operand 1) (operand 2)

def kind : Parser Kind := do
  match ← word with
  | "load" => return .load (← number) (← flag)
  | "store" => return .store (← number) (← flag)
  | "call" => return .call (← number)
  | "ret" => return .ret
  | other => unexpected "an action" other

def edge : Parser Edge := do return ⟨← number, ← list (pair register (expr register))⟩

def inst : Parser Inst := do
  let value := expr register
  match ← word with
  | "assign" => return .assign (← register) (← value)
  | "undefined" => return .undefined (← register)
  | "act" => return .act (← register) (← kind) (← number) (← value) (← list value)
  | "branch" => return .branch (← value) (← edge) (← edge)
  | "unreachable" => return .unreachable
  | other => unexpected "an instruction" other

def promise : Parser Promise := do return ⟨← number, (← list number).head?⟩

def program (bits : Nat) : Parser (Program bits) := do return ⟨← array inst, ← array (list promise)⟩

def place : Parser Place := do
  match ← word with
  | "before" => return .before (← number) (← register)
  | "after" => return .after (← register)
  | "ghost" => return .ghost (← number)
  | other => unexpected "a place" other

def invariant : Parser Invariant := do
  return ⟨← number, ← number, ← number, ← list number, ← array (pair place (expr place)),
    ← array (expr place)⟩

/-- Moves, and then a split or a leaf. -/
partial def paths (moves : List Move := []) : Parser Paths := do
  let andThen (move : Move) := paths (move :: moves)
  let finish (last : Paths) : Parser Paths := pure (.moves moves.reverse last)
  match ← word with
  | "define" => andThen (.define (← number))
  | "recall" => andThen (.recall (← number))
  | "assume" => andThen (.assume (← number))
  | "extend" => andThen (.extend (← flag))
  | "reload" => andThen (.reload (← number))
  | "run" => andThen (.run (← flag))
  | "perform" => andThen (.perform (← number))
  | "split" => finish (.split (← paths) (← paths))
  | "arrive" => finish (.arrive (← number) (← number) (← list (expr place)))
  | "infeasible" => finish .infeasible
  | "undefined" => finish .undefined
  | other => unexpected "a move" other

def certificate : Parser Certificate := list (pair invariant paths)

/-- Reads the whole of a file. -/
def readFile {α : Type} (path : System.FilePath) (parser : Parser α) : IO α := do
  match parser.run (((← IO.FS.readFile path).splitOn " ").filter (· != "")) with
  | .ok (result, []) => return result
  | .ok (_, extra :: _) => throw (.userError s!"{path}: expected the end, found `{extra}`")
  | .error cause => throw (.userError s!"{path}: {cause}")

end Driver
