;; A guest written from docs/abi.md alone. It takes a table whose first column
;; is a BIGINT, keeps that column, and adds "double".
;;
;; The tests put other code in place of the comments that start with @.
(module
  ;; @fields
  (memory (export "memory") 1)
  (global $reply (mut i64) (i64.const 0))

  ;; {name: double}
  (data (i32.const 0) "\81\a4name\a6double")
  ;; {table: {columns: [{name: n, from: 0}, {name: double, type: BIGINT}]}, reads: [0]}
  (data (i32.const 64) "\82\a5table\81\a7columns\92"
    "\82\a4name\a1n\a4from\00" "\82\a4name\a6double\a4type\a6BIGINT" "\a5reads\91\00")

  (func $answer (param $at i32) (param $length i32)
    (global.set $reply (i64.or
      (i64.shl (i64.extend_i32_u (local.get $at)) (i64.const 32))
      (i64.extend_i32_u (local.get $length)))))

  (func (export "millrace_abi_v1"))

  (func $start
    ;; @start
  )
  (start $start)

  (func $initialize (export "_initialize")
    ;; @initialize
  )

  ;; Every argument goes just after the first page.
  (func $alloc (export "millrace_alloc") (param $size i32) (result i32)
    (local $missing i32)
    ;; @alloc
    (local.set $missing (i32.sub
      (i32.add (i32.shr_u (local.get $size) (i32.const 16)) (i32.const 2))
      (memory.size)))
    (if (i32.gt_s (local.get $missing) (i32.const 0))
      (then (drop (memory.grow (local.get $missing)))))
    (i32.const 65536))

  (func $describe (export "describe") (param i32 i32) (result i64)
    (call $answer (i32.const 0) (i32.const 13))
    ;; @describe
    (global.get $reply))

  (func $table (export "transform_catalog_table") (param i32 i32) (result i64)
    (call $answer (i32.const 64) (i32.const 64))
    ;; @table
    (global.get $reply))

  ;; The values are doubled where they lie. The reply's header is at 1024, and
  ;; its one node, a copy of the argument's, at 1056.
  (func $rows (export "map_rows") (param $header i32) (param i32) (result i64)
    (local $at i32) (local $end i32)
    (memory.fill (i32.const 1024) (i32.const 0) (i32.const 32))
    (i32.store (i32.const 1024) (i32.load (local.get $header)))
    (i32.store (i32.const 1028) (i32.const 1))
    (i32.store (i32.const 1032) (i32.const 1056))
    (memory.copy (i32.const 1056) (i32.load offset=8 (local.get $header)) (i32.const 20))
    (call $answer (i32.const 1024) (i32.const 32))
    ;; @nodes

    (local.set $at (i32.load (i32.const 1068)))
    (local.set $end (i32.add (local.get $at) (i32.shl (i32.load (local.get $header)) (i32.const 3))))
    (loop $next
      (if (i64.eq (i64.load (local.get $at)) (i64.const 13))
        (then
          ;; @rows
        ))
      (i64.store (local.get $at) (i64.shl (i64.load (local.get $at)) (i64.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if $next (i32.lt_u (local.get $at) (local.get $end))))
    (global.get $reply)))
