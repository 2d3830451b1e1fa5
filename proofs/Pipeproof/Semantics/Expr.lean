/-!
# Pure operations

A value is a natural number. An operation reads as many low bits of each operand as it names, so
widening with zeros changes nothing. Division and shifts mean what they do in SMT-LIB.
-/
namespace Pipeproof

inductive Unary | clz | popcount | reverse
  deriving DecidableEq

def Unary.eval {w : Nat} : Unary → BitVec w → BitVec w
  | clz, x => x.clz
  | popcount, x => x.cpop
  | reverse, x => x.reverse

inductive Binary | add | sub | mul | udiv | sdiv | urem | srem | and | or | xor | shl | lshr | ashr
  deriving DecidableEq

def Binary.eval {w : Nat} : Binary → BitVec w → BitVec w → BitVec w
  | add, x, y => x + y
  | sub, x, y => x - y
  | mul, x, y => x * y
  | udiv, x, y => x.smtUDiv y
  | sdiv, x, y => x.smtSDiv y
  | urem, x, y => x % y
  | srem, x, y => x.srem y
  | and, x, y => x &&& y
  | or, x, y => x ||| y
  | xor, x, y => x ^^^ y
  | shl, x, y => if y.toNat < w then x <<< y.toNat else 0
  | lshr, x, y => x >>> y.toNat
  | ashr, x, y => x.sshiftRight y.toNat

inductive Relation | eq | ult | slt
  deriving DecidableEq

def Relation.eval {w : Nat} : Relation → BitVec w → BitVec w → Bool
  | eq, x, y => x == y
  | ult, x, y => x.ult y
  | slt, x, y => x.slt y

/-- An operation of at most three operands. It ignores those that it does not have. -/
inductive Op
  | unary (width : Nat) (op : Unary)
  | binary (width : Nat) (op : Binary)
  | compare (operandWidth : Nat) (relation : Relation)
  | select (width : Nat)
  | signExtend (operandWidth width : Nat)
  | extract (low width : Nat)
  | concat (highWidth lowWidth : Nat)
  /-- Any function at all: a floating-point operation, or an opcode of unknown meaning. With no
  operands, it is a parameter or the address of an object. -/
  | uninterpreted (width name : Nat)
  deriving DecidableEq

/-- What each uninterpreted function gives, by its name and operands. -/
abbrev Functions := Nat → Nat → Nat → Nat → Nat

/-- Whether the lowest bit is set. -/
def isSet (value : Nat) : Bool := value % 2 == 1

def Op.eval (functions : Functions) (op : Op) (a b c : Nat) : Nat :=
  match op with
  | unary w op => (op.eval (.ofNat w a)).toNat
  | binary w op => (op.eval (.ofNat w a) (.ofNat w b)).toNat
  | compare w relation => (relation.eval (.ofNat w a) (.ofNat w b)).toNat
  | select w => (if isSet a then b else c) % 2 ^ w
  | signExtend narrow w => ((BitVec.ofNat narrow a).signExtend w).toNat
  | extract low w => (a >>> low) % 2 ^ w
  | concat high low => (BitVec.ofNat high a ++ BitVec.ofNat low b).toNat
  | uninterpreted w name => functions name a b c % 2 ^ w

inductive Expr (Variable : Type)
  | var (name : Variable)
  | const (value : Nat)
  | app (op : Op) (a b c : Expr Variable)

def Expr.eval {Variable : Type} (functions : Functions) (read : Variable → Nat) :
    Expr Variable → Nat
  | var name => read name
  | const value => value
  | app op a b c =>
    op.eval functions (a.eval functions read) (b.eval functions read) (c.eval functions read)

end Pipeproof
