;; A guest that tells all it can see. It reads the first column, and returns its
;; whole memory as the value of the first row. It never reuses memory, so every
;; argument that it has had is still there.
(module
  (memory (export "memory") 1)
  (global $free (mut i32) (i32.const 32768))

  ;; {name: dump}
  (data (i32.const 0) "\81\a4name\a4dump")
  ;; {table: {columns: [{name: dump, type: BYTES}]}, reads: [0]}
  (data (i32.const 64) "\82\a5table\81\a7columns\91\82\a4name\a4dump\a4type\a5BYTES\a5reads\91\00")

  (func (export "millrace_abi_v1"))
  (func (export "_initialize") (drop (memory.grow (i32.const 3))))

  (func (export "millrace_alloc") (param $size i32) (result i32)
    (global.get $free)
    (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func (export "describe") (param i32 i32) (result i64) (i64.const 11))
  (func (export "transform_catalog_table") (param i32 i32) (result i64) (i64.const 0x40_0000_002f))

  ;; The header is at 1024, its node at 1056, and the offsets at 2048.
  (func (export "map_rows") (param $header i32) (param i32) (result i64)
    (local $rows i32)
    (local.set $rows (i32.load (local.get $header)))
    (i32.store (i32.const 1024) (local.get $rows))
    (i32.store (i32.const 1028) (i32.const 1))
    (i32.store (i32.const 1032) (i32.const 1056))
    (i32.store (i32.const 1056) (local.get $rows))
    (i32.store (i32.const 1064) (i32.const 2048))
    (i32.store (i32.const 1072) (i32.const 0x40000))
    (loop $next
      (i32.store offset=2048 (i32.shl (local.get $rows) (i32.const 2)) (i32.const 0x40000))
      (br_if $next (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))
    (i64.const 0x400_0000_0020)))
