(** * The MVE theorems, on a schedule of three stages
<<
      0: x = load a[i]      stage 0, cycle 0
      1: y = x * x          stage 1, cycle 1
      2: sum = sum + y      stage 2, cycle 0
      3: store b[i], x      stage 2, cycle 1
>>
    With an II of 2, [x] lives for more than two rounds, so the kernel needs three copies. *)

From Coq Require Import Arith List Lia.
From Pipeproof Require Import Sorting Mve MveSchedule.
Import ListNotations.

(** With S = 3, U = 4 and 12 iterations, the prolog starts iterations 0 and 1, two trips of the
    kernel start 2 to 9, and the original loop runs 10 and 11. *)
Example twelve_iterations :
  let starts passes :=
    map fst (filter (fun '(_, stage) => stage =? 0) (flat_map (work_of 3) passes)) in
  map (fun '(role, passes) => (role, starts passes)) (blocks 3 4 12) =
  [(Check, []); (Prolog, [0; 1]); (Kernel, [2; 3; 4; 5]); (Kernel, [6; 7; 8; 9]); (Epilog, []);
   (Preheader, []); (Original, [10]); (Original, [11]); (Exit, [])].
Proof. reflexivity. Qed.

Example twelve_iterations_run_once : runs_each_once 3 (blocks 3 4 12) 12.
Proof. apply mve_runs_each_once; lia. Qed.

Example a_guard_one_weaker_fails : ~ runs_each_once 3 (blocks_with 3 4 (fun left => 4 <? left) 5) 5.
Proof. rewrite mve_guard_is_weakest by lia. intro safe. discriminate (safe eq_refl). Qed.

Definition squares : schedule := {|
  operations := 4;
  stages := 3;
  ii := 2;
  stage op := nth op [0; 1; 2; 2] 0;
  cycle op := nth op [0; 1; 0; 1] 0;
  kernel_order := [2; 0; 3; 1];
|}.

Definition uses := [
  {| definition := 0; user := 1; through_phi := false |};
  {| definition := 1; user := 2; through_phi := false |};
  {| definition := 2; user := 2; through_phi := true |};
  {| definition := 0; user := 3; through_phi := false |}
].

Lemma squares_is_well_formed : well_formed squares.
Proof.
  split; cbn -[nth]; [lia|repeat constructor; cbn; lia|lia|].
  intros op ?. do 4 (try destruct op as [|op]); cbn; lia.
Qed.

Lemma squares_is_legal u :
  In u uses -> meets squares (as_dependence u) /\ unroll_for squares u <= 3.
Proof. intros [<-|[<-|[<-|[<-|[]]]]]; repeat split; cbv -[lt]; lia. Qed.

Example mve_example trips u j :
  1 <= trips -> In u uses ->
  runs_before (expanded squares 3 trips) (definition u, j) (user u, j + phis u) /\
  forall front back, pipelined squares 3 trips = front ++ (user u, j) :: back ->
    held 3 front (definition u) ((S j - phis u) mod 3) = Some (S j - phis u).
Proof.
  intros some_trip [met enough]%squares_is_legal. pose proof squares_is_well_formed. split.
  - apply (mve_keeps_dependences squares 3) with (d := as_dependence u); auto.
  - intros front back. apply mve_needs_no_copies; auto.
Qed.

(** Of five iterations, the last leaves its sum in register 2. *)
Example the_sum_survives : held 3 (pipelined squares 3 5) 2 2 = Some 5.
Proof.
  apply (mve_keeps_last_results squares 3 squares_is_well_formed) with (i := 4); try lia;
    cbv; intuition discriminate.
Qed.

(** With two copies, the store of iteration 0 finds the [x] of iteration 2. *)
Example two_copies_are_too_few : exists front back,
  pipelined squares 2 4 = front ++ (3, 0) :: back /\ held 2 front 0 (1 mod 2) = Some 3.
Proof. now exists (firstn 5 (pipelined squares 2 4)), (skipn 6 (pipelined squares 2 4)). Qed.
