;; These change the reply that double.wat has made. Node 0 is the column
;; "double", and the nodes of a case's own column follow it.
(func $rows_are (param i32) (i32.store (i32.const 1024) (local.get 0)) (i32.store (i32.const 1056) (local.get 0)))
(func $kinds_at (param i32) (i32.store (i32.const 1036) (local.get 0)))
(func $sources_at (param i32) (i32.store (i32.const 1040) (local.get 0)))
(func $side_at (param i32) (i32.store (i32.const 1052) (local.get 0)))
(func $errors_at (param $at i32) (param $count i32)
  (i32.store (i32.const 1044) (local.get $count))
  (i32.store (i32.const 1048) (local.get $at)))

(func $length_is (param $node i32) (param $length i32)
  (i32.store offset=1056 (i32.mul (local.get $node) (i32.const 20)) (local.get $length)))
(func $validity_at (param $node i32) (param $at i32)
  (i32.store offset=1060 (i32.mul (local.get $node) (i32.const 20)) (local.get $at)))
(func $offsets_at (param $node i32) (param $at i32)
  (i32.store offset=1064 (i32.mul (local.get $node) (i32.const 20)) (local.get $at)))
(func $data_at (param $node i32) (param $at i32) (param $bytes i32)
  (i32.store offset=1068 (i32.mul (local.get $node) (i32.const 20)) (local.get $at))
  (i32.store offset=1072 (i32.mul (local.get $node) (i32.const 20)) (local.get $bytes)))
