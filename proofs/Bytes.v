(** * Byte-addressed memory

    Memory is one little-endian array of bytes, and addresses wrap around. An access may have any
    size and alignment, so two accesses may overlap in part. *)

From Coq Require Import ZArith List Lia.
Import ListNotations.
Local Open Scope Z_scope.

(** Everything is proved for every width of address. *)
Class Target := { pointer_bits : nat }.

Definition memory := Z -> Z.

Definition same_memory (m m' : memory) := forall x, m x = m' x.

(** The bytes that a load or a store touches. *)
Record place := Place { address : Z; bytes : Z }.

Section Bytes.
Context {target : Target}.

Definition space := 2 ^ Z.of_nat pointer_bits.

Lemma space_positive : 0 < space.
Proof. apply Z.pow_pos_nonneg; lia. Qed.

Definition offset (p : place) (x : Z) := (x - address p) mod space.

Definition covers (p : place) (x : Z) := offset p x <? bytes p.

Definition disjoint (p q : place) := forall x, covers p x = true -> covers q x = true -> False.

(** The byte that a store of [value] to [p] puts at [x]. *)
Definition byte_of (p : place) (value x : Z) := (value / 256 ^ offset p x) mod 256.

Fixpoint little_endian (count : nat) (byte : Z -> Z) : Z :=
  match count with
  | O => 0
  | S n => little_endian n byte + 256 ^ Z.of_nat n * (byte (Z.of_nat n) mod 256)
  end.

Definition read (p : place) (m : memory) :=
  little_endian (Z.to_nat (bytes p)) (fun i => m ((address p + i) mod space)).

(** All of memory, as a call sees it. *)
Definition snapshot (m : memory) := map (fun i => m (Z.of_nat i)) (seq 0 (Z.to_nat space)).

Lemma snapshot_same m m' : same_memory m m' -> snapshot m = snapshot m'.
Proof. intro same. apply map_ext. intro. apply same. Qed.

Lemma little_endian_same count f g :
  (forall i, 0 <= i < Z.of_nat count -> f i = g i) -> little_endian count f = little_endian count g.
Proof.
  induction count as [|n IH]; intro same; [reflexivity|].
  cbn [little_endian]. rewrite IH, same; intros; try apply same; lia.
Qed.

Lemma offset_of_byte p i : offset p ((address p + i) mod space) = i mod space.
Proof. unfold offset. rewrite Zminus_mod_idemp_l. f_equal. lia. Qed.

Lemma covers_own_byte p i : 0 <= i < bytes p -> covers p ((address p + i) mod space) = true.
Proof.
  intro inside. apply Z.ltb_lt. rewrite offset_of_byte.
  pose proof (Z.mod_le i space (proj1 inside) space_positive). lia.
Qed.

(** A load depends only on the bytes that it covers. *)
Lemma read_same p m m' : (forall x, covers p x = true -> m x = m' x) -> read p m = read p m'.
Proof. intro same. apply little_endian_same. intros. apply same, covers_own_byte. lia. Qed.

(** It gives back what a store of the same size left there. *)
Lemma read_stored p value m :
  0 <= bytes p <= space -> (forall x, covers p x = true -> m x = byte_of p value x) ->
  read p m = value mod 256 ^ bytes p.
Proof.
  intros size stored. unfold read.
  rewrite (little_endian_same _ _ (fun i => (value / 256 ^ i) mod 256)).
  - rewrite <- (Z2Nat.id (bytes p)) at 2 by lia.
    induction (Z.to_nat (bytes p)) as [|n IH]; [now rewrite Z.mod_1_r|].
    cbn [little_endian]. rewrite IH, Z.mod_mod, Nat2Z.inj_succ, Z.pow_succ_r by lia.
    now rewrite (Z.mul_comm 256), Z.rem_mul_r by lia.
  - intros i inside. rewrite stored by (apply covers_own_byte; lia).
    unfold byte_of. now rewrite offset_of_byte, (Z.mod_small i) by lia.
Qed.

(** The test that [Place::clear_of] builds: each place ends before the other starts, going up
    from it with wrap-around. *)
Definition clear_of (p q : place) :=
  bytes p <= offset p (address q) /\ bytes q <= offset q (address p).

Theorem clear_of_is_disjoint p q : clear_of p q -> disjoint p q.
Proof.
  assert (nearer : forall p q x, offset q x <= offset p x -> offset p (address q) <= offset p x).
  { clear. unfold offset. intros p q x le. pose proof space_positive as positive.
    replace (address q - address p) with ((x - address p) - (x - address q)) by lia.
    pose proof (Z.mod_pos_bound (x - address p) _ positive).
    pose proof (Z.mod_pos_bound (x - address q) _ positive).
    rewrite Zminus_mod, Z.mod_small; lia. }
  intros [p_first q_first] x in_p%Z.ltb_lt in_q%Z.ltb_lt.
  pose proof (nearer p q x). pose proof (nearer q p x). lia.
Qed.

End Bytes.
