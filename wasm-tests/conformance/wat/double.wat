;; The transform "double" of ../README.md, written from docs/abi.md with no SDK.
;;
;; Memory: constants below 1024, the argument from 1024, and the reply after it.
(module
  (memory (export "memory") 1)

  ;; Keys and values to look for in the request.
  (data (i32.const 8) "table")
  (data (i32.const 16) "columns")
  (data (i32.const 24) "name")
  (data (i32.const 32) "type")
  (data (i32.const 40) "kind")
  (data (i32.const 48) "options")
  (data (i32.const 56) "column")
  (data (i32.const 64) "BIGINT")

  ;; Pieces of replies. In MessagePack, \8n starts a map of n entries, \9n an
  ;; array of n items and \an a string of n bytes; \c3 is true.
  (data (i32.const 128) ;; 57 bytes
    "\82" "\a4name" "\a6double"
    "\a7options" "\91\83" "\a4name" "\a6column" "\a4type" "\a6string" "\a7default" "\a1n")
  (data (i32.const 256) "\81" "\a5error" "\b5needs a BIGINT column") ;; 29 bytes
  (data (i32.const 320) "\83" "\a5drops" "\c3" "\a5reads" "\91\ce") ;; 16 bytes, then a u32
  (data (i32.const 352) "\a5table" "\81" "\a7columns" "\dd") ;; 16 bytes, then a u32
  (data (i32.const 384) "\82" "\a4name") ;; 6 bytes, then a string
  (data (i32.const 400) "\a4from" "\ce") ;; 6 bytes, then a u32
  (data (i32.const 416) "\82" "\a4name" "\a7doubled" "\a4type" "\a6BIGINT") ;; 26 bytes
  (data (i32.const 448) "too big to double") ;; 17 bytes

  (global $top (mut i32) (i32.const 1024)) ;; the first free byte
  (global $count (mut i32) (i32.const 0))  ;; set by $open

  (func (export "millrace_abi_v1"))

  ;; Every call starts with this one, so it frees all that the last call took.
  (func (export "millrace_alloc") (param $size i32) (result i32)
    (global.set $top (i32.const 1024))
    (call $take (local.get $size)))

  ;; $take returns $size bytes, aligned to 8, and grows the memory to hold them.
  (func $take (param $size i32) (result i32)
    (local $start i32) (local $missing i32)
    (local.set $start (i32.and (i32.add (global.get $top) (i32.const 7)) (i32.const -8)))
    (global.set $top (i32.add (local.get $start) (local.get $size)))
    (local.set $missing
      (i32.sub (i32.add (i32.shr_u (global.get $top) (i32.const 16)) (i32.const 1)) (memory.size)))
    (if (i32.gt_s (local.get $missing) (i32.const 0))
      (then (if (i32.lt_s (memory.grow (local.get $missing)) (i32.const 0)) (then unreachable))))
    (local.get $start))

  (func $reply (param $at i32) (param $length i32) (result i64)
    (i64.or
      (i64.shl (i64.extend_i32_u (local.get $at)) (i64.const 32))
      (i64.extend_i32_u (local.get $length))))

  ;; Reading MessagePack

  ;; $sized sets $count to the big-endian number of $width bytes after the tag
  ;; at $p, and returns the address after that number.
  (func $sized (param $p i32) (param $width i32) (result i32)
    (global.set $count (i32.const 0))
    (loop $byte
      (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (global.set $count (i32.or (i32.shl (global.get $count) (i32.const 8)) (i32.load8_u (local.get $p))))
      (br_if $byte (local.tee $width (i32.sub (local.get $width) (i32.const 1)))))
    (i32.add (local.get $p) (i32.const 1)))

  (func $within (param $tag i32) (param $low i32) (param $high i32) (result i32)
    (i32.and (i32.ge_u (local.get $tag) (local.get $low)) (i32.le_u (local.get $tag) (local.get $high))))

  ;; $open returns where the contents of the value at $p start, and sets $count
  ;; to the entries of a map, the items of an array, or else the bytes.
  (func $open (param $p i32) (result i32)
    (local $tag i32)
    (local.set $tag (i32.load8_u (local.get $p)))
    (if (call $within (local.get $tag) (i32.const 0xc4) (i32.const 0xc6)) ;; bin
      (then (return (call $sized (local.get $p) (i32.shl (i32.const 1) (i32.sub (local.get $tag) (i32.const 0xc4)))))))
    (if (call $within (local.get $tag) (i32.const 0xd9) (i32.const 0xdb)) ;; str
      (then (return (call $sized (local.get $p) (i32.shl (i32.const 1) (i32.sub (local.get $tag) (i32.const 0xd9)))))))
    (if (call $within (local.get $tag) (i32.const 0xdc) (i32.const 0xdf)) ;; array, map
      (then (return (call $sized (local.get $p) (i32.shl (i32.const 2) (i32.and (local.get $tag) (i32.const 1)))))))
    (global.set $count (i32.const 0))
    (if (call $within (local.get $tag) (i32.const 0x80) (i32.const 0x9f)) ;; fixmap, fixarray
      (then (global.set $count (i32.and (local.get $tag) (i32.const 15)))))
    (if (call $within (local.get $tag) (i32.const 0xa0) (i32.const 0xbf)) ;; fixstr
      (then (global.set $count (i32.and (local.get $tag) (i32.const 31)))))
    (if (call $within (local.get $tag) (i32.const 0xca) (i32.const 0xd3)) ;; float, uint, int
      (then (global.set $count (i32.shl (i32.const 1) (i32.and (local.get $tag) (i32.const 3))))))
    (i32.add (local.get $p) (i32.const 1)))

  ;; $skip returns the address after the value at $p.
  (func $skip (param $p i32) (result i32)
    (local $left i32) (local $tag i32)
    (local.set $left (i32.const 1))
    (loop $value
      (local.set $tag (i32.load8_u (local.get $p)))
      (local.set $p (call $open (local.get $p)))
      (block $counted
        (if (i32.or (call $within (local.get $tag) (i32.const 0x80) (i32.const 0x8f))
                    (call $within (local.get $tag) (i32.const 0xde) (i32.const 0xdf)))
          (then
            (local.set $left (i32.add (local.get $left) (i32.shl (global.get $count) (i32.const 1))))
            (br $counted)))
        (if (i32.or (call $within (local.get $tag) (i32.const 0x90) (i32.const 0x9f))
                    (call $within (local.get $tag) (i32.const 0xdc) (i32.const 0xdd)))
          (then
            (local.set $left (i32.add (local.get $left) (global.get $count)))
            (br $counted)))
        (local.set $p (i32.add (local.get $p) (global.get $count))))
      (br_if $value (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (local.get $p))

  ;; $is reports whether the string at $p holds the $length bytes at $text.
  (func $is (param $p i32) (param $text i32) (param $length i32) (result i32)
    (local.set $p (call $open (local.get $p)))
    (if (i32.ne (global.get $count) (local.get $length)) (then (return (i32.const 0))))
    (loop $byte
      (if (i32.eqz (local.get $length)) (then (return (i32.const 1))))
      (local.set $length (i32.sub (local.get $length) (i32.const 1)))
      (br_if $byte (i32.eq
        (i32.load8_u (i32.add (local.get $p) (local.get $length)))
        (i32.load8_u (i32.add (local.get $text) (local.get $length))))))
    (i32.const 0))

  ;; $get returns the value under a key of the map at $p. For an absent key it
  ;; returns 0, where a zero byte reads as an empty value.
  (func $get (param $p i32) (param $key i32) (param $length i32) (result i32)
    (local $left i32)
    (local.set $p (call $open (local.get $p)))
    (local.set $left (global.get $count))
    (loop $entry
      (if (local.get $left)
        (then
          (if (call $is (local.get $p) (local.get $key) (local.get $length))
            (then (return (call $skip (local.get $p)))))
          (local.set $p (call $skip (call $skip (local.get $p))))
          (local.set $left (i32.sub (local.get $left) (i32.const 1)))
          (br $entry))))
    (i32.const 0))

  ;; Writing MessagePack. Each function writes at $w and returns the next address.

  (func $put (param $w i32) (param $from i32) (param $length i32) (result i32)
    (memory.copy (local.get $w) (local.get $from) (local.get $length))
    (i32.add (local.get $w) (local.get $length)))

  (func $put_u32 (param $w i32) (param $n i32) (result i32)
    (i32.store (local.get $w) (i32.or
      (i32.rotl (i32.and (local.get $n) (i32.const 0xff00ff00)) (i32.const 8))
      (i32.rotr (i32.and (local.get $n) (i32.const 0x00ff00ff)) (i32.const 8))))
    (i32.add (local.get $w) (i32.const 4)))

  ;; The three calls

  (func (export "describe") (param i32 i32) (result i64)
    (call $reply (i32.const 128) (i32.const 57)))

  (func (export "transform_catalog_table") (param $request i32) (param $size i32) (result i64)
    (local $wanted i32) (local $wanted_length i32) (local $column i32) (local $columns i32)
    (local $name i32) (local $i i32) (local $found i32) (local $start i32) (local $w i32)
    (local.set $wanted (call $open
      (call $get (call $get (local.get $request) (i32.const 48) (i32.const 7)) (i32.const 56) (i32.const 6))))
    (local.set $wanted_length (global.get $count))
    (local.set $column (call $open
      (call $get (call $get (local.get $request) (i32.const 8) (i32.const 5)) (i32.const 16) (i32.const 7))))
    (local.set $columns (global.get $count))

    ;; No column takes more room in the reply than in the request.
    (local.set $start (call $take (i32.add (local.get $size) (i32.const 128))))
    ;; The first 20 bytes wait for the index of the column to read.
    (local.set $w (call $put (i32.add (local.get $start) (i32.const 20)) (i32.const 352) (i32.const 16)))
    (local.set $w (call $put_u32 (local.get $w) (i32.add (local.get $columns) (i32.const 1))))
    (loop $next
      (local.set $name (call $get (local.get $column) (i32.const 24) (i32.const 4)))
      (if (i32.and
            (call $is (local.get $name) (local.get $wanted) (local.get $wanted_length))
            (call $is
              (call $get (call $get (local.get $column) (i32.const 32) (i32.const 4)) (i32.const 40) (i32.const 4))
              (i32.const 64) (i32.const 6)))
        (then
          (local.set $found (i32.const 1))
          (drop (call $put_u32 (call $put (local.get $start) (i32.const 320) (i32.const 16)) (local.get $i)))))
      (local.set $w (call $put (local.get $w) (i32.const 384) (i32.const 6)))
      (local.set $w (call $put (local.get $w) (local.get $name) (i32.sub (call $skip (local.get $name)) (local.get $name))))
      (local.set $w (call $put_u32 (call $put (local.get $w) (i32.const 400) (i32.const 6)) (local.get $i)))
      (local.set $column (call $skip (local.get $column)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $columns))))
    (if (i32.eqz (local.get $found)) (then (return (call $reply (i32.const 256) (i32.const 29)))))
    (local.set $w (call $put (local.get $w) (i32.const 416) (i32.const 26)))
    (call $reply (local.get $start) (i32.sub (local.get $w) (local.get $start))))

  (func (export "map_rows") (param $batch i32) (param i32) (result i64)
    (local $rows i32) (local $in_validity i32) (local $in_data i32)
    (local $header i32) (local $validity i32) (local $data i32) (local $sources i32) (local $errors i32)
    (local $row i32) (local $out i32) (local $failed i32) (local $n i64) (local $p i32)
    (local.set $rows (i32.load (local.get $batch)))
    (local.set $in_validity (i32.load offset=4 (i32.load offset=8 (local.get $batch))))
    (local.set $in_data (i32.load offset=12 (i32.load offset=8 (local.get $batch))))

    (local.set $header (call $take (i32.const 52))) ;; and one node
    (local.set $validity (call $take (local.get $rows)))
    (local.set $data (call $take (i32.mul (local.get $rows) (i32.const 8))))
    (local.set $sources (call $take (i32.mul (local.get $rows) (i32.const 4))))
    (local.set $errors (call $take (i32.mul (local.get $rows) (i32.const 12))))
    (memory.fill (local.get $header) (i32.const 0) (i32.sub (local.get $data) (local.get $header)))

    (loop $next
      (block $done
        (block $null
          (if (local.get $in_validity)
            (then (br_if $null (i32.eqz (i32.and
              (i32.load8_u (i32.add (local.get $in_validity) (i32.shr_u (local.get $row) (i32.const 3))))
              (i32.shl (i32.const 1) (i32.and (local.get $row) (i32.const 7))))))))
          (local.set $n (i64.load (i32.add (local.get $in_data) (i32.shl (local.get $row) (i32.const 3)))))
          (br_if $done (i64.lt_s (local.get $n) (i64.const 0)))
          (local.set $n (i64.shl (local.get $n) (i64.const 1)))
          (if (i64.lt_s (local.get $n) (i64.const 0))
            (then
              (local.set $p (i32.add (local.get $errors) (i32.mul (local.get $failed) (i32.const 12))))
              (i32.store (local.get $p) (local.get $row))
              (i32.store offset=4 (local.get $p) (i32.const 448))
              (i32.store offset=8 (local.get $p) (i32.const 17))
              (local.set $failed (i32.add (local.get $failed) (i32.const 1)))
              (br $done)))
          (i64.store (i32.add (local.get $data) (i32.shl (local.get $out) (i32.const 3))) (local.get $n))
          (local.set $p (i32.add (local.get $validity) (i32.shr_u (local.get $out) (i32.const 3))))
          (i32.store8 (local.get $p) (i32.or
            (i32.load8_u (local.get $p))
            (i32.shl (i32.const 1) (i32.and (local.get $out) (i32.const 7))))))
        (i32.store (i32.add (local.get $sources) (i32.shl (local.get $out) (i32.const 2))) (local.get $row))
        (local.set $out (i32.add (local.get $out) (i32.const 1))))
      (br_if $next (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $rows))))

    (i32.store offset=0 (local.get $header) (local.get $out))
    (i32.store offset=4 (local.get $header) (i32.const 1))
    (i32.store offset=8 (local.get $header) (i32.add (local.get $header) (i32.const 32)))
    (i32.store offset=16 (local.get $header) (local.get $sources))
    (i32.store offset=20 (local.get $header) (local.get $failed))
    (i32.store offset=24 (local.get $header) (local.get $errors))
    (i32.store offset=32 (local.get $header) (local.get $out))
    (i32.store offset=36 (local.get $header) (local.get $validity))
    (i32.store offset=44 (local.get $header) (local.get $data))
    (i32.store offset=48 (local.get $header) (i32.shl (local.get $out) (i32.const 3)))
    (call $reply (local.get $header) (i32.const 32))))
