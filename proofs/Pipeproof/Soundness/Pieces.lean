import Pipeproof.Soundness.Reordering
/-!
# A wide access does what the narrow ones that tile it do

Where an access of AFTER stands for several of BEFORE's, the export writes those pieces in its
place.
-/
namespace Pipeproof

variable {bits : Nat} (memory : Memory bits) (address : BitVec bits) (low high : Nat)

theorem load_in_pieces :
    memory.read address (low + high) =
      memory.read address low + 256 ^ low * memory.read (address + .ofNat bits low) high := by
  induction high with
  | zero => simp [Memory.read]
  | succ n ih =>
    rw [← Nat.add_assoc, Memory.read, Memory.read, ih, BitVec.ofNat_add, BitVec.add_assoc,
      Nat.pow_add, Nat.mul_add, Nat.mul_assoc, Nat.add_assoc]

theorem store_in_pieces (value : Nat) (fits : low + high < 2 ^ bits) :
    memory.write address (low + high) value =
      (memory.write address low value).write (address + .ofNat bits low) high
        (value / 256 ^ low) := by
  funext cell
  have small : (BitVec.ofNat bits low).toNat = low := Nat.mod_eq_of_lt (by omega)
  simp only [Memory.write, ← BitVec.sub_sub]
  generalize cell - address = offset
  have := offset.isLt
  by_cases below : offset < .ofNat bits low
  · rw [BitVec.toNat_sub_of_lt below, small]
    rw [BitVec.lt_def, small] at below
    rw [if_pos (by omega), if_neg (by omega), if_pos below]
  · rw [BitVec.toNat_sub_of_le (BitVec.not_lt.mp below), small, Nat.div_div_eq_div_mul,
      ← Nat.pow_add]
    rw [BitVec.lt_def, small] at below
    simp only [if_neg below, show low + (offset.toNat - low) = offset.toNat by omega,
      show offset.toNat - low < high ↔ offset.toNat < low + high by omega]

end Pipeproof
