;; error: none
;; The bits of this NaN differ between engines. That it is a NaN does not.
(func $fault (local $x f32)
  (local.set $x (f32.min (f32.const nan:0x401234) (f32.const -nan:0x405678)))
  (if (i32.ne (f32.ne (local.get $x) (local.get $x)) (i32.const 1)) (then (unreachable))))
